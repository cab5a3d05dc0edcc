#include "acceleration/execution/candidate_delegate.h"

#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/c/views/int_array.h"
#include "runtime/c/views/op_name.h"

namespace gearbox {

// Stands between a delegate and its host during one call of Prepare. The ABI's callbacks carry no
// closure, so they find it through the thread.
struct CandidateDelegate::Filtering {
  static TfLiteStatus Prepare(TfLiteContext* context, TfLiteDelegate* filter) {
    const auto& self = *static_cast<const CandidateDelegate*>(filter->data_);
    Filtering filtering = {self, context->GetExecutionPlan,
                           context->ReplaceNodeSubsetsWithDelegateKernels};
    Filtering* const outer = std::exchange(current, &filtering);
    context->GetExecutionPlan = GetPlan;
    context->ReplaceNodeSubsetsWithDelegateKernels = Replace;
    const TfLiteStatus status = self.own()->Prepare(context, self.own());
    context->GetExecutionPlan = filtering.host_get_plan;
    context->ReplaceNodeSubsetsWithDelegateKernels = filtering.host_replace;
    current = outer;
    return status;
  }

  static TfLiteStatus GetPlan(TfLiteContext* context, TfLiteIntArray** plan) {
    TF_LITE_ENSURE_STATUS(current->host_get_plan(context, plan));
    *plan = current->plans.emplace_back(current->Allowed(context, *plan)).get();
    return kTfLiteOk;
  }

  // For a delegate that names nodes without asking for the plan.
  static TfLiteStatus Replace(TfLiteContext* context, TfLiteRegistration kernel,
                              const TfLiteIntArray* nodes, TfLiteDelegate* delegate) {
    return current->host_replace(context, kernel, current->Allowed(context, nodes).get(), delegate);
  }

  IntArrayPtr Allowed(TfLiteContext* context, const TfLiteIntArray* nodes) const {
    std::vector<int> allowed;
    for (const int node : AsSpan(nodes)) {
      if (!owner.IsExcluded(context, node)) {
        allowed.push_back(node);
      } else if (owner.observer_ != nullptr) {
        owner.observer_->OnNodeRefused(context, node, "the policy keeps it off this back end");
      }
    }
    return MakeIntArray(allowed);
  }

  static inline thread_local Filtering* current = nullptr;

  const CandidateDelegate& owner;
  decltype(TfLiteContext::GetExecutionPlan) host_get_plan;
  decltype(TfLiteContext::ReplaceNodeSubsetsWithDelegateKernels) host_replace;
  std::vector<IntArrayPtr> plans;
};

absl::StatusOr<std::unique_ptr<CandidateDelegate>> CandidateDelegate::Create(
    const Candidate& candidate, const PluginRegistry& registry, PluginContext context) {
  GEARBOX_ASSIGN_OR_RETURN(const std::string name, candidate.plugin);
  if (name.empty()) return nullptr;
  for (const auto& [key, value] : candidate.options) context.options[key] = value;
  if (!candidate.cache_directory.empty()) context.cache_directory = candidate.cache_directory;
  std::unique_ptr<CandidateDelegate> self(new CandidateDelegate);
  self->excluded_ops_ = candidate.excluded_ops;
  self->excluded_nodes_ = candidate.excluded_nodes;
  self->observer_ = context.observer;
  self->traits_ = registry.TraitsOf(name).value_or(PluginTraits());
  GEARBOX_ASSIGN_OR_RETURN(self->plugin_,
                           registry.Create(name, candidate.settings.tflite_settings(), context));
  GEARBOX_ASSIGN_OR_RETURN(self->delegate_, CreateDelegate(*self->plugin_));
  return self;
}

TfLiteDelegate* CandidateDelegate::ToApply(const TfLiteContext* subgraph) {
  if ((excluded_ops_.empty() && excluded_nodes_.empty()) || own()->Prepare == nullptr) return own();
  subgraph_ = subgraph;
  filter_.data_ = this;
  filter_.Prepare = Filtering::Prepare;
  filter_.flags = own()->flags;
  return &filter_;
}

bool CandidateDelegate::IsExcluded(TfLiteContext* context, int node_index) const {
  if (context == subgraph_ && excluded_nodes_.count(node_index) != 0) return true;
  TfLiteNode* node = nullptr;
  TfLiteRegistration* registration = nullptr;
  if (context->GetNodeAndRegistration(context, node_index, &node, &registration) != kTfLiteOk) {
    return false;
  }
  // A delegate that took a loop would run all the ops of its body.
  if (registration->builtin_code == kTfLiteBuiltinWhile) return !excluded_ops_.empty();
  return excluded_ops_.count(OpName(*registration)) != 0;
}

}  // namespace gearbox
