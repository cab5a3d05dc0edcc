#include "tools/report/device_summaries.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "tools/report/harm.h"
#include "tools/report/model_groups.h"
#include "tools/report/software.h"

namespace gearbox::report {
namespace {

using Enrolments = std::vector<const Enrolment*>;
using Names = std::unordered_map<std::string_view, std::string_view>;

constexpr double kTailShare = 0.95;
constexpr size_t kMostMetrics = 64;

double LogIfPositive(double value) { return value > 0 ? std::log(value) : NAN; }

// So that the sum over any fleet fits.
int64_t Capped(double count) { return static_cast<int64_t>(std::min(count, 1e11)); }

std::string_view NameIn(std::string_view key) { return key.substr(0, key.find(':')); }

class Summariser {
 public:
  Summariser(const Enrolments& enrolments, const Names& names, Trial& trial)
      : enrolments_(enrolments),
        trial_(trial),
        models_(GroupModels(enrolments, names, trial)),
        software_(GroupSoftware(enrolments, trial)) {
    FindMetrics();
  }

  void Run() {
    for (size_t index = 0; index < enrolments_.size(); ++index) {
      Describe(*enrolments_[index], trial_.devices[index]);
      AddFigures(*enrolments_[index], trial_.devices[index]);
      AddDays(*enrolments_[index], trial_.devices[index]);
    }
    for (size_t metric = 0; metric < trial_.metrics.size(); ++metric) {
      if (trial_.metrics[metric].is_built_in()) AssumeExactControl(metric);
    }
  }

 private:
  // Launches of one model that count together.
  struct Part {
    Usage usage;
    bool is_where_it_left = false;
  };

  void FindMetrics() {
    std::map<std::string_view, int64_t> uses, meanings;
    for (const Enrolment* enrolment : enrolments_) {
      for (const auto& [setting, usage] : enrolment->usages) {
        for (const auto& [key, total] : usage.metrics) {
          ++uses[key];
          logged_with_.emplace(models_.at(setting.model), key);
        }
      }
    }
    trial_.metrics_left_out = KeepCommonest(uses, kMostMetrics);
    for (const auto& [key, count] : uses) ++meanings[NameIn(key)];
    for (const auto& [key, count] : uses) {
      metric_keys_.push_back(key);
      // Versions of an app may disagree on what a name means.
      trial_.metrics.push_back({std::string(meanings[NameIn(key)] > 1 ? key : NameIn(key)),
                                absl::StrContains(key, ":higher:"), absl::EndsWith(key, ":total")});
    }
  }

  static void Describe(const Enrolment& enrolment, DeviceSummary& device) {
    device.gpu_model = enrolment.gpu_model;
    device.soc_model = enrolment.soc_model;
    device.device_model = enrolment.device_model;
    device.launches = Capped(enrolment.launches);
    for (const auto& [setting, usage] : enrolment.usages) device.runs += Capped(usage.Runs());
    device.candidate = std::get<2>(enrolment.last_candidate);
    device.fallback_cause = std::get<2>(enrolment.first_cause);
    device.withheld = enrolment.withheld;
    device.guardrail = enrolment.guardrail;
    for (const LogCoverage* log : enrolment.logs) {
      const Missing missing = log->MissingFor(enrolment.unit);
      device.missing_events += Capped(missing.events);
      device.has_unexplained_gap |= missing.unexplained > 0;
    }
  }

  void AddFigures(const Enrolment& enrolment, DeviceSummary& device) const {
    constexpr int kAnySoftware = -1;
    std::map<std::pair<int, int>, Part> parts;  // By software and model.
    double crashes = enrolment.earlier_crashes;
    for (const auto& entry : enrolment.usages) {
      const auto add = [&](int software) {
        Part& part = parts[{software, models_.at(entry.first.model)}];
        part.usage.Merge(entry.second);
        part.is_where_it_left |= &entry.first == enrolment.left_in;
      };
      add(kAnySoftware);
      for (const int software : software_.at(WithoutModel(entry.first))) add(software);
      crashes += entry.second.crashes;
    }
    // Later events repeat why the unit left, so they tell of a crash whose own event is lost.
    const bool has_lost_crash = crashes == 0 && enrolment.guardrail == "crash";
    for (const auto& [place, part] : parts) {
      Figures figures = FiguresOf(part.usage, place.second);
      figures.incidents[kCrashed] |= has_lost_crash && part.is_where_it_left;
      figures.stopped = enrolment.guardrail != "crash" && part.is_where_it_left;
      if (place.first == kAnySoftware) {
        device.models.push_back(std::move(figures));
      } else {
        device.software.push_back({place.first, std::move(figures)});
      }
    }
  }

