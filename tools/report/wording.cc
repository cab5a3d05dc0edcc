#include "tools/report/wording.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/civil_time.h"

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

std::string Significant(double amount, int digits) {
  if (std::isnan(amount)) return kNothing;
  const double size = std::abs(amount);
  const int whole = size > 0 ? static_cast<int>(std::floor(std::log10(size))) + 1 : digits;
  return absl::StrCat(amount < 0 ? "−" : "",
                      whole > 9 || whole < -4
                          ? absl::StrFormat("%.*e", digits - 1, size)
                          : absl::StrFormat("%.*f", std::max(digits - whole, 0), size));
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

std::string FormatValue(Cost cost, double value) {
  if (std::isnan(value)) return kNothing;
  if (cost == kMemory) return absl::StrCat(Digits(value / 1024), " MiB");
  if (value < 999.5) return absl::StrCat(Digits(value), " µs");
  if (value < 999.5e3) return absl::StrCat(Digits(value / 1e3), " ms");
  return absl::StrCat(Digits(value / 1e6), " s");
}

std::string FormatAmount(double amount) { return Significant(amount, 3); }

std::string FormatSignedAmount(double amount) {
  return absl::StrCat(amount > 0 ? "+" : "", Significant(amount, 2));
}

std::string FormatAmountRange(const Interval& range) {
  if (!std::isfinite(range.high)) return "too few devices";
  return absl::StrCat(FormatSignedAmount(range.low), " to ", FormatSignedAmount(range.high));
}

std::pair<std::string, std::string> FormatAmounts(const Effect& effect) {
  constexpr double kMostDigits = 7;
  const double finer = std::log10(std::abs(effect.control / effect.difference()));
  const int digits =
      std::isfinite(finer) ? static_cast<int>(std::clamp(finer + 2, 3.0, kMostDigits)) : 3;
  return {Significant(effect.control, digits), Significant(effect.arm, digits)};
}

std::string FormatChange(const Effect& effect) {
  const auto [control, arm] = FormatAmounts(effect);
  return absl::StrCat(arm, " against ", control);
}

std::string FormatDay(int day) { return absl::FormatCivilTime(absl::CivilDay() + day); }

std::string FormatShortDay(int day) {
  constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
  const absl::CivilDay date = absl::CivilDay() + day;
  return absl::StrCat(date.day(), " ",
                      kMonths.substr(3 * static_cast<size_t>(date.month() - 1), 3));
}

std::string FormatList(const std::vector<std::string>& items) {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) {
    absl::StrAppend(&text, i == 0 ? "" : i + 1 < items.size() ? ", " : " and ", items[i]);
  }
  return text;
}

std::string FormatGroup(const Group& group) {
  if (group.kind == GroupKind::kOs) return group.name;
  return absl::StrCat(group.kind == GroupKind::kDeviceModel ? "device model" : group.heading, " ",
                      group.name);
}

}  // namespace gearbox::report
