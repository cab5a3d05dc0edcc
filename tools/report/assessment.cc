#include "tools/report/assessment.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/report/wording.h"

namespace gearbox::report {
namespace {

// What is too small to matter.
constexpr double kLeastGain = 0.02;
constexpr double kCrashMargin = 0.01;
// The share of devices that may run something else, in an arm that shows no gain.
constexpr double kMostStraying = 0.5;

class Assessor {
 public:
  Assessor(const Contrast& contrast, const HarmTests& tests, const Levels& levels)
      : contrast_(contrast),
        arm_(contrast.arm),
        control_(contrast.control),
        tests_(tests),
        criteria_(tests.criteria()),
        levels_(levels),
        median_(Ratio(contrast.effects[kMedian], levels.median)) {}

  Assessment Assess() const {
    Assessment result;
    if (const std::optional<Harm> harm = tests_.Clearest(contrast_, levels_).harm) {
      result.harm = "it " + tests_.Describe(*harm, contrast_);
      return result;
    }
    result.gain = Gain();
    if (result.gain.empty()) result.futility = Futility();
    if (result.gain.empty() && result.futility.empty()) {
      result.prospect = HasEnough() ? Prospect() : TooFew();
    }
    const Interval crashes = RateDifference(arm_.Of(kCrashed), control_.Of(kCrashed), kAlpha);
    result.doubt = Doubt(crashes);
    if (result.doubt.empty()) result.caveats = Caveats(crashes);
    return result;
  }

 private:
  const LoggedMetric& MetricOf(size_t figure) const {
    return tests_.trial().metrics[figure - kCosts];
  }
  bool HasEnough() const { return contrast_.Measured() >= criteria_.min_devices; }
  bool IsFaster() const { return contrast_.Measured() >= kLeastForMean && median_.high < 1; }

  // The metrics that both arms have.
  std::vector<size_t> Metrics() const {
    std::vector<size_t> figures;
    for (size_t figure = kCosts; figure < tests_.trial().figures(); ++figure) {
      if (contrast_.Measured(figure) > 0) figures.push_back(figure);
    }
    return figures;
  }

  std::string Gain() const {
    std::vector<std::string> gains;
    if (IsFaster()) {
      gains.push_back(
          absl::StrFormat("median latency is %.0f%% lower", 100 * (1 - median_.estimate)));
    }
    for (const size_t figure : Metrics()) {
      if (MetricOf(figure).is_built_in() || contrast_.Measured(figure) < kLeastForMean ||
          Difference(tests_.Worsening(figure, contrast_), levels_.metric).high >= 0) {
        continue;
      }
      gains.push_back(absl::StrCat("it is better in ", MetricOf(figure).name, " (",
                                   FormatChange(contrast_.effects[figure]), ")"));
    }
    return FormatList(gains);
  }

  // The app's metrics that could still be better by enough to matter.
  std::vector<std::string> OpenMetrics() const {
    std::vector<std::string> names;
    for (const size_t figure : Metrics()) {
      const Effect worsening = tests_.Worsening(figure, contrast_);
      const bool never_varies = worsening.arm == 0 && worsening.control == 0;
      const double least = kLeastGain * std::abs(contrast_.effects[figure].control);
      if (!MetricOf(figure).is_built_in() && !never_varies &&
          Difference(worsening, levels_.metric).low <= -least) {
        names.push_back(MetricOf(figure).name);
      }
    }
    return names;
  }

  bool GainsTooLittle() const { return median_.low > 1 / (1 + kLeastGain); }

  std::string QuoteMedian() const {
    return absl::StrCat("median latency is ", FormatRatio(median_.estimate), " the control's (",
                        FormatRatioRange(median_), " at the verdict's stricter level)");
  }

  std::string Futility() const {
    if (EvidenceOfRateAbove({arm_.strayed, arm_.devices}, kMostStraying) >
        -std::log(levels_.other)) {
      const int64_t withheld = arm_.incidents[kWithheld];
      return absl::StrCat(
          "it seldom gets to run: ", FormatCount(arm_.incidents[kFellBack]), " of ",
          FormatCount(arm_.devices), " devices fell back, ",
          withheld > 0 ? absl::StrCat("the policy withholds it from ", FormatCount(withheld), ", ")
                       : "",
          "and it shows no gain");
    }
    if (!HasEnough() || !GainsTooLittle() || !OpenMetrics().empty()) return "";
    return "it gains less than 2%: " + QuoteMedian();
  }

  std::string Prospect() const {
    if (!GainsTooLittle()) return "it may yet be faster or slower: " + QuoteMedian();
    return absl::StrCat("it may yet be better or worse in ", FormatList(OpenMetrics()), "; ",
                        QuoteMedian());
  }

  std::string TooFew() const {
    return absl::StrCat("each arm needs ", FormatCount(criteria_.min_devices),
                        " devices with a latency, and one has ", FormatCount(contrast_.Measured()));
  }

  std::string Stopped() const {
    return absl::StrCat(
        FormatShare(Share({arm_.stopped, arm_.devices})),
        " of its devices left it for their latency, a failed validation or an unusable variant");
  }

