#include "acceleration/validation/comparison.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "acceleration/validation/difference.h"

namespace gearbox {
namespace {

struct Bounds {
  double relative;
  double absolute;
};

constexpr Bounds kSingleBounds = {1e-3, 1e-6};
constexpr Bounds kHalfBounds = {2e-2, 2e-4};
constexpr double kQuantizedSteps = 2;
constexpr double kShareOfUsualMagnitude = 0.1;
// Back ends flush values to 0 at different points below this.
constexpr double kNearUnderflow = 1e-30;

// The largest of many errors varies less from run to run than the largest of a few.
constexpr int64_t kMany = 256;
constexpr double kSpreadFactorOfMany = 2;
constexpr double kSpreadFactorOfFew = 3;
// Half precision is a choice, so a model that magnifies its errors past this is a reason to refuse
// it and no excuse.
constexpr double kWidestHalfShare = 0.1;
constexpr int kRounds = 16;
// After this many rounds, an error that is many times the bound will not be explained.
constexpr int kFirstRounds = 4;
constexpr double kHopelessFactor = 8;
// A decision that a back end tips should be tipped by some rerun too, so these are rougher.
constexpr int kUnstableStrength = 4;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double Unit(const TensorCopy& tensor) { return tensor.scale > 0 ? tensor.scale : 1; }

bool SameForm(const TensorCopy& a, const TensorCopy& b) {
  return a.type == b.type && a.shape == b.shape &&
         (a.size() == b.size() || a.type == kTfLiteString);
}

std::string Form(const TensorCopy& tensor) {
  return absl::StrCat(TypeName(tensor.type), " ",
                      Shape(absl::MakeConstSpan(tensor.shape)).ToString());
}

// In real units.
Difference Measure(const TensorCopy& actual, const TensorCopy& expected) {
  if (!SameForm(actual, expected)) return {kInfinity};
  if (actual.HasSameBytes(expected)) return {};
  std::string buffers[2];
  Difference difference =
      FindDifference(expected.type, actual.Unpack(buffers[0]), expected.Unpack(buffers[1]));
  difference.error *= Unit(expected);
  difference.mean *= Unit(expected);
  return difference;
}

double L2Error(const Difference& difference, const TensorCopy& expected) {
  if (difference.error == 0 || difference.error == kInfinity) return difference.error;
  if (!expected.is_real()) return kInfinity;
  std::string buffer;
  const std::string_view whole = expected.Unpack(buffer);
  return std::sqrt(
      difference.squares /
      SumOfFiniteSquares({expected.type, whole.data(), whole.size()}, expected.zero_point));
}

// One tensor under judgement.
class Case {
 public:
  Case(const TensorCopy& actual, const TensorCopy& expected, const ComparisonRule& rule)
      : actual_(&actual), expected_(&expected), rule_(&rule) {
    if (rule.judge && SameForm(actual, expected)) {
      judgement_ = rule.judge(actual, expected);
    }
    if (judgement_ != Judgement::kUseTolerance || rule.tolerance.ignore) return;
    difference_ = Measure(actual, expected);
    if (difference_.error > 0) magnitude_ = Magnitude(expected);
    if (HasBudget()) l2_error_ = L2Error(difference_, expected);
  }

  bool Passes() const {
    if (judgement_ != Judgement::kUseTolerance) return judgement_ == Judgement::kRight;
    // The least change can move a quantised number by a step.
    if (HasBudget()) {
      return l2_error_ <= rule_->max_error || difference_.error <= expected_->scale;
    }
    // A bias in every element can hide below the largest error that rounding gives in one.
    return difference_.error <= LargestAllowed() && difference_.mean <= MeanAllowed();
  }

  // Whether more reruns could still clear it.
  bool HasHope(int rounds_done) const {
    if (judgement_ == Judgement::kWrong || !MayWiden()) return false;
    if (rule_->is_unstable) return difference_.index < 0 || difference_.error < kInfinity;
    if (difference_.error == kInfinity) return false;
    return rounds_done < kFirstRounds || difference_.error <= kHopelessFactor * LargestAllowed();
  }

  bool is_unstable() const { return rule_->is_unstable; }

  void WidenBy(const Difference& moved) {
    // Only a changed shape excuses everything; NaN never does.
    if (moved.error == kInfinity && (moved.index >= 0 || !is_unstable())) return;
    spread_.error = std::max(spread_.error, moved.error);
    spread_.mean = std::max(spread_.mean, moved.mean);
  }

  std::string Fault() const {
    const std::string& label = rule_->label;
    if (judgement_ == Judgement::kWrong) return absl::StrCat("the app's judge refused ", label);
    if (!SameForm(*actual_, *expected_)) {
      return absl::StrCat(label, " is ", Form(*actual_), " in ", actual_->size(), " bytes, not ",
                          Form(*expected_), " in ", expected_->size());
    }
    if (difference_.index < 0) return absl::StrCat(label, " differs from the reference");
    if (l2_error_ > 0 && l2_error_ < kInfinity) {
      return absl::StrCat(label, " has an error of ", l2_error_, " of its norm (max_error ",
                          rule_->max_error, ")");
    }
    if (difference_.error <= LargestAllowed() && !HasBudget()) {
      return absl::StrCat(label, " is off by ", difference_.mean, " on average (tolerance ",
                          MeanAllowed(), ")");
    }
    const double got = InRealUnits(difference_.actual);
    std::string text = absl::StrCat(label, " has ", std::isnan(got) ? "NaN" : absl::StrCat(got),
                                    " at element ", difference_.index, ", where the reference has ",
                                    InRealUnits(difference_.expected));
    if (std::isfinite(got)) absl::StrAppend(&text, " (tolerance ", LargestAllowed(), ")");
    return text;
  }

