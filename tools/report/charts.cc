#include "tools/report/charts.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "tools/text.h"

namespace gearbox::report {
namespace {

// Room for the end labels and marks, in per cent.
constexpr double kMargin = 6;

// The first of 1, 2, 5, 10, 20 and so on, times a power of ten, that reaches `value`.
double RoundUp(double value) {
  const double power = std::pow(10, std::floor(std::log10(value)));
  for (const double step : {1, 2, 5}) {
    if (step * power >= value * 0.999) return step * power;
  }
  return 10 * power;
}

// The labels are the values times `unit`.
Axis CentredAxis(double reach, double unit) {
  reach = RoundUp(reach);
  Axis axis = {-reach, reach, false, {}, 0};
  for (const double step : {-1.0, -0.5, 0.0, 0.5, 1.0}) {
    const char* sign = step < 0 ? "−" : step > 0 ? "+" : "";
    axis.ticks.push_back({step * reach, absl::StrCat(sign, std::abs(unit * step * reach))});
  }
  return axis;
}

std::string Grid(const Axis& axis) {
  std::string svg;
  for (const Axis::Tick& tick : axis.ticks) {
    absl::StrAppendFormat(&svg, R"(<line class="%s" x1="%.2f%%" x2="%.2f%%" y2="100%%"/>)",
                          tick.value == axis.reference ? "reference" : "grid",
                          axis.Position(tick.value), axis.Position(tick.value));
  }
  return svg;
}

// Shows that an interval goes on past the end of the axis.
std::string Arrow(double position, int direction) {
  return absl::StrFormat(R"(<svg x="%.2f%%" y="50%%"><path d="M%d 0L%d -5V5z"/></svg>)", position,
                         7 * direction, -direction);
}

}  // namespace

std::string Escape(std::string_view text) {
  return absl::StrReplaceAll(
      Printable(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

double Axis::Position(double value) const {
  value = std::clamp(value, low, high);
  const double share =
      logarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
  return kMargin + share * (100 - 2 * kMargin);
}

Axis RatioAxis(const std::vector<Interval>& ratios) {
  // A wide interval may run off the chart, rather than squeeze the others.
  constexpr double kWidestForIntervals = 4;
  double reach = 1;
  for (const Interval& ratio : ratios) {
    if (std::isnan(ratio.estimate)) continue;
    reach = std::max({reach, ratio.estimate, 1 / ratio.estimate});
    if (!std::isfinite(ratio.high)) continue;
    reach = std::max(reach, std::min(std::max(ratio.high, 1 / ratio.low), kWidestForIntervals));
  }
  Axis axis = {0.01, 100, true, {}, 1};
  std::vector<double> ticks = {0.01, 0.1, 1, 10, 100};
  const std::vector<double> choices[] = {{0.04, 0.2, 1, 5, 25},
                                         {0.1, 0.3, 1, 3, 10},
                                         {0.25, 0.5, 1, 2, 4},
                                         {0.5, 0.7, 1, 1.4, 2},
                                         {0.8, 0.9, 1, 1.1, 1.25}};
  for (const std::vector<double>& choice : choices) {
    if (reach <= choice.back()) ticks = choice;
  }
  axis.low = ticks.front();
  axis.high = ticks.back();
  for (const double tick : ticks) axis.ticks.push_back({tick, absl::StrCat(tick, "×")});
  return axis;
}

Axis DifferenceAxis(const std::vector<Interval>& differences) {
  double reach = 0.001;
  for (const Interval& range : differences) reach = std::max({reach, -range.low, range.high});
  return CentredAxis(reach, 100);
}

Axis AmountAxis(const Interval& difference) {
  double reach = 1e-12;
  for (const double value : {difference.estimate, difference.low, difference.high}) {
    if (std::isfinite(value)) reach = std::max(reach, std::abs(value));
  }
  return CentredAxis(reach, 1);
}

Axis TimeAxis(double shortest, double longest) {
  constexpr double kLabelWidth = 16;  // In per cent, on a phone.
  Axis axis = {shortest / 1.15, longest * 1.15, true, {}, NAN};
  if (const double lack = 3 / (axis.high / axis.low); lack > 1) {
    axis.low /= std::sqrt(lack);
    axis.high *= std::sqrt(lack);
  }
  const std::vector<double> choices[] = {{1, 1.5, 2, 3, 5, 7}, {1, 2, 5}, {1, 3}, {1}};
  for (const std::vector<double>& steps : choices) {
    axis.ticks.clear();
    for (int exponent = -4; exponent < 16; ++exponent) {
      for (const double step : steps) {
        const double time = step * std::pow(10, exponent);
        if (time < axis.low || time > axis.high) continue;
        axis.ticks.push_back({time, exponent < 3   ? absl::StrCat(time, " µs")
                                    : exponent < 6 ? absl::StrCat(time / 1e3, " ms")
                                                   : absl::StrCat(time / 1e6, " s")});
      }
    }
    const auto collide = [&](const Axis::Tick& left, const Axis::Tick& right) {
      return axis.Position(right.value) - axis.Position(left.value) < kLabelWidth;
    };
    if (std::adjacent_find(axis.ticks.begin(), axis.ticks.end(), collide) == axis.ticks.end())
      break;
  }
  return axis;
}

std::string AxisLabels(const Axis& axis) {
  std::string svg = R"(<svg class="axis" height="20" aria-hidden="true">)";
  for (const Axis::Tick& tick : axis.ticks) {
    absl::StrAppendFormat(&svg, R"(<text x="%.2f%%" y="14">%s</text>)", axis.Position(tick.value),
                          Escape(tick.label));
  }
  return svg + "</svg>";
}

std::string OpenChart(const char* kind, int height, std::string_view description) {
  const std::string text = Escape(description);
  return absl::StrFormat(
      R"(<svg class="%s" height="%d" role="img" aria-label="%s"><title>%s</title>)", kind, height,
      text, text);
}

const char* IntervalClass(const Axis& axis, const Interval& interval) {
  const bool is_higher = interval.low > axis.reference;
  if (!is_higher && !(interval.high < axis.reference)) return "interval";
  return is_higher == axis.higher_is_better ? "interval better" : "interval worse";
}

std::string IntervalChart(const Axis& axis, const Interval& interval,
                          std::string_view description) {
  std::string svg = OpenChart(IntervalClass(axis, interval), 44, description) + Grid(axis);
  if (std::isnan(interval.estimate)) return svg + "</svg>";
  const double left = axis.Position(interval.low), right = axis.Position(interval.high);
  absl::StrAppendFormat(
      &svg, R"(<line class="range" x1="%.2f%%" x2="%.2f%%" y1="50%%" y2="50%%"/>)", left, right);
  if (interval.low < axis.low) svg += Arrow(left, -1);
  if (interval.high > axis.high) svg += Arrow(right, 1);
  absl::StrAppendFormat(&svg, R"(<circle cx="%.2f%%" cy="50%%" r="4.5"/></svg>)",
                        axis.Position(interval.estimate));
  return svg;
}

std::vector<double> BinShares(const Axis& axis, const std::vector<double>& values, int bins) {
  std::vector<double> shares(bins);
  for (const double value : values) {
    const double along = (axis.Position(value) - kMargin) / (100 - 2 * kMargin);
    shares[std::clamp(static_cast<int>(along * bins), 0, bins - 1)] +=
        1 / static_cast<double>(values.size());
  }
  return shares;
}

std::string Histogram(const Axis& axis, const std::vector<double>& shares, double tallest,
                      double typical, std::string_view description) {
  std::string svg = OpenChart("histogram", 68, description) + Grid(axis);
  const double width = (100 - 2 * kMargin) / static_cast<double>(shares.size());
  for (size_t bin = 0; bin < shares.size(); ++bin) {
    if (shares[bin] == 0) continue;
    const double height = std::max(85 * shares[bin] / tallest, 2.0);
    absl::StrAppendFormat(&svg, R"(<rect x="%.2f%%" y="%.1f%%" width="%.2f%%" height="%.1f%%"/>)",
                          kMargin + static_cast<double>(bin) * width, 100 - height, width * 0.88,
                          height);
  }
  if (!std::isnan(typical)) {
    absl::StrAppendFormat(&svg,
                          R"(<line class="typical" x1="%.2f%%" x2="%.2f%%" y1="6%%" y2="100%%"/>)",
                          axis.Position(typical), axis.Position(typical));
  }
  return svg + "</svg>";
}

}  // namespace gearbox::report
