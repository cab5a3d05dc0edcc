#include "tools/report/verdict.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/report/wording.h"

namespace gearbox::report {
namespace {

// An experiment's 5% chance of any false alarm, shared out. All but the first are divided again
// between its arms, and the last between segments and tests.
constexpr double kSampleRatioAlpha = 0.005;
constexpr double kMedianAlpha = 0.025;
constexpr double kOtherHarmAlpha = 0.0025;  // Each for the tail and for crashes.
constexpr double kSegmentsAlpha = 0.015;
constexpr int kHarmTests = 4;

// What is too small to matter.
constexpr double kMedianMargin = 1.02;
constexpr double kTailMargin = 1.10;
constexpr double kCrashMargin = 0.01;
// The share of devices that may leave by the guardrail, and that may fall back.
constexpr double kMostLeaving = 0.10;
constexpr double kMostFallingBack = 0.5;

// Fewer devices than this in an arm say too little of their own spread to be trusted on latency.
constexpr int kLeastForLatency = 5;

double Treatments(const Trial& trial) {
  return std::max(static_cast<double>(trial.arms.size()) - 1, 1.0);
}

int64_t Measured(const Contrast& contrast) {
  return std::min(contrast.arm.samples[kMedian].size, contrast.control.samples[kMedian].size);
}

struct Harm {
  // Evidence beyond what its level asks for. It is found if this is positive.
  double surplus = 0;
  const char* name = nullptr;
};

Harm WorstHarm(const Contrast& contrast, double median_alpha, double alpha) {
  const auto& [arm, control] = contrast;
  Harm worst;
  const auto weigh = [&](const char* name, double evidence, double level) {
    const double surplus = evidence + std::log(level);
    if (surplus > worst.surplus) worst = {surplus, name};
  };
  weigh("crashes more", EvidenceOfHigherRate(arm.Of(kCrashed), control.Of(kCrashed)), alpha);
  if (Measured(contrast) >= kLeastForLatency) {
    weigh("is slower", EvidenceOfRatioAbove(arm.samples[kMedian], control.samples[kMedian], 1),
          median_alpha);
  }
  // These two often follow from the others, which say more.
  if (worst.name != nullptr) return worst;
  weigh("often trips the guardrail", EvidenceOfRateAbove(arm.Of(kLeftArm), kMostLeaving), alpha);
  if (Measured(contrast) >= kLeastForLatency) {
    weigh("has a slower tail",
          EvidenceOfRatioAbove(arm.samples[kTail], control.samples[kTail], kTailMargin), alpha);
  }
  return worst;
}

bool Contains(const Segment& outer, const Segment& inner) {
  return std::includes(outer.cells.begin(), outer.cells.end(), inner.cells.begin(),
                       inner.cells.end());
}

// Whether the harm that was found in part of `wider`, now set aside, is in the rest of it too.
bool Extends(const Breakdown& breakdown, const Segment& wider, std::string_view harm) {
  const Harm rest = WorstHarm(breakdown.Of(wider), kAlpha, kAlpha);
  if (rest.name == nullptr || rest.name != harm) return false;
  const auto gains = [&](const Segment& part) {
    if (!Contains(wider, part)) return false;
    const auto [arm, control] = breakdown.Of(part);
    return Ratio(arm.samples[kMedian], control.samples[kMedian], kAlpha).high < 1 &&
           arm.mishaps[kCrashed] + arm.mishaps[kLeftArm] == 0;
  };
  return std::none_of(breakdown.segments().begin(), breakdown.segments().end(), gains);
}

// Segments overlap, so the clearest harm is set aside first, and the rest are tested without it.
// One model often gives clearer evidence than its family, whose members differ in speed, so a
// finding is widened to the family and then to the brand if they share it.
std::vector<Exception> SetAsideHarmed(Breakdown& breakdown, double alpha) {
  std::vector<Exception> exceptions;
  while (true) {
    Harm worst;
    const Segment* where = nullptr;
    for (const Segment& segment : breakdown.segments()) {
      const Harm harm = WorstHarm(breakdown.Of(segment), alpha, alpha);
      if (harm.surplus <= worst.surplus) continue;
      worst = harm;
      where = &segment;
    }
    if (where == nullptr) return exceptions;
    breakdown.SetAside(*where);
    for (const Segment& wider : breakdown.segments()) {
      if (wider.cells.size() <= where->cells.size() || !Contains(wider, *where)) continue;
      if (!Extends(breakdown, wider, worst.name)) break;
      where = &wider;
      breakdown.SetAside(wider);
    }
    const auto covered = [&](const Exception& old) { return Contains(*where, old.segment); };
    exceptions.erase(std::remove_if(exceptions.begin(), exceptions.end(), covered),
                     exceptions.end());
    exceptions.push_back({*where, worst.name});
  }
}

std::string Describe(const Contrast& contrast) {
  const auto& [arm, control] = contrast;
  std::string text = absl::StrCat(arm.mishaps[kCrashed], " of ", arm.devices, " devices crashed, ",
                                  "against ", control.mishaps[kCrashed], " of ", control.devices);
  if (arm.mishaps[kLeftArm] > 0) absl::StrAppend(&text, "; ", arm.mishaps[kLeftArm], " left it");
  if (Measured(contrast) == 0) return text;
  const auto ratio = [&](Metric metric) {
    return FormatRatio(
        std::exp(contrast.arm.samples[metric].Mean() - contrast.control.samples[metric].Mean()));
  };
  return absl::StrCat("median latency is ", ratio(kMedian), " the control's and the tail ",
                      ratio(kTail), "; ", text);
}

// The judgement of a set of devices, with no regard to segments.
class Assessor {
 public:
  Assessor(const Contrast& contrast, const Criteria& criteria, double treatments)
      : contrast_(contrast),
        criteria_(criteria),
        median_alpha_(kMedianAlpha / treatments),
        other_alpha_(kOtherHarmAlpha / treatments) {}

