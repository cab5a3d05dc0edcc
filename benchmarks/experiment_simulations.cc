// Runs the report's own statistics on seeded, simulated fleets with a known truth, looking every
// day, and prints how often they are right as JSON.
//
//   experiment_simulations [EXPERIMENTS [DAYS]]

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "benchmarks/simulated_fleet.h"
#include "tools/report/verdict.h"

namespace gearbox::report {
namespace {

// Small and large fleets, evenly and unevenly split.
Truth VariedFleet(int experiment) {
  constexpr int kArrivals[] = {4, 12, 40};
  return {kArrivals[experiment % 3], experiment % 2 == 0 ? 0.5 : 0.2};
}

Contrast ContrastOf(const Trial& trial, bool adjusts = true) {
  return Breakdown(trial, 1, {adjusts}).Total(0);
}

bool Covers(const Interval& interval, double truth) {
  return interval.low <= truth && truth <= interval.high;
}

Truth RichFleet(int experiment) {
  Truth truth = VariedFleet(experiment);
  truth.is_rich = true;
  return truth;
}

// A small arm that has not yet met a slow device looks both fast and steady.
Truth LopsidedFleet(int experiment) {
  Truth truth = {40, 0.05};
  truth.saving_power = 0.1 * (1 + experiment % 3);
  return truth;
}

template <Truth (*kFleet)(int)>
bool RaisesFalseAlarm(int experiment, int days) {
  SimulatedFleet fleet(kFleet(experiment), experiment);
  for (int day = 0; day < days; ++day) {
    const Trial& trial = fleet.NextDay();
    for (int arm = 1; arm < static_cast<int>(trial.arms.size()); ++arm) {
      if (Judge(trial, arm, {}).found_difference) return true;
    }
  }
  return false;
}

// For contrast: an ordinary z test of the median latency alone.
bool NaiveTestRaisesFalseAlarm(int experiment, int days) {
  SimulatedFleet fleet(VariedFleet(experiment), experiment);
  for (int day = 0; day < days; ++day) {
    const Contrast contrast = ContrastOf(fleet.NextDay(), /*adjusts=*/false);
    const Effect& effect = contrast.effects[kMedian];
    if (contrast.Measured() >= 20 && std::abs(effect.difference()) > 1.96 * effect.error)
      return true;
  }
  return false;
}

// The effect differs between devices, and on a fifth of the hardware it is three times the rest's.
template <Cost kCost>
bool RatioIsAlwaysCovered(int experiment, int days) {
  Truth truth = VariedFleet(experiment);
  truth.ratio = 0.8;
  truth.spread = 0.4;
  truth.planted = experiment % 4 < 2 ? 1 : 3;
  SimulatedFleet fleet(truth, experiment + 1'000'000);
  for (int day = 0; day < days; ++day) {
    if (!Covers(Ratio(ContrastOf(fleet.NextDay()).effects[kCost], kAlpha),
                truth.ratio * std::pow(truth.planted, 0.2))) {
      return false;
    }
  }
  return true;
}

// Each experiment takes one of the three metrics, on which the arms are the same.
bool MetricIsAlwaysCovered(int experiment, int days) {
  SimulatedFleet fleet(RichFleet(experiment), experiment + 6'000'000);
  for (int day = 0; day < days; ++day) {
    const Effect effect = ContrastOf(fleet.NextDay()).effects[kCosts + experiment / 6 % 3];
    if (!Covers(Difference(effect, kAlpha), 0)) return false;
  }
  return true;
}

bool RatesAreAlwaysCovered(int experiment, int days) {
  const double control_rate = experiment % 5 * 0.01, arm_rate = experiment % 7 * 0.03;
  Random random(experiment + 2'000'000);
  Count arm, control;
  for (int day = 0; day < days; ++day) {
    for (int i = 0; i < VariedFleet(experiment).arrivals; ++i) {
      const bool treated = random.Chance(VariedFleet(experiment).share);
      ++(treated ? arm : control).size;
      (treated ? arm : control).hits += random.Chance(treated ? arm_rate : control_rate);
    }
    if (!Covers(Rate(arm, kAlpha), arm_rate) ||
        !Covers(RateDifference(arm, control, kAlpha), arm_rate - control_rate)) {
      return false;
    }
  }
  return true;
}

// The arm takes 0.7 of the time, but 1.5 of it on two of a family's three GPUs.
bool NamesPlantedGpus(int experiment, int days) {
  SimulatedFleet fleet({2800 / days + 1, 0.5, 0.7, 0.1, 1.5 / 0.7}, experiment + 3'000'000);
  for (int day = 1; day < days; ++day) fleet.NextDay();
  const Judgement judgement = Judge(fleet.NextDay(), 1, {});
  const std::vector<Condition> planted = {
      {experiments::kGpuFact.variable, {"mali_g72", "mali_g76"}}};
  return judgement.exceptions.size() == 1 && judgement.exceptions[0].group.when == planted;
}

// The arm takes half of the time with one model, and 1.2 of it with the other.
bool EverShipsDespiteOneModel(int experiment, int days) {
  SimulatedFleet fleet({40, 0.5, 0.5, 0.1, 1, true, 1.2 / 0.5}, experiment + 5'000'000);
  for (int day = 0; day < days; ++day) {
    if (Judge(fleet.NextDay(), 1, {}).ships()) return true;
  }
  return false;
}

constexpr int kLongestWait = 400;

// Of an arm that takes 0.9 of the time, with 100 new devices a day.
double DevicesUntilShipped(int experiment, bool adjusts) {
  SimulatedFleet fleet({100, 0.5, 0.9, 0.1}, experiment + 4'000'000);
  Criteria criteria;
  criteria.adjusts_for_hardware = adjusts;
  for (int day = 1;; ++day) {
    const Trial& trial = fleet.NextDay();
    if (day == kLongestWait || Judge(trial, 1, criteria).advice == Advice::kShip) {
      return static_cast<double>(trial.devices.size());
    }
  }
}

// The devices that the same arm has at its verdict, over what the report foresaw at 200.
double ShareOfForecast(int experiment) {
  constexpr size_t kAtForecast = 200;
  SimulatedFleet fleet({25, 0.5, 0.9, 0.1}, experiment + 7'000'000);
  double foreseen = NAN;
  for (int day = 1;; ++day) {
    const Trial& trial = fleet.NextDay();
    if (trial.devices.size() < kAtForecast) continue;
    const Judgement judgement = Judge(trial, 1, {});
    if (day == kLongestWait || judgement.advice != Advice::kNotEnoughData) {
      return static_cast<double>(trial.devices.size()) / foreseen;
    }
    if (trial.devices.size() > kAtForecast) continue;
    const std::optional<int64_t> more = MoreDevicesNeeded(trial, judgement, {});
    foreseen = more ? static_cast<double>(*more + kAtForecast) : HUGE_VAL;
  }
}

double ShareOf(bool (*happens)(int, int), int experiments, int days) {
  int count = 0;
  for (int experiment = 0; experiment < experiments; ++experiment)
    count += happens(experiment, days);
  return static_cast<double>(count) / experiments;
}

template <typename Measure>
void PrintQuantiles(const char* name, int experiments, Measure measure) {
  std::vector<double> values;
  for (int experiment = 0; experiment < experiments; ++experiment) {
    if (const double value = measure(experiment); !std::isnan(value)) values.push_back(value);
  }
  if (values.empty()) return;
  std::sort(values.begin(), values.end());
  std::printf(",\n  \"%s\": {\"p20\": %g, \"median\": %g, \"p80\": %g}", name,
              values[values.size() / 5], values[values.size() / 2], values[values.size() * 4 / 5]);
}

void Simulate(int experiments, int days) {
  std::printf("{\n  \"experiments\": %d,\n  \"daily_looks\": %d", experiments, days);
  const auto print = [&](const char* name, bool (*happens)(int, int), int count) {
    std::printf(",\n  \"%s\": %.4f", name, ShareOf(happens, count, days));
  };
  print("false_alarms", RaisesFalseAlarm<VariedFleet>, experiments);
  print("false_alarms_of_a_rich_fleet", RaisesFalseAlarm<RichFleet>, experiments / 2);
  print("false_alarms_of_a_lopsided_fleet", RaisesFalseAlarm<LopsidedFleet>, experiments / 2);
  print("false_alarms_of_a_z_test", NaiveTestRaisesFalseAlarm, experiments);
  print("median_ratio_always_covered", RatioIsAlwaysCovered<kMedian>, experiments);
  print("tail_ratio_always_covered", RatioIsAlwaysCovered<kTail>, experiments);
  print("rates_always_covered", RatesAreAlwaysCovered, experiments / 5);
  print("metric_always_covered", MetricIsAlwaysCovered, experiments / 2);
  print("planted_gpus_named", NamesPlantedGpus, experiments / 10);
  print("ever_shipped_despite_one_model", EverShipsDespiteOneModel, experiments / 10);
  PrintQuantiles("devices_for_a_tenth", experiments / 10,
                 [](int experiment) { return DevicesUntilShipped(experiment, true); });
  PrintQuantiles("devices_for_a_tenth_unadjusted", experiments / 10,
                 [](int experiment) { return DevicesUntilShipped(experiment, false); });
  PrintQuantiles("devices_over_forecast", experiments / 5, ShareOfForecast);
  std::printf("\n}\n");
}

}  // namespace
}  // namespace gearbox::report

int main(int argc, char** argv) {
  const int experiments = argc > 1 ? std::atoi(argv[1]) : 1000;
  const int days = argc > 2 ? std::atoi(argv[2]) : 28;
  if (experiments < 10 || days < 1 || argc > 3) {
    std::fputs("Usage: experiment_simulations [EXPERIMENTS [DAYS]], with at least 10 and 1\n",
               stderr);
    return 2;
  }
  gearbox::report::Simulate(experiments, days);
}
