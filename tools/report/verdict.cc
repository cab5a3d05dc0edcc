#include "tools/report/verdict.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "tools/report/assessment.h"
#include "tools/report/wording.h"

namespace gearbox::report {
namespace {

// An experiment's 5% chance of any false alarm, shared out. All but the first are divided again
// between its arms and models, and the last between segments and tests.
constexpr double kSampleRatioAlpha = 0.005;
constexpr double kMedianAlpha = 0.0225;
constexpr double kMetricsAlpha = 0.01;      // Out of the median's, if there are any.
constexpr double kOtherHarmAlpha = 0.0025;  // Each for the tail, crashes and failing to run.
constexpr double kSegmentsAlpha = 0.015;

// A verdict does not wait for a model that is this many times rarer than the commonest.
constexpr int64_t kRarity = 10;
constexpr size_t kMostModelsNamed = 8;

double Treatments(const Trial& trial) {
  return std::max(static_cast<double>(trial.arms.size()) - 1, 1.0);
}

std::vector<Contrast> Totals(const Breakdown& breakdown, const Trial& trial) {
  std::vector<Contrast> totals;
  for (size_t model = 0; model < trial.models.size(); ++model) {
    totals.push_back(breakdown.Total(static_cast<int>(model)));
  }
  return totals;
}

// Joins the assessments of an arm's models. Its sentences start in lower case, and have no stop.
class Panel {
 public:
  Panel(const Trial& trial, const Criteria& criteria) : trial_(trial), tests_(trial, criteria) {
    const double parts = Treatments(trial) * static_cast<double>(trial.models.size());
    const auto metrics = static_cast<double>(trial.metrics.size());
    levels_ = {(kMedianAlpha - (metrics > 0 ? kMetricsAlpha : 0)) / parts,
               kMetricsAlpha / parts / std::max(metrics, 1.0), kOtherHarmAlpha / parts};
  }

  const HarmTests& tests() const { return tests_; }

  std::string About(size_t model, const std::string& clause) const {
    if (trial_.models.size() == 1) return clause;
    return absl::StrCat("with model ", trial_.models[model].name, ", ", clause);
  }

  // The `suspect` model must be shown safe, however rare it is.
  Judgement Judge(std::vector<Contrast> contrasts, int suspect = -1) const {
    Judgement judgement;
    const Clauses clauses = Gather(contrasts, suspect, judgement);
    judgement.rest = std::move(contrasts);
    judgement.found_difference = !clauses.harms.empty() || !clauses.gains.empty();
    std::vector<std::string>& reasons = judgement.reasons;
    const auto add = [&](const std::vector<std::string>& more) {
      reasons.insert(reasons.end(), more.begin(), more.end());
    };
    if (!clauses.harms.empty()) {
      judgement.advice = Advice::kDoNotShip;
      add(clauses.harms);
      add(clauses.gains);
    } else if (clauses.gains.empty()) {
      if (clauses.prospects.empty()) judgement.advice = Advice::kDoNotShip;
      add(clauses.prospects);
      add(clauses.futilities);
    } else if (!clauses.doubts.empty()) {
      reasons = clauses.gains;
      add(clauses.doubts);
      if (trial_.models.size() == 1) reasons = {absl::StrCat(reasons[0], ", but ", reasons[1])};
      std::rotate(reasons.begin(), reasons.end() - std::min(clauses.doubts.size(), reasons.size()),
                  reasons.end());
    } else {
      judgement.advice = Advice::kShip;
      add(clauses.gains);
      absl::StrAppend(&reasons.back(), ", and no harm shows in the tail",
                      trial_.metrics.empty() ? " or in crashes" : ", in crashes or in a metric",
                      trial_.models.size() > 1 ? " with any model" : "");
      judgement.caveats = clauses.caveats;
    }
    if (reasons.size() > kMostModelsNamed) reasons.resize(kMostModelsNamed);
    return judgement;
  }

 private:
  struct Clauses {
    std::vector<std::string> harms, gains, doubts, futilities, prospects, caveats;
  };

