// The error of one mix of precisions varies from input to input by factors, so its logarithm is
// taken to be normal, and the prediction lies some deviations above the mean. A few samples say
// little of the deviation, and one says nothing. So theirs is pooled with a prior one, which is
// wider for a small output, where the errors of a few elements may cancel by luck. The mean is
// uncertain too. Together that asks for a factor of about 4.4 beside one sample, and 1.9 to 2.5
// beside eight that are alike.

#include "tools/budget/margin.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace gearbox::budget {
namespace {

// The deviation is only estimated, so this leaves about one input in 300 beside eight samples.
constexpr double kDeviations = 3.5;
// Over varied photographs, speech and text, it lies between 0.1 and 0.3.
constexpr double kPriorDeviation = 0.3;
// The prior counts as this many samples.
constexpr double kPriorWeight = 3;
// A sample that happens to be exact is no sign that others will be far worse.
constexpr double kLeastShareOfLargest = 1.0 / 16;
// However many samples agree, and whatever their distribution.
constexpr double kLeastMargin = 1.15;

}  // namespace

double PredictLargestError(absl::Span<const double> errors, int64_t elements) {
  const double largest = *std::max_element(errors.begin(), errors.end());
  if (largest == 0 || !std::isfinite(largest)) return largest;
  const auto count = static_cast<double>(errors.size());
  std::vector<double> logarithms;
  double mean = 0;
  for (const double error : errors) {
    mean += logarithms.emplace_back(std::log(std::max(error, kLeastShareOfLargest * largest)));
  }
  mean /= count;
  const double by_luck = 0.5 / static_cast<double>(std::max<int64_t>(elements, 1));
  double squares = kPriorWeight * (kPriorDeviation * kPriorDeviation + by_luck);
  for (const double logarithm : logarithms) squares += (logarithm - mean) * (logarithm - mean);
  const double variance = squares / (kPriorWeight + count - 1) * (1 + 1 / count);
  return std::max(std::exp(mean + kDeviations * std::sqrt(variance)), kLeastMargin * largest);
}

}  // namespace gearbox::budget
