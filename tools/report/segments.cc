#include "tools/report/segments.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "tools/report/gpu_families.h"

namespace gearbox::report {
namespace {

using HardwareNames = std::tuple<std::string_view, std::string_view, std::string_view>;

constexpr size_t kNoGroup = SIZE_MAX;

// A fleet has thousands of device models, which must not thin out the tests of its few GPUs. So
// they have this part of the segments' chance of a false alarm, and software has as much again.
constexpr double kMinorShare = 1.0 / 6;

int PoolOf(GroupKind kind) {
  return kind == GroupKind::kDeviceModel ? 1 : kind >= GroupKind::kOs ? 2 : 0;
}

// Calls `visit` for the devices of the two arms, in the order of their hardware.
template <typename Visit>
void ForEachDevice(const Trial& trial, int arm, Visit visit) {
  std::map<HardwareNames, std::vector<uint32_t>> by_hardware;
  for (uint32_t index = 0; index < trial.devices.size(); ++index) {
    const DeviceSummary& device = trial.devices[index];
    if (device.arm != arm && device.arm != 0) continue;
    by_hardware[{device.gpu_model, device.soc_model, device.device_model}].push_back(index);
  }
  Hardware hardware;
  const HardwareNames* last = nullptr;
  for (const auto& [names, devices] : by_hardware) {
    const bool is_new_gpu = last == nullptr || std::get<0>(names) != std::get<0>(*last);
    hardware.gpu += is_new_gpu;
    hardware.soc += is_new_gpu || std::get<1>(names) != std::get<1>(*last);
    ++hardware.device_model;
    last = &names;
    for (const uint32_t index : devices) visit(index, hardware);
  }
}

bool HasBothArms(const std::vector<Member>& members) {
  return std::any_of(members.begin(), members.end(), [&](const Member& member) {
    return member.is_treated != members.front().is_treated;
  });
}

}  // namespace

Breakdown::Breakdown(const Trial& trial, int arm, const Assumptions& assumptions)
    : trial_(trial), by_model_(trial.models.size()), is_aside_(trial.devices.size()) {
  std::vector<Member> all;
  std::vector<std::vector<Member>> by_software(trial.software.size());
  ForEachDevice(trial, arm, [&](uint32_t index, const Hardware& hardware) {
    const DeviceSummary& device = trial.devices[index];
    const bool is_in_doubt = device.has_unexplained_gap && assumptions.gaps_against >= 0;
    const auto add = [&](const Figures& figures, std::vector<Member>& members) {
      const bool crashed =
          figures.incidents[kCrashed] || (is_in_doubt && device.arm == assumptions.gaps_against);
      if (is_in_doubt && !crashed && std::isnan(figures[kMedian])) return;
      members.push_back({&figures, index, assumptions.adjusts_for_hardware ? hardware : Hardware(),
                         device.arm == arm, crashed});
    };
    for (const Figures& figures : device.models) add(figures, all);
    for (const SoftwareFigures& part : device.software) add(part.figures, by_software[part.group]);
  });
  for (const Member& member : all) by_model_[member.figures->model].push_back(member);
  GroupHardware(all);
  for (size_t index = 0; index < by_software.size(); ++index) {
    groups_.push_back({trial.software[index], std::move(by_software[index]), kNoGroup});
  }
  for (Grouped& grouped : groups_) grouped.wider = std::min(grouped.wider, groups_.size());
  MakeSegments();
}

void Breakdown::GroupHardware(const std::vector<Member>& members) {
  struct Kind {
    GroupKind kind;
    const char* heading;
    const char* variable;
  };
  // In the order of the report, which also says which of two equal groups a rule names.
  constexpr Kind kKinds[] = {
      {GroupKind::kGpu, "GPU", experiments::kGpuFact.variable},
      {GroupKind::kFamily, "GPU family", experiments::kGpuFact.variable},
      {GroupKind::kBrand, "GPU brand", experiments::kGpuFact.variable},
      {GroupKind::kSoc, "SoC", experiments::kSocFact.variable},
      {GroupKind::kDeviceModel, "Device model", experiments::kDeviceFact.variable}};
  struct Found {
    std::vector<Member> members;
    std::set<std::string_view> gpus;
    size_t group = kNoGroup;
  };
  std::map<std::string, Found, std::less<>> found[std::size(kKinds)];
  for (auto first = members.begin(), end = first; first != members.end(); first = end) {
    const DeviceSummary& device = trial_.devices[first->device];
    end = std::find_if(first, members.end(), [&](const Member& member) {
      const DeviceSummary& other = trial_.devices[member.device];
      return other.device_model != device.device_model || other.soc_model != device.soc_model ||
             other.gpu_model != device.gpu_model;
    });
    const GpuLineage lineage = LineageOf(device.gpu_model);
    const std::string_view names[] = {device.gpu_model, lineage.family, lineage.brand,
                                      device.soc_model, device.device_model};
    for (size_t kind = 0; kind < std::size(kKinds); ++kind) {
      if (names[kind].empty()) continue;
      Found& own = found[kind][std::string(names[kind])];
      own.members.insert(own.members.end(), first, end);
      own.gpus.insert(device.gpu_model);
    }
  }
  for (size_t index = 0; index < std::size(kKinds); ++index) {
    const auto& [kind, heading, variable] = kKinds[index];
    for (auto& [name, own] : found[index]) {
      Condition condition = {variable, {name}};
      if (kind > GroupKind::kGpu) condition.values.assign(own.gpus.begin(), own.gpus.end());
      own.group = groups_.size();
      groups_.push_back({{kind, heading, name, {condition}}, std::move(own.members), kNoGroup});
    }
  }
  for (size_t index = 0; index < std::size(kKinds); ++index) {
    const GroupKind kind = kKinds[index].kind;
    for (const auto& [name, own] : found[index]) {
      const std::string_view gpu = *own.gpus.begin();
      if (gpu.empty() || (kind < GroupKind::kGpu && own.gpus.size() > 1)) continue;
      const GpuLineage lineage = LineageOf(gpu);
      const std::string_view wider_names[] = {gpu, lineage.family, lineage.brand};
      for (int wider = 2; wider >= 0 && kKinds[wider].kind > kind; --wider) {
        if (wider_names[wider].empty()) continue;
        groups_[own.group].wider = found[wider].find(wider_names[wider])->second.group;
      }
    }
  }
}

void Breakdown::MakeSegments() {
  std::map<std::vector<const Figures*>, size_t> first_with;
  std::vector<size_t> originals;
  double tested[3] = {};
  for (size_t group = 0; group < groups_.size(); ++group) {
    const GroupKind kind = groups_[group].group.kind;
    std::map<int, std::vector<Member>> by_model;
    for (const Member& member : groups_[group].members) {
      by_model[member.figures->model].push_back(member);
    }
    for (auto& [model, members] : by_model) {
      const bool is_software = kind >= GroupKind::kOs;
      if (!HasBothArms(members) || (!is_software && members.size() == by_model_[model].size())) {
        continue;
      }
      std::vector<const Figures*> figures;
      for (const Member& member : members) figures.push_back(member.figures);
      const auto [first, is_new] = first_with.emplace(std::move(figures), segments_.size());
      // People look for their device model by its name, even where it is all of a GPU's devices.
      if (!is_new && kind != GroupKind::kDeviceModel) continue;
      tested[PoolOf(kind)] += is_new;
      originals.push_back(first->second);
      segments_.push_back({group, model, std::move(members), 0, !is_new});
    }
  }
  const double pools[] = {1 - kMinorShare * ((tested[1] > 0) + (tested[2] > 0)), kMinorShare,
                          kMinorShare};
  for (size_t index = 0; index < segments_.size(); ++index) {
    const int pool = PoolOf(group(segments_[originals[index]].group).kind);
    segments_[index].share = pools[pool] / tested[pool];
  }
}

bool Breakdown::Contains(size_t outer, size_t inner) const {
  while (inner != outer && inner < groups()) inner = Wider(inner);
  return inner == outer;
}

Contrast Breakdown::Of(const std::vector<Member>& members) const {
  std::vector<Member> kept;
  kept.reserve(members.size());
  for (const Member& member : members) {
    if (!is_aside_[member.device]) kept.push_back(member);
  }
  return Compare(kept, trial_.figures());
}

Contrast Breakdown::Of(const std::vector<size_t>& groups, int model) const {
  std::vector<Member> members;
  for (const size_t group : groups) {
    for (const Member& member : groups_[group].members) {
      if (member.figures->model == model) members.push_back(member);
    }
  }
  return Of(members);
}

void Breakdown::SetAside(size_t group) {
  for (const Member& member : groups_[group].members) is_aside_[member.device] = true;
}

}  // namespace gearbox::report
