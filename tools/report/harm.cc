#include "tools/report/harm.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "tools/report/wording.h"

namespace gearbox::report {
namespace {

// A tail that is slower by less than this does not matter.
constexpr double kTailMargin = 0.10;
// Lower precision always disagrees with the CPU kernels more than the control does, on purpose.
constexpr double kDisagreementMargin = 0.05;
// The normal distribution's 95th percentile.
constexpr double kOneLookErrors = 1.645;

Count CountOf(const Harm& harm, const Tally& tally) {
  if (harm.kind == Harm::kCrashes) return tally.Of(kCrashed);
  return {harm.kind == Harm::kNoRuns ? tally.never_ran : tally.stopped, tally.devices};
}

std::string SomeOf(Count count) {
  return absl::StrCat(FormatCount(count.hits), " of ", FormatCount(count.size));
}

}  // namespace

Effect HarmTests::Worsening(size_t figure, const Contrast& contrast) const {
  Effect effect = contrast.effects[figure];
  if (figure >= kCosts && trial_.metrics[figure - kCosts].higher_is_better) {
    std::swap(effect.arm, effect.control);
  }
  return effect;
}

const Margin* HarmTests::GivenMargin(size_t figure) const {
  const auto margin = criteria_.margins.find(
      figure < kCosts ? experiments::kLatency : trial_.metrics[figure - kCosts].name);
  return margin == criteria_.margins.end() ? nullptr : &margin->second;
}

double HarmTests::Allowance(size_t figure, const Contrast& contrast) const {
  const Margin* margin = GivenMargin(figure);
  if (figure < kCosts) {
    return std::log1p(
        std::max(margin != nullptr ? margin->amount : 0, figure == kTail ? kTailMargin : 0));
  }
  if (margin == nullptr) {
    return trial_.metrics[figure - kCosts].is_built_in() ? kDisagreementMargin : 0;
  }
  return margin->amount * (margin->is_share ? std::abs(contrast.effects[figure].control) : 1);
}

Finding HarmTests::Clearest(const Contrast& contrast, const Levels& levels) const {
  Finding clearest;
  const auto weigh = [&](const Harm& harm, double evidence, double level) {
    const double surplus = evidence + std::log(level);
    if (surplus > clearest.surplus) clearest = {harm, surplus};
  };
  const auto weigh_mean = [&](const Harm& harm, double level) {
    if (contrast.Measured(harm.figure) < kLeastForMean) return;
    weigh(harm,
          EvidenceOfDifferenceAbove(Worsening(harm.figure, contrast),
                                    Allowance(harm.figure, contrast)),
          level);
  };
  for (const Harm harm : {Harm{Harm::kCrashes}, Harm{Harm::kNoRuns}}) {
    weigh(harm, EvidenceOfHigherRate(CountOf(harm, contrast.arm), CountOf(harm, contrast.control)),
          levels.other);
  }
  weigh_mean({Harm::kSlower, kMedian}, levels.median);
  // The rest often follow from these, which say more.
  if (clearest.harm) return clearest;
  const Harm stopped = {Harm::kStopped};
  weigh(stopped, EvidenceOfRateAbove(CountOf(stopped, contrast.arm), kMostStopped), levels.other);
  weigh_mean({Harm::kSlowerTail, kTail}, levels.other);
  for (size_t figure = kCosts; figure < trial_.figures(); ++figure) {
    weigh_mean({Harm::kWorseMetric, figure}, levels.metric);
  }
  return clearest;
}

double HarmTests::Excess(const Harm& harm, const Contrast& contrast) const {
  if (!harm.is_rate()) {
    return Worsening(harm.figure, contrast).difference() - Allowance(harm.figure, contrast);
  }
  const double allowed = harm.kind == Harm::kStopped    ? kMostStopped
                         : contrast.control.devices > 0 ? Share(CountOf(harm, contrast.control))
                                                        : 0;
  return Share(CountOf(harm, contrast.arm)) - allowed;
}

bool HarmTests::LeansWorse(size_t figure, const Contrast& contrast) const {
  return Excess({Harm::kWorseMetric, figure}, contrast) >
         kOneLookErrors * contrast.effects[figure].error;
}

std::string HarmTests::Name(const Harm& harm) const {
  constexpr const char* kNames[] = {"crashes more", "is slower", "fails to run more often",
                                    "is often stopped by the guardrail", "has a slower tail"};
  if (harm.kind != Harm::kWorseMetric) return kNames[harm.kind];
  const LoggedMetric& metric = trial_.metrics[harm.figure - kCosts];
  return metric.is_built_in() ? "disagrees more with the CPU" : "is worse in " + metric.name;
}

std::string HarmTests::Describe(const Harm& harm, const Contrast& contrast) const {
  if (harm.is_rate()) {
    return absl::StrCat(
        Name(harm), ": on ", SomeOf(CountOf(harm, contrast.arm)), " devices",
        harm.kind == Harm::kStopped ? "" : ", against " + SomeOf(CountOf(harm, contrast.control)));
  }
  const Effect& effect = contrast.effects[harm.figure];
  if (harm.kind == Harm::kWorseMetric) {
    return absl::StrCat(Name(harm), ": ", FormatChange(effect));
  }
  return absl::StrCat(Name(harm), harm.figure == kMedian ? ": median" : ": p95", " latency is ",
                      FormatRatio(std::exp(effect.difference())), " the control's");
}

}  // namespace gearbox::report
