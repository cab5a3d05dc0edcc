#include "tools/report/software.h"

#include <optional>
#include <string>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "configuration/variables.h"

namespace gearbox::report {
namespace {

constexpr size_t kMostDimensions = 16;

// By heading, and then as versions where they are those.
struct InReportOrder {
  static auto KeyOf(const Group& group) {
    const std::string& value = group.when.back().values.front();
    return std::tuple(group.kind, group.heading, group.when.front().variable,
                      group.when.size() > 1 ? group.when.front().values.front() : "",
                      Version::AtStartOf(value), value);
  }
  bool operator()(const Group& a, const Group& b) const { return KeyOf(a) < KeyOf(b); }
};

Condition Is(const experiments::LoggedFact& fact, std::string_view value) {
  return {fact.variable, {std::string(value)}};
}

std::vector<Group> GroupsOf(const Setting& setting) {
  constexpr char kOs[] = "OS version";
  std::vector<Group> groups;
  if (!setting.android_sdk_version.empty()) {
    groups.push_back({GroupKind::kOs,
                      kOs,
                      absl::StrCat("Android API ", setting.android_sdk_version),
                      {Is(experiments::kAndroidFact, setting.android_sdk_version)}});
  } else if (!setting.os.empty() && !setting.os_version.empty()) {
    groups.push_back({GroupKind::kOs,
                      kOs,
                      absl::StrCat(setting.os, " ", setting.os_version),
                      {Is(experiments::kOsFact, setting.os),
                       Is(experiments::kOsVersionFact, setting.os_version)}});
  }
  // A name that is given twice has its last value.
  std::map<std::string, std::string> dimensions;
  for (auto& [name, value] : ParseDimensions(setting.dimensions)) dimensions[name] = value;
  for (const auto& [name, value] : dimensions) {
    if (value.empty()) continue;
    groups.push_back({GroupKind::kDimension, "app." + name, value, {{"app." + name, {value}}}});
  }
  return groups;
}

}  // namespace

std::map<Setting, std::vector<int>> GroupSoftware(const std::vector<const Enrolment*>& enrolments,
                                                  Trial& trial) {
  std::map<Setting, int64_t> uses;
  for (const Enrolment* enrolment : enrolments) {
    for (const auto& [setting, usage] : enrolment->usages) ++uses[WithoutModel(setting)];
  }
  std::map<Group, std::vector<Setting>, InReportOrder> groups;
  std::map<std::string, int64_t> dimensions;
  for (const auto& [setting, count] : uses) {
    for (const Group& group : GroupsOf(setting)) {
      groups[group].push_back(setting);
      if (group.kind == GroupKind::kDimension) dimensions[group.heading] += count;
    }
  }
  trial.dimensions_left_out = KeepCommonest(dimensions, kMostDimensions);
  std::map<Setting, std::vector<int>> indices;
  for (const auto& [setting, count] : uses) indices.try_emplace(setting);
  for (const auto& [group, settings] : groups) {
    if (settings.size() == uses.size() ||
        (group.kind == GroupKind::kDimension && dimensions.count(group.heading) == 0)) {
      continue;
    }
    for (const Setting& setting : settings) {
      indices[setting].push_back(static_cast<int>(trial.software.size()));
    }
    trial.software.push_back(group);
  }
  return indices;
}

}  // namespace gearbox::report
