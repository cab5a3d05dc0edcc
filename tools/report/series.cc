#include "tools/report/series.h"

#include <algorithm>
#include <map>

namespace gearbox::report {
namespace {

constexpr int64_t kRarity = 50;

int64_t Devices(const DayResult& day) { return day.arm.size + day.control.size; }

}  // namespace

std::vector<DayResult> ByDay(const Trial& trial, const std::vector<Member>& members) {
  std::map<int, std::pair<DayResult, Stratifier>> by_day;
  for (const Member& member : members) {
    for (const DayFigures& today : trial.devices[member.device].days) {
      if (today.model != member.figures->model) continue;
      auto& [result, stratifier] = by_day[today.day];
      Count& count = member.is_treated ? result.arm : result.control;
      ++count.size;
      count.hits += today.crashed;
      stratifier.Add(member.hardware, member.is_treated, today.log_median);
    }
  }
  std::vector<DayResult> days;
  for (auto& [day, sums] : by_day) {
    days.push_back({day, sums.first.arm, sums.first.control,
                    EstimateEffect(sums.second.Finish(), Scale::kLogarithmic)});
  }
  return days;
}

std::vector<DayResult> MainDays(const std::vector<DayResult>& days, int longest) {
  auto begin = days.begin(), end = begin;
  int64_t devices = 0, most = 0;
  for (auto first = days.begin(), last = first; last != days.end(); ++last) {
    devices += Devices(*last);
    while (last->day - first->day >= longest) devices -= Devices(*first++);
    if (devices < most) continue;
    most = devices;
    begin = first;
    end = last + 1;
  }
  int64_t busiest = 0;
  for (auto day = begin; day != end; ++day) busiest = std::max(busiest, Devices(*day));
  while (begin != end && kRarity * Devices(*begin) < busiest) ++begin;
  while (begin != end && kRarity * Devices(end[-1]) < busiest) --end;
  return {begin, end};
}

}  // namespace gearbox::report
