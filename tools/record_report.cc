#include "tools/record_report.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

template <typename Item, typename Fill>
Json Objects(const std::vector<Item>& items, Fill fill) {
  Json list = Json::Array();
  for (const Item& item : items) {
    Json entry = Json::Object();
    fill(item, entry);
    list.Append(std::move(entry));
  }
  return list;
}

double InMicroseconds(std::chrono::nanoseconds time) {
  return static_cast<double>(time.count()) / 1e3;
}

void AddDecision(const DecisionRecord& record, Json& report) {
  report.Set("experiments", Objects(record.experiments, [](const ArmAssignment& arm, Json& entry) {
               entry.Set("key", arm.key);
               entry.Set("arm", arm.arm);
               if (arm.forced) entry.Set("forced", true);
               if (!arm.left_because.empty()) entry.Set("left_because", arm.left_because);
             }));
  report.Set("excluded", Objects(record.excluded, [](const Exclusion& exclusion, Json& entry) {
               entry.Set("candidate", exclusion.candidate);
               entry.Set("reason", exclusion.reason);
             }));
  report.Set("matched_rules", Json::ArrayOf(record.matched_rules));
}

void AddEvidence(const DecisionRecord& record, Json& report) {
  report.Set("verdicts", Objects(record.verdicts, [](const Verdict& verdict, Json& entry) {
               entry.Set("candidate", verdict.candidate);
               entry.Set("outcome", OutcomeName(verdict.outcome));
               entry.Set("reason", verdict.reason);
               entry.Set("isolated", verdict.isolated);
               entry.Set("remembered", verdict.remembered);
             }));
  report.Set("measurements", Objects(record.measurements, [](const Measurement& time, Json& entry) {
               entry.Set("candidate", time.candidate);
               entry.Set("set_up_us", InMicroseconds(time.set_up));
               entry.Set("median_us", InMicroseconds(time.median));
               entry.Set("noise_us", InMicroseconds(time.noise));
               entry.Set("remembered", time.remembered);
             }));
  report.Set("caches", Objects(record.caches, [](const CacheUse& use, Json& entry) {
               entry.Set("cache", use.cache);
               entry.Set("hits", use.hits);
               entry.Set("misses", use.misses);
             }));
  report.Set("warnings", Json::ArrayOf(record.warnings));
}

std::string DescribePlacement(const DecisionRecord& record, const std::string& nodes_of) {
  const std::string nodes = Counted(record.total_nodes, "node") + nodes_of;
  if (record.delegate == "cpu") return nodes + ", no delegate";
  std::string text =
      absl::StrCat(record.delegated_nodes, " of ", nodes, " in ",
                   Counted(static_cast<int64_t>(record.partitions.size()), "partition"));
  if (record.default_delegate_nodes > 0) {
    absl::StrAppend(&text, ", ", record.default_delegate_nodes, " on XNNPACK");
  }
  if (record.delegated_nodes + record.default_delegate_nodes < record.total_nodes) {
    absl::StrAppend(&text, ", the rest on CPU kernels");
  }
  return text;
}

}  // namespace

Json ReportRecord(const DecisionRecord& record) {
  Json report = Json::Object();
  report.Set("candidate", record.candidate);
  report.Set("delegate", record.delegate);
  report.Set("delegated_nodes", record.delegated_nodes);
  report.Set("default_delegate_nodes", record.default_delegate_nodes);
  report.Set("total_nodes", record.total_nodes);
  report.Set("partitions", static_cast<int>(record.partitions.size()));
  report.Set("attempts", Objects(record.attempts, [](const Attempt& attempt, Json& entry) {
               entry.Set("candidate", attempt.candidate);
               entry.Set("outcome", OutcomeName(attempt.outcome));
               entry.Set("reason", attempt.reason);
             }));
  AddDecision(record, report);
  AddEvidence(record, report);
  return report;
}

std::string DescribeRecord(const DecisionRecord& record, const std::string& nodes_of) {
  std::string text;
  for (const ArmAssignment& arm : record.experiments) {
    absl::StrAppend(&text, "Experiment ", Printable(arm.key), ": arm ", Printable(arm.arm),
                    arm.left_because.empty() ? "" : ", left because ", Printable(arm.left_because),
                    "\n");
  }
  for (const auto& [candidate, reason] : record.excluded) {
    absl::StrAppend(&text, "Ruled out ", Printable(candidate), ": ", Printable(reason), "\n");
  }
  for (const Attempt& attempt : record.attempts) {
    if (attempt.outcome == Outcome::kOk) continue;
    absl::StrAppend(&text, "Fell back from ", Printable(attempt.candidate), " (",
                    OutcomeName(attempt.outcome), "): ", Printable(attempt.reason), "\n");
  }
  return absl::StrCat(text, "Ran on ", Printable(record.candidate), ": ",
                      DescribePlacement(record, nodes_of), "\n");
}

}  // namespace gearbox::tools