  Judgement Assess() const {
    const auto& [arm, control] = contrast_;
    if (const Harm harm = WorstHarm(contrast_, median_alpha_, other_alpha_); harm.name != nullptr) {
      return {
          Advice::kDoNotShip, true, {absl::StrCat("It ", harm.name, ": ", Describe(contrast_))}};
    }
    const Interval median = Ratio(arm.samples[kMedian], control.samples[kMedian], median_alpha_);
    if (Measured(contrast_) >= kLeastForLatency && median.high < 1) return AssessFaster(median);
    if (EvidenceOfRateAbove(arm.Of(kFellBack), kMostFallingBack) > -std::log(other_alpha_)) {
      return {Advice::kDoNotShip,
              false,
              {absl::StrCat("It seldom gets to run: ", arm.mishaps[kFellBack], " of ", arm.devices,
                            " devices fell back, and it shows no gain")}};
    }
    if (Measured(contrast_) < criteria_.min_devices) return Wait(TooFew(), false);
    if (median.low > 1 / kMedianMargin) {
      return {Advice::kDoNotShip,
              false,
              {absl::StrCat("It gains less than 2%: median latency is ", Quote(median))}};
    }
    return Wait(absl::StrCat("It may yet be faster or slower: median latency is ", Quote(median)),
                false);
  }

 private:
  static Judgement Wait(std::string reason, bool found_difference) {
    return {Advice::kNotEnoughData, found_difference, {std::move(reason)}};
  }

  static std::string Quote(const Interval& ratio) {
    return absl::StrCat(FormatRatio(ratio.estimate), " the control's (", FormatRatioRange(ratio),
                        " at the verdict's stricter level)");
  }

  std::string TooFew() const {
    return absl::StrCat("Each arm needs ", criteria_.min_devices,
                        " devices with a latency, and one has ", Measured(contrast_));
  }

