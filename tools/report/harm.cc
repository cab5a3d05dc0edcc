#include "tools/report/harm.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "tools/report/wording.h"

namespace gearbox::report {
namespace {

struct Finding {
  std::optional<Harm> harm;
  double surplus = 0;  // Evidence beyond what its level asks for.
};

Finding Clearest(const Contrast& contrast, double median_alpha, double alpha) {
  const auto& [arm, control] = contrast;
  const bool has_latency = Measured(contrast) >= kLeastForLatency;
  Finding clearest;
  const auto weigh = [&](Harm harm, double evidence, double level) {
    const double surplus = evidence + std::log(level);
    if (surplus > clearest.surplus) clearest = {harm, surplus};
  };
  weigh(Harm::kCrashes, EvidenceOfHigherRate(arm.Of(kCrashed), control.Of(kCrashed)), alpha);
  weigh(Harm::kNoRuns,
        EvidenceOfHigherRate({arm.never_ran, arm.devices}, {control.never_ran, control.devices}),
        alpha);
  if (has_latency) {
    weigh(Harm::kSlower, EvidenceOfRatioAbove(arm.samples[kMedian], control.samples[kMedian], 1),
          median_alpha);
  }
  // The other two often follow from these, which say more.
  if (clearest.harm) return clearest;
  weigh(Harm::kValidation, EvidenceOfRateAbove({arm.failed_validation, arm.devices}, kMostFailing),
        alpha);
  if (has_latency) {
    weigh(Harm::kSlowerTail,
          EvidenceOfRatioAbove(arm.samples[kTail], control.samples[kTail], kTailMargin), alpha);
  }
  return clearest;
}

bool Contains(const Segment& outer, const Segment& inner) {
  return std::includes(outer.cells.begin(), outer.cells.end(), inner.cells.begin(),
                       inner.cells.end());
}

// Whether the harm that was found in part of `wider`, now set aside, is in the rest of it too.
bool Extends(const Breakdown& breakdown, const Segment& wider, Harm harm) {
  if (FindHarm(breakdown.Of(wider), kAlpha, kAlpha) != harm) return false;
  const auto gains = [&](const Segment& part) {
    if (!Contains(wider, part)) return false;
    const auto [arm, control] = breakdown.Of(part);
    return Ratio(arm.samples[kMedian], control.samples[kMedian], kAlpha).high < 1 &&
           arm.adverse_events[kCrashed] + arm.adverse_events[kLeftArm] == 0;
  };
  return std::none_of(breakdown.segments().begin(), breakdown.segments().end(), gains);
}

}  // namespace

int64_t Measured(const Contrast& contrast) {
  return std::min(contrast.arm.samples[kMedian].size, contrast.control.samples[kMedian].size);
}

std::optional<Harm> FindHarm(const Contrast& contrast, double median_alpha, double alpha) {
  return Clearest(contrast, median_alpha, alpha).harm;
}

const char* HarmName(Harm harm) {
  constexpr const char* kNames[kHarmTests] = {"crashes more", "is slower",
                                              "fails to run more often", "often fails validation",
                                              "has a slower tail"};
  return kNames[static_cast<int>(harm)];
}

std::string Describe(Harm harm, const Contrast& contrast) {
  const auto& [arm, control] = contrast;
  const auto some = [](int64_t count, const Tally& of) {
    return absl::StrCat(FormatCount(count), " of ", FormatCount(of.devices));
  };
  if (harm == Harm::kCrashes) {
    return absl::StrCat(HarmName(harm), ": on ", some(arm.adverse_events[kCrashed], arm),
                        " devices, against ", some(control.adverse_events[kCrashed], control));
  }
  if (harm == Harm::kNoRuns) {
    return absl::StrCat(HarmName(harm), ": on ", some(arm.never_ran, arm), " devices, against ",
                        some(control.never_ran, control));
  }
  if (harm == Harm::kValidation) {
    return absl::StrCat(HarmName(harm), ": on ", some(arm.failed_validation, arm), " devices");
  }
  const Metric metric = harm == Harm::kSlower ? kMedian : kTail;
  const double ratio = std::exp(arm.samples[metric].Mean() - control.samples[metric].Mean());
  return absl::StrCat(HarmName(harm), metric == kMedian ? ": median" : ": p95", " latency is ",
                      FormatRatio(ratio), " the control's");
}

// Segments overlap, so the clearest harm is set aside first, and the rest are tested without it.
// One model often gives clearer evidence than its family, whose members differ in speed, so a
// finding is widened to the family and then to the brand if they share it.
std::vector<HarmedSegment> SetAsideHarmed(Breakdown& breakdown, double alpha) {
  std::vector<HarmedSegment> exceptions;
  while (true) {
    Finding worst;
    const Segment* where = nullptr;
    for (const Segment& segment : breakdown.segments()) {
      const Finding found = Clearest(breakdown.Of(segment), alpha, alpha);
      if (found.surplus <= worst.surplus) continue;
      worst = found;
      where = &segment;
    }
    if (where == nullptr) return exceptions;
    breakdown.SetAside(*where);
    for (const Segment& wider : breakdown.segments()) {
      if (wider.cells.size() <= where->cells.size() || !Contains(wider, *where)) continue;
      if (!Extends(breakdown, wider, *worst.harm)) break;
      where = &wider;
      breakdown.SetAside(wider);
    }
    const auto covered = [&](const HarmedSegment& old) { return Contains(*where, old.segment); };
    exceptions.erase(std::remove_if(exceptions.begin(), exceptions.end(), covered),
                     exceptions.end());
    exceptions.push_back({*where, *worst.harm});
  }
}

}  // namespace gearbox::report
