#include "tools/report/model_groups.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "tools/report/harm.h"
#include "tools/report/verdict.h"

namespace gearbox::report {
namespace {

using Files = std::vector<std::string_view>;
using Names = std::unordered_map<std::string_view, std::string_view>;

constexpr size_t kFingerprintDigitsShown = 8;
// An arm may change how often a model is used. One that halves it has chosen another file.
constexpr double kLeastRelativeUse = 0.5;

// Which devices ran each file.
class Users {
 public:
  Users(const std::vector<const Enrolment*>& enrolments, const Trial& trial)
      : trial_(trial), sizes_(trial.arms.size()) {
    for (size_t device = 0; device < enrolments.size(); ++device) {
      ++sizes_[trial.devices[device].arm];
      for (const auto& [setting, usage] : enrolments[device]->usages) {
        std::vector<size_t>& devices = devices_of_[setting.model];
        if (devices.empty() || devices.back() != device) devices.push_back(device);
      }
    }
  }

  Files AllFiles() const {
    Files files;
    for (const auto& [file, devices] : devices_of_) files.push_back(file);
    return files;
  }

  bool HasOneFileForEachArm() const {
    std::map<int, std::string_view> file_of;
    for (const auto& [file, devices] : devices_of_) {
      for (const size_t device : devices) {
        if (file_of.emplace(trial_.devices[device].arm, file).first->second != file) return false;
      }
    }
    return true;
  }

  // Whether some arm has far fewer of their devices than another, and not by chance.
  bool AreLopsided(const Files& files) const {
    const std::vector<int64_t> by_arm = ByArm(files);
    std::vector<int64_t> counts;
    std::vector<double> shares, uses;
    for (size_t arm = 0; arm < sizes_.size(); ++arm) {
      if (sizes_[arm] == 0) continue;
      counts.push_back(by_arm[arm]);
      shares.push_back(Share({sizes_[arm], static_cast<int64_t>(trial_.devices.size())}));
      uses.push_back(Share({by_arm[arm], sizes_[arm]}));
    }
    const auto [least, most] = std::minmax_element(uses.begin(), uses.end());
    return *least < kLeastRelativeUse * *most && IsMismatch(CheckSampleRatio(counts, shares));
  }

  bool AreShared(const Files& files) const {
    const std::vector<int64_t> by_arm = ByArm(files);
    return std::count_if(by_arm.begin(), by_arm.end(), [](int64_t count) { return count > 0; }) >
               1 &&
           !AreLopsided(files);
  }

  // Then nothing says which of the control's files each of an arm's stands in for.
  bool ControlHasSeveral(const Files& files) const {
    const auto is_common = [&](std::string_view file) { return ByArm({file})[0] >= kLeastForMean; };
    return std::count_if(files.begin(), files.end(), is_common) > 1;
  }

  bool SomeDeviceRanSeveral(const Files& files) const {
    size_t uses = 0;
    for (const std::string_view file : files) uses += devices_of_.at(file).size();
    return uses > DevicesOf(files).size();
  }

 private:
  std::set<size_t> DevicesOf(const Files& files) const {
    std::set<size_t> devices;
    for (const std::string_view file : files) {
      devices.insert(devices_of_.at(file).begin(), devices_of_.at(file).end());
    }
    return devices;
  }

  std::vector<int64_t> ByArm(const Files& files) const {
    std::vector<int64_t> counts(sizes_.size());
    for (const size_t device : DevicesOf(files)) ++counts[trial_.devices[device].arm];
    return counts;
  }

  const Trial& trial_;
  std::vector<int64_t> sizes_;
  std::map<std::string_view, std::vector<size_t>> devices_of_;
};

// Of the files that have one name, those to take together. Empty if the arms share no such set.
Files PoolOf(const Files& files, const Users& users) {
  Files unshared;
  for (const std::string_view file : files) {
    if (!users.AreShared({file})) unshared.push_back(file);
  }
  if (unshared.empty() || users.AreShared(unshared)) return unshared;
  // An arm's devices may run the control's file too, until their own arrives.
  return users.AreLopsided(unshared) && users.AreShared(files) ? files : Files();
}

void TellApart(std::vector<Model>& models) {
  std::map<std::string, int> uses;
  for (const Model& model : models) ++uses[model.name];
  for (Model& model : models) {
    const std::string mark =
        model.files == 1 ? model.fingerprint.substr(0, kFingerprintDigitsShown) : "several files";
    if (model.name.empty()) {
      model.name = model.files == 1 ? mark : "(" + mark + ")";
    } else if (uses[model.name] > 1) {
      absl::StrAppend(&model.name, " (", mark, ")");
    }
  }
}

}  // namespace

std::map<std::string_view, int> GroupModels(const std::vector<const Enrolment*>& enrolments,
                                            const Names& names, Trial& trial) {
  const Users users(enrolments, trial);
  const auto name_of = [&](std::string_view file) {
    const auto name = names.find(file);
    return name == names.end() ? std::string_view() : name->second;
  };
  std::map<std::string_view, int> places;
  trial.models.clear();
  const auto add = [&](const Files& files, std::string_view name) {
    for (const std::string_view file : files) places[file] = static_cast<int>(trial.models.size());
    Model& model = trial.models.emplace_back();
    model.name = files.size() == 1 ? name_of(files.front()) : name;
    if (files.size() == 1) model.fingerprint = files.front();
    model.files = static_cast<int>(files.size());
    model.is_mixed =
        users.ControlHasSeveral(files) || (name.empty() && users.SomeDeviceRanSeveral(files));
  };

  std::map<std::string_view, Files> by_name;
  for (const std::string_view file : users.AllFiles()) by_name[name_of(file)].push_back(file);
  const bool is_one_for_each = users.HasOneFileForEachArm();
  for (const auto& [name, files] : by_name) {
    trial.model_names.emplace(name);
    if (is_one_for_each || name.empty()) continue;
    if (const Files pool = PoolOf(files, users); !pool.empty()) add(pool, name);
  }
  Files rest;
  for (const std::string_view file : users.AllFiles()) {
    if (places.count(file) > 0) continue;
    if (!is_one_for_each && users.AreShared({file})) {
      add({file}, "");
    } else {
      rest.push_back(file);
    }
  }
  if (!rest.empty() || trial.models.empty()) add(rest, "");
  TellApart(trial.models);
  return places;
}

}  // namespace gearbox::report