  // Faster is not enough: the tail and the crashes must hold too. These tests can only stop an arm
  // from shipping, so they spend none of the chance of a false alarm.
  Judgement AssessFaster(const Interval& median) const {
    const auto& [arm, control] = contrast_;
    const std::string faster =
        absl::StrFormat("Median latency is %.0f%% lower", 100 * (1 - median.estimate));
    if (Measured(contrast_) < criteria_.min_devices) {
      return Wait(absl::StrCat(faster, " so far. ", TooFew()), true);
    }
    const Interval tail = Ratio(arm.samples[kTail], control.samples[kTail], kAlpha);
    if (tail.high >= kTailMargin) {
      return Wait(absl::StrCat(faster, ", but the tail may yet be over 10% slower (",
                               FormatRatioRange(tail), ")"),
                  true);
    }
    const Interval crashes = RateDifference(arm.Of(kCrashed), control.Of(kCrashed), kAlpha);
    const bool safe = criteria_.crash_margin ? crashes.high < *criteria_.crash_margin
                                             : crashes.estimate <= kCrashMargin;
    const std::string bound = absl::StrCat("the share of devices that crash could be up to ",
                                           FormatPoints(crashes.high), " on the control's");
    if (!safe) return Wait(absl::StrCat(faster, ", but ", bound), true);
    Judgement judgement = {Advice::kShip, true};
    judgement.reasons.push_back(
        absl::StrCat(faster, ", and no harm shows in the tail or in crashes"));
    if (crashes.high > kCrashMargin) {
      judgement.reasons.push_back(absl::StrCat("With this many devices, ", bound));
    }
    const Interval set_up = Ratio(arm.samples[kSetUp], control.samples[kSetUp], kAlpha);
    if (set_up.low > 1) {
      judgement.reasons.push_back(absl::StrCat("Set-up takes ", FormatRatio(set_up.estimate),
                                               " as long, which the verdict does not weigh"));
    }
    return judgement;
  }

  const Contrast& contrast_;
  const Criteria& criteria_;
  double median_alpha_;
  double other_alpha_;
};

Judgement JudgeBySegment(const Trial& trial, int arm, const Criteria& criteria) {
  const Breakdown whole(trial, arm);
  Judgement overall = Assessor(whole.Total(), criteria, Treatments(trial)).Assess();
  Breakdown others = whole;
  std::vector<Exception> exceptions =
      SetAsideHarmed(others, SegmentAlpha(trial, whole.segments().size()));
  if (exceptions.empty()) return overall;

  std::vector<std::string> harms;
  for (const auto& [segment, harm] : exceptions) {
    harms.push_back(absl::StrCat("On ", segment.kind, " ", segment.value, " it ", harm, ": ",
                                 Describe(whole.Of(segment))));
  }
  Judgement judgement = Assessor(others.Total(), criteria, Treatments(trial)).Assess();
  std::string& first = judgement.reasons.front();
  first.replace(0, 1, std::string("On the other devices, ") + absl::ascii_tolower(first[0]));
  judgement.reasons.insert(judgement.reasons.begin(), harms.begin(), harms.end());
  if (judgement.advice == Advice::kShip) {
    judgement.advice = Advice::kShipExcept;
  } else if (overall.advice == Advice::kDoNotShip) {
    // Harm that is nearly everywhere has no place to be named.
    const Contrast rest = others.Total();
    if (FindHarm(rest, kAlpha) || 4 * rest.arm.devices < whole.Total().arm.devices) return overall;
    judgement.advice = Advice::kDoNotShip;
    judgement.reasons.insert(judgement.reasons.begin(), overall.reasons.front());
  }
  judgement.exceptions = std::move(exceptions);
  judgement.found_difference = true;
  return judgement;
}

}  // namespace

SampleRatio CheckSampleRatio(const Trial& trial) {
  std::vector<int64_t> sizes(trial.arms.size());
  for (const DeviceSummary& device : trial.devices) ++sizes[device.arm];
  std::vector<double> shares;
  for (const ArmPlan& arm : trial.arms) shares.push_back(arm.share);
  return CheckSampleRatio(sizes, shares);
}

bool IsMismatch(const SampleRatio& sample_ratio) {
  return sample_ratio.sequential_p < kSampleRatioAlpha;
}

double SegmentAlpha(const Trial& trial, size_t segments) {
  return kSegmentsAlpha / Treatments(trial) / kHarmTests /
         static_cast<double>(std::max<size_t>(segments, 1));
}

std::optional<std::string> FindHarm(const Contrast& contrast, double alpha) {
  const Harm harm = WorstHarm(contrast, alpha, alpha);
  if (harm.name == nullptr) return std::nullopt;
  return harm.name;
}

Judgement Judge(const Trial& trial, int arm, const Criteria& criteria) {
  Judgement judgement = JudgeBySegment(trial, arm, criteria);
  if (IsMismatch(CheckSampleRatio(trial))) {
    judgement.advice = Advice::kDoNotShip;
    judgement.found_difference = true;
    judgement.exceptions.clear();
    judgement.reasons = {
        "The arms' sizes do not fit their weights, so devices are being lost or misassigned and no "
        "comparison can be trusted"};
  }
  for (std::string& reason : judgement.reasons) reason += '.';
  return judgement;
}

}  // namespace gearbox::report