  // Also sets the deciding model.
  Clauses Gather(const std::vector<Contrast>& contrasts, int suspect, Judgement& judgement) const {
    int64_t commonest = 0, rare_models = 0;
    for (const Contrast& contrast : contrasts) {
      commonest = std::max(commonest, contrast.arm.devices + contrast.control.devices);
    }
    Clauses clauses;
    std::pair<int, double> worst = {-1, 0};
    for (size_t model = 0; model < contrasts.size(); ++model) {
      const Contrast& contrast = contrasts[model];
      const auto keep = [&](std::vector<std::string>& list, const std::string& clause) {
        if (!clause.empty()) list.push_back(About(model, clause));
      };
      const Assessment assessment = Assess(contrast, tests_, levels_);
      const bool is_rare =
          contrast.Measured() < tests_.criteria().min_devices &&
          kRarity * (contrast.arm.devices + contrast.control.devices) < commonest &&
          static_cast<int>(model) != suspect;
      const double slowing = contrast.effects[kMedian].difference();
      const std::pair<int, double> rank = {!assessment.harm.empty() ? 2
                                           : is_rare                ? 0
                                                                    : 1,
                                           std::isnan(slowing) ? -HUGE_VAL : slowing};
      if (rank > worst) judgement.deciding_model = static_cast<int>(model);
      worst = std::max(worst, rank);
      keep(clauses.harms, assessment.harm);
      if (is_rare) {
        keep(clauses.doubts, DoubtOfRareModel(contrast, tests_));
        rare_models += contrast.arm.devices + contrast.control.devices > 0;
        continue;
      }
      keep(clauses.gains, assessment.gain);
      keep(clauses.doubts, trial_.models[model].is_mixed
                               ? "the files that are taken together may be different models, and "
                                 "harm to one would not show"
                               : assessment.doubt);
      keep(clauses.futilities, assessment.futility);
      keep(clauses.prospects, assessment.prospect);
      for (const std::string& caveat : assessment.caveats) keep(clauses.caveats, caveat);
    }
    if (rare_models > 0) {
      clauses.caveats.push_back(absl::StrCat("too few devices ran ", FormatCount(rare_models),
                                             " of the models to show that it is safe with them"));
    }
    return clauses;
  }

