#include "tools/record_report.h"

#include "absl/strings/str_cat.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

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

std::string DescribeRecord(const DecisionRecord& record, const std::string& signature) {
  std::string text;
  if (record.is_update) {
    absl::StrAppend(&text, "Settings: a stored update",
                    record.revision > 0 ? absl::StrCat(", revision ", record.revision) : "", "\n");
  }
  for (const ArmAssignment& arm : record.experiments) {
    absl::StrAppend(&text, "Experiment ", Printable(arm.key), ": arm ", Printable(arm.arm),
                    arm.left_because.empty() ? "" : ", left because ", Printable(arm.left_because),
                    "\n");
  }
  if (!record.model_variant.empty()) {
    absl::StrAppend(&text, "The model's variant: ", Printable(record.model_variant), "\n");
  }
  for (const auto& [candidate, reason] : record.excluded) {
    absl::StrAppend(&text, "Ruled out ", Printable(candidate), ": ", Printable(reason), "\n");
  }
  for (const Attempt& attempt : record.attempts) {
    if (attempt.outcome == Outcome::kOk) continue;
    absl::StrAppend(&text, "Fell back from ", Printable(attempt.candidate), " (",
                    OutcomeName(attempt.outcome), "): ", Printable(attempt.reason), "\n");
  }
  absl::StrAppend(&text, "Ran on ", Printable(record.candidate),
                  record.is_isolated ? " in a child process: " : ": ",
                  DescribePlacement(record, signature.empty() ? "" : " of the primary subgraph"),
                  "\n");
  if (signature.empty() || record.delegate == "cpu") return text;
  return absl::StrCat(text, "Signature '", Printable(signature),
                      "': ", record.entry_delegated_nodes, " of ",
                      Counted(record.entry_nodes, "node"), " delegated\n");
}

}  // namespace gearbox::tools