  Figures FiguresOf(const Usage& usage, int model) const {
    Figures figures = {model, {usage.fell_back, usage.crashes > 0, usage.left_arm, usage.withheld}};
    figures.logarithms = {LogQuantile(usage.histogram, 0.5),
                          LogQuantile(usage.histogram, kTailShare),
                          LogIfPositive(usage.set_ups > 0 ? usage.set_up_us / usage.set_ups : 0),
                          LogIfPositive(static_cast<double>(usage.peak_rss_kb))};
    for (size_t metric = 0; metric < metric_keys_.size(); ++metric) {
      const bool is_total = trial_.metrics[metric].is_total;
      const auto logged = usage.metrics.find(metric_keys_[metric]);
      if (logged != usage.metrics.end()) {
        const auto [count, sum] = logged->second;
        figures.metrics.push_back(is_total ? sum : sum / count);
      } else {
        figures.metrics.push_back(
            is_total && logged_with_.count({model, metric_keys_[metric]}) > 0 ? 0 : NAN);
      }
    }
    return figures;
  }

  void AddDays(const Enrolment& enrolment, DeviceSummary& device) const {
    std::map<int, Usage> by_model;
    for (const auto& [setting, usage] : enrolment.usages) {
      by_model[models_.at(setting.model)].AddDays(usage.days);
    }
    std::vector<BucketCount> histogram;
    for (const auto& [model, usage] : by_model) {
      for (auto entry = usage.days.begin(); entry != usage.days.end();) {
        DayFigures today = {entry->day(), model, NAN, false};
        histogram.clear();
        for (; entry != usage.days.end() && entry->day() == today.day; ++entry) {
          today.crashed |= entry->bucket() == DayCount::kCrashes;
          if (entry->bucket() >= experiments::kBuckets) continue;
          histogram.push_back({entry->bucket(), static_cast<double>(entry->count)});
        }
        today.log_median = LogQuantile(histogram, 0.5);
        device.days.push_back(today);
      }
    }
  }

  // The guard does not check the CPU kernels, nor by default our own code in full precision.
  void AssumeExactControl(size_t metric) {
    std::vector<int> in_control(trial_.models.size());
    for (const DeviceSummary& device : trial_.devices) {
      for (const Figures& figures : device.models) {
        in_control[figures.model] += device.arm == 0 && !std::isnan(figures.metrics[metric]);
      }
    }
    for (int model = 0; model < static_cast<int>(trial_.models.size()); ++model) {
      trial_.models[model].assumes_exact_control =
          in_control[model] < kLeastForMean &&
          logged_with_.count({model, metric_keys_[metric]}) > 0;
    }
    const auto assume = [&](Figures& figures) {
      double& value = figures.metrics[metric];
      if (trial_.models[figures.model].assumes_exact_control && std::isnan(value)) value = 0;
    };
    for (DeviceSummary& device : trial_.devices) {
      if (device.arm != 0) continue;
      for (Figures& figures : device.models) assume(figures);
      for (SoftwareFigures& part : device.software) assume(part.figures);
    }
  }

  const Enrolments& enrolments_;
  Trial& trial_;
  const std::map<std::string_view, int> models_;
  const std::map<Setting, std::vector<int>> software_;
  std::vector<std::string_view> metric_keys_;
  std::set<std::pair<int, std::string_view>>
      logged_with_;  // Models, and the keys of their metrics.
};

}  // namespace

void SummariseDevices(const Enrolments& enrolments, const Names& model_names, Trial& trial) {
  Summariser(enrolments, model_names, trial).Run();
}

}  // namespace gearbox::report