  const Trial& trial_;
  const HarmTests tests_;
  Levels levels_;
};

Judgement JudgeBySegment(const Trial& trial, int arm, const Criteria& criteria,
                         int gaps_against = -1) {
  const Panel panel(trial, criteria);
  Breakdown breakdown(trial, arm, {criteria.adjusts_for_hardware, gaps_against});
  Judgement overall = panel.Judge(Totals(breakdown, trial));
  std::vector<Exception> exceptions =
      SetAsideHarmed(breakdown, panel.tests(), SegmentsAlpha(trial));
  if (exceptions.empty()) return overall;

  const bool is_refused = overall.advice == Advice::kDoNotShip;
  const int model = overall.deciding_model;
  Judgement judgement = panel.Judge(Totals(breakdown, trial), is_refused ? model : -1);
  if (judgement.advice == Advice::kShip) {
    judgement.advice = Advice::kShipExcept;
  } else if (is_refused) {
    // Harm that is nearly everywhere has no place to be named.
    const Contrast& rest = judgement.rest[model];
    if (panel.tests().Clearest(rest, Levels::All(kAlpha)).harm ||
        4 * rest.arm.devices < overall.rest[model].arm.devices) {
      return overall;
    }
    judgement.is_open_elsewhere = judgement.advice == Advice::kNotEnoughData;
    judgement.advice = Advice::kDoNotShip;
  }
  if (!judgement.caveats.empty()) judgement.caveats[0].insert(0, "on the other devices, ");
  std::vector<std::string> reasons;
  if (is_refused && !judgement.ships()) reasons.push_back(overall.reasons.front());
  for (const Exception& exception : exceptions) {
    reasons.push_back(panel.About(
        exception.model, absl::StrCat("on ", FormatGroup(exception.group), " it ",
                                      panel.tests().Describe(exception.harm, exception.contrast))));
    if (exception.group.kind < GroupKind::kOs || !judgement.ships()) continue;
    judgement.caveats.push_back(absl::StrCat("the rule for ", FormatGroup(exception.group),
                                             " covers no other value, such as a later version"));
  }
  for (const std::string& reason : judgement.reasons) {
    reasons.push_back("on the other devices, " + reason);
  }
  judgement.reasons = std::move(reasons);
  judgement.exceptions = std::move(exceptions);
  judgement.deciding_model = model;
  judgement.found_difference = true;
  return judgement;
}

bool AdviseAlike(const Judgement& a, const Judgement& b) {
  const auto where = [](const Judgement& judgement) {
    std::set<std::vector<Condition>> conditions;
    for (const Exception& exception : judgement.exceptions) conditions.insert(exception.group.when);
    return conditions;
  };
  return a.advice == b.advice && (a.advice != Advice::kShipExcept || where(a) == where(b));
}

// Withholds a verdict that the missing events could overturn, and qualifies any other.
void WeighGaps(const Trial& trial, int arm, const Criteria& criteria, Judgement& judgement) {
  int64_t devices = 0, with_gaps = 0;
  bool is_explained = true;
  for (const DeviceSummary& device : trial.devices) {
    if (device.arm != arm && device.arm != 0) continue;
    ++devices;
    with_gaps += device.missing_events > 0;
    is_explained &= !device.has_unexplained_gap;
  }
  if (with_gaps == 0 || judgement.advice == Advice::kNotEnoughData) return;
  const std::string missing = absl::StrCat("events are missing from ", FormatCount(with_gaps),
                                           " of the two arms' ", FormatCount(devices), " devices");
  const auto holds_against = [&](int against) {
    return AdviseAlike(judgement, JudgeBySegment(trial, arm, criteria, against));
  };
  if (criteria.allow_gaps) {
    judgement.caveats.push_back(missing + ", which the verdict was told to ignore");
  } else if (is_explained || ((judgement.advice == Advice::kDoNotShip || holds_against(arm)) &&
                              (judgement.advice == Advice::kShip || holds_against(0)))) {
    judgement.caveats.push_back(
        missing + ". No crash among them could change the verdict, and latencies are of the rest");
  } else {
    for (std::string& reason : judgement.reasons) reason.insert(0, "in what arrived: ");
    judgement.reasons.insert(judgement.reasons.begin(),
                             missing + ", and what they held could overturn a verdict");
    judgement.advice = Advice::kNotEnoughData;
    judgement.caveats.clear();
  }
}

// To two significant digits.
int64_t RoundedUp(double count) {
  const double step = std::pow(10, std::max(std::floor(std::log10(count)) - 1, 0.0));
  return std::llround(std::ceil(count / step) * step);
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

double SegmentsAlpha(const Trial& trial) { return kSegmentsAlpha / Treatments(trial); }

Judgement Judge(const Trial& trial, int arm, const Criteria& criteria) {
  Judgement judgement = JudgeBySegment(trial, arm, criteria);
  WeighGaps(trial, arm, criteria, judgement);
  if (IsMismatch(CheckSampleRatio(trial))) {
    judgement.advice = Advice::kDoNotShip;
    judgement.found_difference = true;
    judgement.exceptions.clear();
    judgement.caveats.clear();
    judgement.reasons = {
        "the arms' sizes do not fit their weights, so devices are being lost or misassigned and no "
        "comparison can be trusted"};
  }
  for (std::vector<std::string>* list : {&judgement.reasons, &judgement.caveats}) {
    for (std::string& sentence : *list) {
      sentence[0] = absl::ascii_toupper(sentence[0]);
      sentence += '.';
    }
  }
  return judgement;
}

std::optional<int64_t> MoreDevicesNeeded(const Trial& trial, const Judgement& judgement,
                                         const Criteria& criteria) {
  constexpr double kLargestFactor = 1000;
  constexpr int kSteps = 12;
  const Panel panel(trial, criteria);
  const auto decides = [&](double factor) {
    std::vector<Contrast> scaled;
    for (const Contrast& contrast : judgement.rest) scaled.push_back(contrast.Scaled(factor));
    return panel.Judge(std::move(scaled)).advice != Advice::kNotEnoughData;
  };
  if (judgement.advice != Advice::kNotEnoughData || decides(1)) return std::nullopt;
  int64_t measured = 0;
  for (const Contrast& contrast : judgement.rest)
    measured = std::max(measured, contrast.Measured());
  if (measured == 0) return std::nullopt;
  double too_few = 1, enough = kLargestFactor;
  if (measured < kLeastForMean) {
    // So few show no spread, and all that is known is the least number.
    enough = criteria.min_devices / static_cast<double>(measured);
  } else if (!decides(enough)) {
    return std::nullopt;
  }
  for (int step = 0; measured >= kLeastForMean && step < kSteps; ++step) {
    const double middle = std::sqrt(too_few * enough);
    (decides(middle) ? enough : too_few) = middle;
  }
  return RoundedUp(std::max((enough - 1) * static_cast<double>(trial.devices.size()), 1.0));
}

}  // namespace gearbox::report
