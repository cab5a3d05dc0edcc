#include "benchmarks/simulated_fleet.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace gearbox::report {
namespace {

struct Phone {
  const char* gpu;
  const char* soc;
  double microseconds;
};

constexpr Phone kPhones[] = {
    {"adreno_(tm)_610", "sm6115", 60e3}, {"adreno_(tm)_640", "sm8150", 24e3},
    {"adreno_(tm)_730", "sm8450", 11e3}, {"adreno_(tm)_740", "sm8550", 8e3},
    {"mali_g52_mc2", "mt6769", 70e3},    {"mali_g57", "mt6833", 45e3},
    {"mali_g72", "exynos9610", 40e3},    {"mali_g76", "exynos9820", 26e3},
    {"mali_g78", "gs101", 14e3},         {"powervr_rogue_ge8320", "mt6765", 110e3},
};

constexpr double kCrashesPerLaunch = 0.002;
constexpr int kModelsPerSoc = 8;
constexpr int kSystems = 4;
constexpr int kVersions = 3;

void AddLaunch(const Trial& trial, const Figures& today, int& launches, Figures& sum) {
  if (++launches == 1) {
    sum = today;
    return;
  }
  for (int cost = 0; cost < kCosts; ++cost) {
    sum.logarithms[cost] += (today.logarithms[cost] - sum.logarithms[cost]) / launches;
  }
  for (size_t metric = 0; metric < today.metrics.size(); ++metric) {
    double& value = sum.metrics[metric];
    value += trial.metrics[metric].is_total ? today.metrics[metric]
                                            : (today.metrics[metric] - value) / launches;
  }
  for (int incident = 0; incident < kIncidents; ++incident) {
    sum.incidents[incident] |= today.incidents[incident];
  }
}

}  // namespace

SimulatedFleet::SimulatedFleet(const Truth& truth, uint64_t seed) : truth_(truth), random_(seed) {
  trial_.arms = {{"control", 1 - truth.share}, {"gpu", truth.share}};
  if (!truth.is_rich) return;
  trial_.arms[1].share /= 2;
  trial_.arms.push_back({"npu", truth.share / 2});
  trial_.models = {{"detector"}, {"classifier"}};
  trial_.metrics = {{"conversions", true, true}, {"dropped_frames"}, {"energy"}};
  for (int group = 0; group < kSystems + kVersions; ++group) {
    const bool is_os = group < kSystems;
    const char* variable = is_os ? experiments::kAndroidFact.variable : "app.version";
    const std::string value = absl::StrCat(group);
    trial_.software.push_back(
        {is_os ? GroupKind::kOs : GroupKind::kDimension, variable, value, {{variable, {value}}}});
  }
  for (size_t index = 0; index < std::size(kPhones) * kModelsPerSoc; ++index) {
    device_models_.push_back(absl::StrCat("phone_", index));
  }
}

const Trial& SimulatedFleet::NextDay() {
  for (int i = 0; i < truth_.arrivals; ++i) Arrive();
  for (size_t i = 0; i < habits_.size(); ++i) {
    DeviceSummary& device = trial_.devices[i];
    if (device.launches == 0 || random_.Chance(habits_[i].activity)) Launch(habits_[i], device);
  }
  return trial_;
}

void SimulatedFleet::Arrive() {
  const auto kind = static_cast<size_t>(random_.Uniform() * std::size(kPhones));
  const Phone& phone = kPhones[kind];
  DeviceSummary& device = trial_.devices.emplace_back();
  device.arm = random_.Chance(truth_.share) ? 1 : 0;
  device.gpu_model = phone.gpu;
  device.soc_model = phone.soc;
  double latency = std::log(phone.microseconds) + 0.15 * random_.Normal();
  // A few are badly throttled, so the logarithms are skewed as well as lumpy.
  if (random_.Chance(0.05)) latency -= std::log(random_.Uniform());
  if (truth_.saving_power > 0 && random_.Chance(truth_.saving_power)) latency += std::log(3.0);
  if (device.arm == 1) {
    latency += std::log(truth_.ratio) + truth_.spread * random_.Normal();
    if (device.gpu_model == "mali_g72" || device.gpu_model == "mali_g76") {
      latency += std::log(truth_.planted);
    }
  }
  Habit& habit = habits_.emplace_back(Habit{latency, random_.Uniform()});
  device.models.resize(truth_.is_rich && random_.Chance(0.6) ? 2 : 1);
  habit.launches.resize(device.models.size());
  if (!truth_.is_rich) return;
  if (device.arm == 1 && random_.Chance(0.5)) device.arm = 2;
  // Some device models are common, and most are rare.
  const auto variety = static_cast<size_t>(kModelsPerSoc * std::pow(random_.Uniform(), 3));
  device.device_model = device_models_[kind * kModelsPerSoc + variety];
  habit.latency += 0.03 * static_cast<double>(variety);
  habit.system = static_cast<int>(kSystems * random_.Uniform());
}

Figures SimulatedFleet::Today(const Habit& habit, int arm, int model) {
  double median = habit.latency + 0.2 * random_.Normal();
  if (model == 1) median += 1 + (arm == 1 ? std::log(truth_.second_model) : 0);
  Figures today = {model};
  today.logarithms = {median, median - 0.3 * std::log(random_.Uniform()), median + 2, 11};
  today.incidents[kCrashed] = random_.Chance(kCrashesPerLaunch);
  today.incidents[kLeftArm] = today.incidents[kCrashed] && arm > 0;
  if (!truth_.is_rich) return today;
  // Rare; mostly 0 with a long tail; and in step with the hardware.
  today.metrics = {random_.Chance(0.01) ? 1.0 : 0.0,
                   random_.Chance(0.2) ? std::floor(std::exp(1.5 * random_.Normal())) : 0,
                   std::exp(habit.latency + 0.3 * random_.Normal()) / 1e4};
  return today;
}

void SimulatedFleet::Launch(Habit& habit, DeviceSummary& device) {
  ++device.launches;
  const size_t models = device.models.size();
  if (truth_.is_rich && habit.version + 1 < kVersions && random_.Chance(0.1)) ++habit.version;
  for (size_t model = 0; model < models; ++model) {
    const Figures today = Today(habit, device.arm, static_cast<int>(model));
    AddLaunch(trial_, today, habit.launches[model], device.models[model]);
    if (!truth_.is_rich) continue;
    for (const int group : {habit.system, kSystems + habit.version}) {
      const auto is_it = [&](const SoftwareFigures& part) {
        return part.group == group && part.figures.model == today.model;
      };
      std::vector<SoftwareFigures>& parts = device.software;
      const size_t place = std::find_if(parts.begin(), parts.end(), is_it) - parts.begin();
      if (place == parts.size()) parts.push_back({group});
      habit.launches.resize(models + parts.size());
      AddLaunch(trial_, today, habit.launches[models + place], parts[place].figures);
    }
  }
}

}  // namespace gearbox::report
