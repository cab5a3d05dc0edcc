// Whether a back end's tensor is near enough to its reference. docs/validation.md has the figures.

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "acceleration/execution/tensor_copy.h"
#include "acceleration/policy/precision.h"
#include "acceleration/validation/options.h"

namespace gearbox {

// From the policy. If either bound is given, their sum replaces the default.
struct Tolerance {
  std::optional<double> relative;  // To the largest magnitude in the reference.
  std::optional<double> absolute;
  bool ignore = false;

  bool is_given() const { return relative || absolute; }
};

// How one tensor is judged.
struct ComparisonRule {
  std::string label;  // Such as "output 0 ('scores')".
  Precision precision = Precision::kSingle;
  Tolerance tolerance;
  // If positive, this bounds the L2Error of real numbers in place of any tolerance, and
  // nothing widens it.
  double max_error = 0;
  // For floats that were dequantised, the step that they had before.
  double step = 0;
  // The size that its values usually have. A reference that happens to be near 0 is not held to a
  // bound far below that.
  double usual_magnitude = 0;
  // Whether it depends on a decision, such as an arg-max, that rounding may tip.
  bool is_unstable = false;
  // The same, for decisions alone: a coarse model's final softmax is unstable too.
  bool follows_decision = false;
  // Whether even a given tolerance yields to the model's sensitivity.
  bool may_widen_given = false;
  // The app's own opinion, if it has one. It may be empty.
  std::function<Judgement(const TensorCopy& actual, const TensorCopy& expected)> judge;
};

struct Mismatch {
  std::string reason;
  bool may_be_rounding;  // If not, nothing can excuse it.
};

// Under the tolerance as it stands, which is too narrow for a model that magnifies rounding.
std::optional<Mismatch> Compare(const TensorCopy& actual, const TensorCopy& expected,
                                const ComparisonRule& rule);

// The reference again, with the rounding errors of another back end simulated. Each round has other
// errors; `strength` multiplies them.
using Rerun = absl::FunctionRef<absl::StatusOr<TensorCopies>(int round, int strength)>;

// Compares all tensors of one run. While one is outside its tolerance, asks `rerun` whether the
// model itself magnifies rounding that much. Gives the first fault that remains. Reruns are
// measured against `baseline`, if the CPU kernels' own result is not `expected`.
std::optional<std::string> CompareRun(const TensorCopies& actual, const TensorCopies& expected,
                                      absl::Span<const ComparisonRule> rules, Rerun rerun,
                                      const TensorCopies* baseline = nullptr);

// The largest error, over the largest or the usual magnitude of the reference. At most 1, and 0
// for an error that is within the absolute bound of single precision.
double RelativeError(const TensorCopy& actual, const TensorCopy& expected,
                     const ComparisonRule& rule);

// The L2 norm of the error over that of the reference. Infinite if their forms differ, if only the
// reference is finite somewhere, or if they differ and are integers that stand for no real number.
double L2Error(const TensorCopy& actual, const TensorCopy& expected);

// The largest finite magnitude, in real units.
double Magnitude(const TensorCopy& tensor);

// Whether a tensor of floats holds NaN or an infinity.
inline bool HasNonFinite(const Numbers& numbers) { return numbers.has_non_finite(); }

}  // namespace gearbox