  static std::string CrashBound(const Interval& crashes) {
    return absl::StrCat("the share of devices that crash could still change by ",
                        FormatPoints(crashes.high));
  }

  std::string DoubtOfLatency() const {
    for (const Cost cost : {kTail, kMedian}) {
      // Without a margin of its own, the median is held to the tail's.
      const double allowed =
          tests_.Allowance(tests_.GivenMargin(cost) != nullptr ? cost : kTail, contrast_);
      const Interval ratio = Ratio(contrast_.effects[cost], kAlpha);
      if (ratio.high < std::exp(allowed)) continue;
      return absl::StrFormat("the %s may yet be over %.3g%% slower (%s)",
                             cost == kTail ? "tail" : "median", 100 * std::expm1(allowed),
                             FormatRatioRange(ratio));
    }
    return "";
  }

  std::string DoubtOfMetric(size_t figure) const {
    const std::string& name = MetricOf(figure).name;
    const Effect& effect = contrast_.effects[figure];
    if (tests_.GivenMargin(figure) == nullptr) {
      if (!tests_.LeansWorse(figure, contrast_)) return "";
      return absl::StrCat("it looks worse in ", name, " (", FormatChange(effect), ")");
    }
    if (contrast_.Measured(figure) >= kLeastForMean &&
        Difference(tests_.Worsening(figure, contrast_), kAlpha).high <=
            tests_.Allowance(figure, contrast_)) {
      return "";
    }
    return absl::StrCat(name, " may yet be worse by more than its margin (",
                        FormatAmountRange(Difference(effect, kAlpha)), ")");
  }

  std::string Doubt(const Interval& crashes) const {
    if (!HasEnough()) return TooFew();
    if (tests_.Excess({Harm::kNoRuns}, contrast_) > kCrashMargin) {
      return "more devices finished no run";
    }
    if (tests_.Excess({Harm::kStopped}, contrast_) > 0) return Stopped();
    if (std::string doubt = DoubtOfLatency(); !doubt.empty()) return doubt;
    if (criteria_.crash_margin ? crashes.high >= *criteria_.crash_margin
                               : crashes.estimate > kCrashMargin) {
      return CrashBound(crashes);
    }
    for (size_t figure = kCosts; figure < tests_.trial().figures(); ++figure) {
      // A metric that this model's runner never logs is no concern of its.
      if (arm_.samples[figure].size + control_.samples[figure].size == 0) continue;
      if (std::string doubt = DoubtOfMetric(figure); !doubt.empty()) return doubt;
    }
    return "";
  }

  std::vector<std::string> Caveats(const Interval& crashes) const {
    std::vector<std::string> caveats;
    if (crashes.high > kCrashMargin) caveats.push_back(CrashBound(crashes));
    for (const size_t figure : Metrics()) {
      if (Difference(tests_.Worsening(figure, contrast_), kAlpha).high <=
          tests_.Allowance(figure, contrast_) +
              kLeastGain * std::abs(contrast_.effects[figure].control)) {
        continue;
      }
      caveats.push_back(
          absl::StrCat("it could still be worse in ", MetricOf(figure).name, " (",
                       FormatAmountRange(Difference(contrast_.effects[figure], kAlpha)), ")"));
    }
    if (arm_.incidents[kLeftArm] > 0) {
      caveats.push_back(absl::StrCat("the guardrail, which ends with the experiment, moved ",
                                     FormatShare(Share(arm_.Of(kLeftArm))), " to the control; ",
                                     Stopped()));
    }
    const Interval set_up = Ratio(contrast_.effects[kSetUp], kAlpha);
    if (set_up.low > 1) {
      caveats.push_back(absl::StrCat("set-up takes ", FormatRatio(set_up.estimate),
                                     " as long, which the verdict does not weigh"));
    }
    return caveats;
  }

  const Contrast& contrast_;
  const Tally& arm_;
  const Tally& control_;
  const HarmTests& tests_;
  const Criteria& criteria_;
  const Levels& levels_;
  const Interval median_;
};

}  // namespace

Assessment Assess(const Contrast& contrast, const HarmTests& tests, const Levels& levels) {
  return Assessor(contrast, tests, levels).Assess();
}

std::string DoubtOfRareModel(const Contrast& contrast, const HarmTests& tests) {
  std::vector<Harm> harms;
  for (const Harm harm : {Harm{Harm::kCrashes}, Harm{Harm::kNoRuns}, Harm{Harm::kStopped},
                          Harm{Harm::kSlowerTail, kTail}}) {
    if (tests.Excess(harm, contrast) > 0) harms.push_back(harm);
  }
  for (size_t figure = kCosts; figure < tests.trial().figures(); ++figure) {
    if (tests.LeansWorse(figure, contrast)) harms.push_back({Harm::kWorseMetric, figure});
  }
  return harms.empty() ? "" : "so far it " + tests.Describe(harms.front(), contrast);
}

}  // namespace gearbox::report
