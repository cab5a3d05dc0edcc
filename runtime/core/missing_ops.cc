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
  if (absl::StartsWith(OpName(registration), "Flex")) {
    return "a TensorFlow op, which needs the Flex delegate";
  }
  return "a custom op; register it with MutableOpResolver::AddCustom";
}

}  // namespace

bool HasKernel(Node& node, TfLiteContext* context) {
  return !IsUnresolved(node.second) &&
         !absl::IsUnimplemented(kernels::CheckSupport(node.second, context, &node.first));
}

void MissingOps::AddFrom(Graph& graph, TfLiteContext* context) {
  for (const int index : graph.plan) {
    Node& node = graph.nodes[index];
    if (HasKernel(node, context)) continue;
    ++node_counts_[absl::StrCat(OpName(node.second), ": ", Reason(node, context))];
  }
}

absl::Status MissingOps::ToStatus() const {
  if (node_counts_.empty()) return absl::OkStatus();
  std::string message = "the model cannot run, because no kernel or delegate takes these ops:";
  for (const auto& [line, count] : node_counts_) {
    absl::StrAppend(&message, "\n  ", line, count == 1 ? "" : absl::StrCat(" (", count, " nodes)"));
  }
  return {kMissingOps, message};
}

}  // namespace gearbox::core
