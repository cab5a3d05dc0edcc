#include "runtime/core/missing_ops.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/c/views/op_name.h"
#include "runtime/core/status_codes.h"
#include "runtime/core/unresolved_op.h"
#include "runtime/kernels/framework/registration.h"

namespace gearbox::core {
namespace {

std::string Reason(Node& node, TfLiteContext* context) {
  const TfLiteRegistration& registration = node.second;
  if (!IsUnresolved(registration)) {
    return std::string(kernels::CheckSupport(registration, context, &node.first).message());
  }
  if (registration.builtin_code != kTfLiteBuiltinCustom) {
    return absl::StrCat("no kernel for version ", registration.version);
  }
  if (IsUnresolvedFlexOp(node)) {
    return "a TensorFlow op, which needs the Flex delegate";
  }
  return "a custom op; register it with MutableOpResolver::AddCustom";
}

}  // namespace

bool HasKernel(Node& node, TfLiteContext* context) {
  return !IsUnresolved(node.second) &&
         !absl::IsUnimplemented(kernels::CheckSupport(node.second, context, &node.first));
}

bool IsUnresolvedFlexOp(const Node& node) {
  const char* name = node.second.custom_name;
  return IsUnresolved(node.second) && name != nullptr && absl::StartsWith(name, "Flex");
}

void MissingOps::AddFrom(Graph& graph, TfLiteContext* context) {
  for (const int index : graph.plan) {
    Node& node = graph.nodes[index];
    if (HasKernel(node, context)) continue;
    has_flex_op_ = has_flex_op_ || IsUnresolvedFlexOp(node);
    ++node_counts_[absl::StrCat(OpName(node.second), ": ", Reason(node, context))];
  }
}

absl::Status MissingOps::ToStatus(const std::string& why_no_flex) const {
  if (node_counts_.empty()) return absl::OkStatus();
  std::string message = "the model cannot run, because no kernel or delegate takes these ops:";
  for (const auto& [line, count] : node_counts_) {
    absl::StrAppend(&message, "\n  ", line, count == 1 ? "" : absl::StrCat(" (", count, " nodes)"));
  }
  if (has_flex_op_ && !why_no_flex.empty()) absl::StrAppend(&message, "\n", why_no_flex);
  return {kMissingOps, message};
}

}  // namespace gearbox::core
