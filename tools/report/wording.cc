#include "tools/report/wording.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace gearbox::report {
namespace {

constexpr char kNothing[] = "–";

// About three significant digits, with no exponent in any likely range.
std::string Digits(double value) {
  if (value >= 1e7 || (value > 0 && value < 0.001)) return absl::StrFormat("%.1e", value);
  return absl::StrFormat("%.*f",
                         value >= 99.95   ? 0
                         : value >= 9.995 ? 1
                         : value >= 0.1   ? 2
                                          : 3,
                         value);
}

std::string Percent(double share) {
  const double percent = 100 * std::abs(share);
  const int decimals = percent == 0 || percent == 100 ? 0 : percent < 0.095 ? 2 : 1;
  return absl::StrFormat("%.*f", decimals, percent);
}

std::string SignedPercent(double share) {
  return absl::StrCat(share < 0 ? "−" : share > 0 ? "+" : "", Percent(share));
}

}  // namespace

std::string FormatCount(int64_t count) {
  std::string text = absl::StrCat(count);
  for (int at = static_cast<int>(text.size()) - 3; at > 0; at -= 3) text.insert(at, ",");
  return text;
}

std::string FormatRatio(double ratio) {
  return std::isnan(ratio) ? kNothing : absl::StrCat(Digits(ratio), "×");
}

std::string FormatRatioRange(const Interval& ratio) {
  if (!std::isfinite(ratio.high)) return "too few devices";
  return absl::StrCat(Digits(ratio.low), " to ", Digits(ratio.high));
}

std::string FormatShare(double share) {
  return std::isnan(share) ? kNothing : absl::StrCat(Percent(share), "%");
}

std::string FormatShareRange(const Interval& share) {
  return absl::StrCat(FormatShare(share.low), " to ", FormatShare(share.high));
}

std::string FormatPoints(double difference) {
  return std::isnan(difference) ? kNothing : absl::StrCat(SignedPercent(difference), " points");
}

std::string FormatPointsRange(const Interval& range) {
  return absl::StrCat(SignedPercent(range.low), " to ", SignedPercent(range.high));
}

std::string FormatValue(Metric metric, double value) {
  if (std::isnan(value)) return kNothing;
  if (metric == kMemory) return absl::StrCat(Digits(value / 1024), " MiB");
  if (value < 999.5) return absl::StrCat(Digits(value), " µs");
  if (value < 999.5e3) return absl::StrCat(Digits(value / 1e3), " ms");
  return absl::StrCat(Digits(value / 1e6), " s");
}

}  // namespace gearbox::report