 private:
  double InRealUnits(double stored) const {
    return (stored - expected_->zero_point) * Unit(*expected_);
  }

  bool HasBudget() const { return rule_->max_error > 0 && expected_->is_real(); }
  bool MayWiden() const {
    return !HasBudget() && (!rule_->tolerance.is_given() || rule_->may_widen_given);
  }

  double GivenLimit() const {
    const Tolerance& given = rule_->tolerance;
    const double limit =
        given.relative.value_or(0) * std::max(Scale(), kNearUnderflow) + given.absolute.value_or(0);
    const double step = expected_->scale;
    return step > 0 ? std::ceil(limit / step - 1e-6) * step : limit;
  }

  double DefaultLimit() const {
    const double step = std::max<double>(expected_->scale, rule_->step);
    if (step == 0 && !expected_->numbers().is_float()) return 0;
    const bool is_half = rule_->precision != Precision::kSingle ||
                         expected_->type == kTfLiteFloat16 || expected_->type == kTfLiteBFloat16;
    const Bounds& bounds = is_half ? kHalfBounds : kSingleBounds;
    // The margin is for the rounding of a dequantised step.
    return std::max(bounds.relative * Scale() + bounds.absolute, kQuantizedSteps * step * 1.001);
  }

  double Scale() const {
    return std::max(magnitude_, kShareOfUsualMagnitude * rule_->usual_magnitude);
  }

  bool HasMany() const { return expected_->numbers().size() >= kMany && !is_unstable(); }
  double LargestAllowed() const { return Limit(1, spread_.error); }
  double MeanAllowed() const { return Limit(HasMany() ? 0.5 : 1, spread_.mean); }

  double Limit(double share_of_default, double spread) const {
    const double base =
        rule_->tolerance.is_given() ? GivenLimit() : share_of_default * DefaultLimit();
    if (!MayWiden()) return base;
    const double widened = base + (HasMany() ? kSpreadFactorOfMany : kSpreadFactorOfFew) * spread;
    const bool is_capped = rule_->precision != Precision::kSingle && !is_unstable() &&
                           expected_->scale == 0 && rule_->step == 0;
    return is_capped ? std::min(widened, std::max(base, kWidestHalfShare * Scale())) : widened;
  }

  const TensorCopy* actual_;
  const TensorCopy* expected_;
  const ComparisonRule* rule_;
  Judgement judgement_ = Judgement::kUseTolerance;
  Difference difference_;
  double magnitude_ = 0;
  double l2_error_ = 0;  // Only under a budget.
  Difference spread_;    // The most that a rerun moved it.
};

}  // namespace

std::optional<Mismatch> Compare(const TensorCopy& actual, const TensorCopy& expected,
                                const ComparisonRule& rule) {
  const Case one(actual, expected, rule);
  if (one.Passes()) return std::nullopt;
  return Mismatch{one.Fault(), one.HasHope(0)};
}

std::optional<std::string> CompareRun(const TensorCopies& actual, const TensorCopies& expected,
                                      absl::Span<const ComparisonRule> rules, Rerun rerun,
                                      const TensorCopies* baseline) {
  if (baseline == nullptr) baseline = &expected;
  if (actual.size() != expected.size() || rules.size() != expected.size()) {
    return absl::StrCat("it gave ", actual.size(), " tensors, not ", expected.size());
  }
  std::vector<Case> cases;
  cases.reserve(expected.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    cases.emplace_back(actual[i], expected[i], rules[i]);
  }
  for (int round = 0;; ++round) {
    bool is_open = false;
    bool only_unstable = true;
    for (const Case& one : cases) {
      if (one.Passes()) continue;
      if (round == kRounds || !one.HasHope(round)) return one.Fault();
      is_open = true;
      only_unstable &= one.is_unstable();
    }
    if (!is_open) return std::nullopt;
    const int strength = only_unstable && round >= kFirstRounds ? kUnstableStrength : 1;
    const absl::StatusOr<TensorCopies> moved = rerun(round, strength);
    if (!moved.ok() || moved->size() != baseline->size()) continue;
    for (size_t i = 0; i < cases.size(); ++i) {
      if (!cases[i].Passes()) cases[i].WidenBy(Measure((*moved)[i], (*baseline)[i]));
    }
  }
}

double RelativeError(const TensorCopy& actual, const TensorCopy& expected,
                     const ComparisonRule& rule) {
  const double error = Measure(actual, expected).error;
  if (error <= kSingleBounds.absolute) return 0;
  return std::min(error / std::max(Magnitude(expected), rule.usual_magnitude), 1.0);
}

double L2Error(const TensorCopy& actual, const TensorCopy& expected) {
  return L2Error(Measure(actual, expected), expected);
}

double Magnitude(const TensorCopy& tensor) {
  return LargestFiniteDistance(tensor.numbers(), tensor.zero_point) * Unit(tensor);
}

}  // namespace gearbox
