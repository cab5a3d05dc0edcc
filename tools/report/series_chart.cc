#include "tools/report/series_chart.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/report/charts.h"
#include "tools/report/wording.h"

namespace gearbox::report {
namespace {

using absl::StrAppendFormat;

constexpr int kMostDateLabels = 4;

// Positions are in per cent of the width.
class Calendar {
 public:
  explicit Calendar(const std::vector<DayResult>& days)
      : first_(days.front().day), count_(days.back().day - first_ + 1) {}

  double width() const { return 100.0 / count_; }
  double Middle(int day) const { return (day - first_ + 0.5) * width(); }

  std::string Labels() const {
    std::string svg = R"(<svg class="axis" height="20" aria-hidden="true">)";
    const int step = (count_ + kMostDateLabels - 1) / kMostDateLabels;
    for (int day = first_ + step / 2; day < first_ + count_; day += step) {
      StrAppendFormat(&svg, R"(<text x="%.2f%%" y="15">%s</text>)", Middle(day),
                      FormatShortDay(day));
    }
    return svg + "</svg>";
  }

 private:
  int first_;
  int count_;
};

// A line across, at `height` per cent from the top, with its label to the left.
std::string Level(const char* kind, double height, std::string_view label) {
  return absl::StrFormat(
      R"(<line class="%s" x2="100%%" y1="%.2f%%" y2="%.2f%%"/><text x="-6" y="%.2f%%" dy="4">%s</text>)",
      kind, height, height, height, label);
}

std::string Framed(const std::string& svg, const Calendar& calendar) {
  return absl::StrCat("<div class=\"series\">", svg, "</svg>", calendar.Labels(), "</div>\n");
}

}  // namespace

std::string RatiosByDay(const std::vector<DayResult>& days, double overall) {
  const Calendar calendar(days);
  // One quiet day's interval would flatten the rest, so the estimates set the axis.
  constexpr double kRoom = 1.1;
  std::vector<Interval> estimates = {{overall, overall, overall}};
  for (const DayResult& day : days) {
    const double ratio = std::exp(day.median.difference());
    estimates.push_back({ratio, ratio / kRoom, ratio * kRoom});
  }
  const Axis axis = RatioAxis(estimates);
  const auto height = [&](double ratio) { return 100 - axis.Position(ratio); };
  std::string svg = OpenChart("plot", 190, "The ratio of median latencies on each day");
  for (const Axis::Tick& tick : axis.ticks) {
    svg +=
        Level(tick.value == axis.reference ? "reference" : "grid", height(tick.value), tick.label);
  }
  if (!std::isnan(overall)) svg += Level("typical", height(overall), "");
  const char* radius = days.back().day - days.front().day < 32 ? "3.5" : "1.5";
  for (const DayResult& day : days) {
    const Interval ratio = Ratio(day.median, kAlpha);
    if (std::isnan(ratio.estimate)) continue;
    const double x = calendar.Middle(day.day);
    StrAppendFormat(&svg, R"(<g class="%s"><title>%s: %s, %s</title>)", IntervalClass(axis, ratio),
                    FormatDay(day.day), FormatRatio(ratio.estimate), FormatRatioRange(ratio));
    StrAppendFormat(&svg,
                    R"(<line class="range" x1="%.2f%%" x2="%.2f%%" y1="%.2f%%" y2="%.2f%%"/>)", x,
                    x, height(ratio.low), height(ratio.high));
    StrAppendFormat(&svg, R"(<circle cx="%.2f%%" cy="%.2f%%" r="%s"/></g>)", x,
                    height(ratio.estimate), radius);
  }
  return Framed(svg, calendar);
}

std::string CountsByDay(const std::vector<DayResult>& days, int64_t Count::* part,
                        std::string_view what) {
  constexpr double kTallest = 88;
  const Calendar calendar(days);
  int64_t most = 0;
  for (const DayResult& day : days) most = std::max({most, day.arm.*part, day.control.*part});
  if (most == 0) return "<p class=\"quiet\">None.</p>";
  std::string svg = OpenChart("plot", 64, absl::StrCat("Devices on each day: ", what));
  absl::StrAppend(&svg, Level("grid", 100 - kTallest, FormatCount(most)), Level("grid", 100, "0"));
  const double width = std::min(0.4 * calendar.width(), 3.0);
  for (const DayResult& day : days) {
    StrAppendFormat(&svg, "<g><title>%s: %s → %s %s</title>", FormatDay(day.day),
                    FormatCount(day.control.*part), FormatCount(day.arm.*part), what);
    for (const bool is_control : {true, false}) {
      const int64_t count = (is_control ? day.control : day.arm).*part;
      if (count == 0) continue;
      const double height =
          std::max(kTallest * static_cast<double>(count) / static_cast<double>(most), 2.0);
      StrAppendFormat(
          &svg, R"(<rect class="%s" x="%.2f%%" y="%.1f%%" width="%.2f%%" height="%.1f%%"/>)",
          is_control ? "control" : "arm", calendar.Middle(day.day) - (is_control ? width : 0),
          100 - height, width, height);
    }
    svg += "</g>";
  }
  return Framed(svg, calendar);
}

}  // namespace gearbox::report
