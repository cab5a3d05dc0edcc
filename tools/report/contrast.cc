#include "tools/report/contrast.h"

#include <algorithm>
#include <cmath>

namespace gearbox::report {
namespace {

// Each stratum costs about one device's information, and one that lacks an arm costs all of its
// own.
constexpr int64_t kLeastInStratum = 6;

void ScaleTally(double factor, Tally& tally) {
  const auto scale = [factor](int64_t& count) {
    count = std::llround(factor * static_cast<double>(count));
  };
  for (int64_t* count : {&tally.devices, &tally.never_ran, &tally.stopped, &tally.strayed}) {
    scale(*count);
  }
  for (int64_t& count : tally.incidents) scale(count);
  for (Sample& sample : tally.samples) {
    scale(sample.size);
    sample.deviations *= factor;
  }
}

// A gap of a few crashes is mostly chance, which further devices would not repeat. Unless the gap
// is clear, they get the rate of both arms together.
void ScaleCrashes(const Contrast& now, Contrast& scaled) {
  const Count arm = now.arm.Of(kCrashed), control = now.control.Of(kCrashed);
  if (arm.size == 0 || control.size == 0) return;
  const double both = Share({arm.hits + control.hits, arm.size + control.size});
  const double variance =
      both * (1 - both) *
      (1 / static_cast<double>(arm.size) + 1 / static_cast<double>(control.size));
  if (std::abs(Share(arm) - Share(control)) > 2 * std::sqrt(variance)) return;
  for (const auto& [count, tally] : {std::pair(arm, &scaled.arm), {control, &scaled.control}}) {
    tally->incidents[kCrashed] =
        count.hits + std::llround(both * static_cast<double>(tally->devices - count.size));
  }
}

void AddToTally(const Member& member, Tally& tally) {
  const Figures& figures = *member.figures;
  ++tally.devices;
  tally.never_ran += std::isnan(figures[kMedian]) && !member.crashed;
  tally.stopped += figures.stopped;
  tally.strayed += figures.incidents[kFellBack] || figures.incidents[kWithheld];
  for (int incident = 0; incident < kIncidents; ++incident) {
    tally.incidents[incident] +=
        incident == kCrashed ? member.crashed : figures.incidents[incident];
  }
}

}  // namespace

int64_t Contrast::Measured(size_t figure) const {
  return std::min(arm.samples[figure].size, control.samples[figure].size);
}

Contrast Contrast::Scaled(double factor) const {
  Contrast scaled = *this;
  ScaleTally(factor, scaled.arm);
  ScaleTally(factor, scaled.control);
  ScaleCrashes(*this, scaled);
  for (Effect& effect : scaled.effects) effect = effect.Scaled(factor);
  return scaled;
}

void Stratifier::Add(const Hardware& hardware, bool is_treated, double value) {
  if (std::isnan(value)) return;
  if (hardware.device_model != last_.device_model) {
    Close(hardware.gpu != last_.gpu ? 3 : hardware.soc != last_.soc ? 2 : 1);
    last_ = hardware;
  }
  (is_treated ? open_[0].arm : open_[0].control).Add(value);
}

void Stratifier::Close(int levels) {
  for (int level = 0; level < levels; ++level) {
    Stratum& stratum = open_[level];
    if (stratum.arm.size + stratum.control.size >= kLeastInStratum) {
      closed_.push_back(stratum);
    } else {
      open_[level + 1].Merge(stratum);
    }
    stratum = {};
  }
}

std::vector<Stratum> Stratifier::Finish() {
  Close(3);
  closed_.push_back(open_.back());
  return std::move(closed_);
}

Contrast Compare(const std::vector<Member>& members, size_t figures) {
  Contrast contrast;
  std::vector<Stratifier> stratifiers(figures);
  for (const Member& member : members) {
    AddToTally(member, member.is_treated ? contrast.arm : contrast.control);
    for (size_t figure = 0; figure < figures; ++figure) {
      stratifiers[figure].Add(member.hardware, member.is_treated, (*member.figures)[figure]);
    }
  }
  for (size_t figure = 0; figure < figures; ++figure) {
    const std::vector<Stratum> strata = stratifiers[figure].Finish();
    Stratum all;
    for (const Stratum& stratum : strata) all.Merge(stratum);
    contrast.arm.samples.push_back(all.arm);
    contrast.control.samples.push_back(all.control);
    contrast.effects.push_back(
        EstimateEffect(strata, figure < kCosts ? Scale::kLogarithmic : Scale::kUnknown));
  }
  return contrast;
}

}  // namespace gearbox::report
