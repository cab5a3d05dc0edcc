#include "tools/report/verdict.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/report/wording.h"

namespace gearbox::report {
namespace {

// An experiment's 5% chance of any false alarm, shared out. All but the first are divided again
// between its arms, and the last between segments and tests.
constexpr double kSampleRatioAlpha = 0.005;
constexpr double kMedianAlpha = 0.0225;
constexpr double kOtherHarmAlpha = 0.0025;  // Each for the tail, crashes and failing to run.
constexpr double kSegmentsAlpha = 0.015;

// What is too small to matter.
constexpr double kMedianMargin = 1.02;
constexpr double kCrashMargin = 0.01;
// The share of devices that may fall back, in an arm that shows no gain.
constexpr double kMostFallingBack = 0.5;

double Treatments(const Trial& trial) {
  return std::max(static_cast<double>(trial.arms.size()) - 1, 1.0);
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
    if (const std::optional<Harm> harm = FindHarm(contrast_, median_alpha_, other_alpha_)) {
      return {Advice::kDoNotShip, true, {"It " + Describe(*harm, contrast_)}};
    }
    const Interval median = Ratio(arm.samples[kMedian], control.samples[kMedian], median_alpha_);
    if (Measured(contrast_) >= kLeastForLatency && median.high < 1) return AssessFaster(median);
    if (EvidenceOfRateAbove(arm.Of(kFellBack), kMostFallingBack) > -std::log(other_alpha_)) {
      return {Advice::kDoNotShip,
              false,
              {absl::StrCat("It seldom gets to run: ", arm.adverse_events[kFellBack], " of ",
                            arm.devices, " devices fell back, and it shows no gain")}};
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
    const auto share = [](int64_t count, const Tally& of) {
      return static_cast<double>(count) / static_cast<double>(of.devices);
    };
    if (share(arm.never_ran, arm) - share(control.never_ran, control) > kCrashMargin) {
      return Wait(absl::StrCat(faster, " where it ran, but more devices finished no run"), true);
    }
    const std::string failed = absl::StrCat(FormatShare(share(arm.failed_validation, arm)),
                                            " of its devices failed validation");
    if (share(arm.failed_validation, arm) > kMostFailing)
      return Wait(absl::StrCat(faster, ", but ", failed), true);
    const Interval tail = Ratio(arm.samples[kTail], control.samples[kTail], kAlpha);
    if (tail.high >= kTailMargin) {
      return Wait(absl::StrCat(faster, ", but the tail may yet be over 10% slower (",
                               FormatRatioRange(tail), ")"),
                  true);
    }
    const Interval crashes = RateDifference(arm.Of(kCrashed), control.Of(kCrashed), kAlpha);
    const bool safe = criteria_.crash_margin ? crashes.high < *criteria_.crash_margin
                                             : crashes.estimate <= kCrashMargin;
    const std::string bound = absl::StrCat("crashes could still rise by up to ",
                                           FormatShare(crashes.high), " of all devices");
    if (!safe) return Wait(absl::StrCat(faster, ", but ", bound), true);
    Judgement judgement = {Advice::kShip, true};
    judgement.reasons.push_back(
        absl::StrCat(faster, ", and no harm shows in the tail or in crashes"));
    if (crashes.high > kCrashMargin) {
      judgement.caveats.push_back(absl::StrCat("On the data so far, ", bound));
    }
    if (arm.adverse_events[kLeftArm] > 0) {
      judgement.caveats.push_back(absl::StrCat(
          "The guardrail, which ends with the experiment, moved ",
          FormatShare(share(arm.adverse_events[kLeftArm], arm)), " to the control; ", failed));
    }
    const Interval set_up = Ratio(arm.samples[kSetUp], control.samples[kSetUp], kAlpha);
    if (set_up.low > 1) {
      judgement.caveats.push_back(absl::StrCat("Set-up takes ", FormatRatio(set_up.estimate),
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
  std::vector<HarmedSegment> exceptions =
      SetAsideHarmed(others, SegmentAlpha(trial, whole.segments().size()));
  if (exceptions.empty()) return overall;

  std::vector<std::string> harms;
  for (const auto& [segment, harm] : exceptions) {
    harms.push_back(absl::StrCat("On ", segment.kind, " ", segment.value, " it ",
                                 Describe(harm, whole.Of(segment))));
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
    if (FindHarm(rest, kAlpha, kAlpha) || 4 * rest.arm.devices < whole.Total().arm.devices)
      return overall;
    judgement.advice = Advice::kDoNotShip;
    judgement.reasons.insert(judgement.reasons.begin(), overall.reasons.front());
  }
  judgement.exceptions = std::move(exceptions);
  judgement.found_difference = true;
  return judgement;
}

// The trial if unexplained gaps hid the worst for one arm and the best for the others: its devices
// with such a gap all crashed, and none of theirs did or failed to run.
Trial WithGapsAgainst(Trial trial, int arm) {
  std::vector<DeviceSummary>& devices = trial.devices;
  for (DeviceSummary& device : devices) {
    if (device.has_unexplained_gap && device.arm == arm) device.adverse_events[kCrashed] = true;
  }
  const auto may_have_run = [](const DeviceSummary& device) {
    return device.has_unexplained_gap && device.runs == 0 && !device.adverse_events[kCrashed];
  };
  devices.erase(std::remove_if(devices.begin(), devices.end(), may_have_run), devices.end());
  return trial;
}

bool AdviseAlike(const Judgement& a, const Judgement& b) {
  const auto where = [](const Judgement& judgement) {
    std::set<std::pair<std::string, std::string>> conditions;
    for (const auto& [segment, harm] : judgement.exceptions) {
      conditions.emplace(segment.variable, segment.value);
    }
    return conditions;
  };
  return a.advice == b.advice && (a.advice != Advice::kShipExcept || where(a) == where(b));
}

// Withholds a verdict that the missing events could overturn, and qualifies any other.
void WeighGaps(const Trial& trial, int arm, const Criteria& criteria, Judgement& judgement) {
  Tally both;
  for (const DeviceSummary& device : trial.devices) {
    if (device.arm == arm || device.arm == 0) both.Add(device);
  }
  if (both.with_gaps == 0 || judgement.advice == Advice::kNotEnoughData) return;
  const std::string missing =
      absl::StrCat("Events are missing from ", FormatCount(both.with_gaps), " of the two arms' ",
                   FormatCount(both.devices), " devices");
  const auto holds_against = [&](int against) {
    return AdviseAlike(judgement, JudgeBySegment(WithGapsAgainst(trial, against), arm, criteria));
  };
  if (criteria.allow_gaps) {
    judgement.caveats.push_back(missing + ", which the verdict was told to ignore");
  } else if (both.with_unexplained_gaps == 0 ||
             ((judgement.advice == Advice::kDoNotShip || holds_against(arm)) &&
              (judgement.advice == Advice::kShip || holds_against(0)))) {
    judgement.caveats.push_back(
        missing + ". No crash among them could change the verdict, and latencies are of the rest");
  } else {
    for (std::string& reason : judgement.reasons) reason.insert(0, "In what arrived: ");
    judgement.reasons.insert(judgement.reasons.begin(),
                             missing + ", and what they held could overturn a verdict");
    judgement.advice = Advice::kNotEnoughData;
    judgement.caveats.clear();
  }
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

Judgement Judge(const Trial& trial, int arm, const Criteria& criteria) {
  Judgement judgement = JudgeBySegment(trial, arm, criteria);
  WeighGaps(trial, arm, criteria, judgement);
  if (IsMismatch(CheckSampleRatio(trial))) {
    judgement.advice = Advice::kDoNotShip;
    judgement.found_difference = true;
    judgement.exceptions.clear();
    judgement.caveats.clear();
    judgement.reasons = {
        "The arms' sizes do not fit their weights, so devices are being lost or misassigned and no "
        "comparison can be trusted"};
  }
  for (std::string& reason : judgement.reasons) reason += '.';
  for (std::string& caveat : judgement.caveats) caveat += '.';
  return judgement;
}

}  // namespace gearbox::report
