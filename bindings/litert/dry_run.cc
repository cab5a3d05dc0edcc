#include "bindings/litert/dry_run.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "base/status_macros.h"

namespace gearbox::litert {
namespace {

// Stands in for the host's delegation functions during one call of a delegate's Prepare.
class DelegateDryRun {
 public:
  // Without a region, the host is asked about nodes and partitions.
  DelegateDryRun(Host& host, std::shared_ptr<BackEnd> back_end, const LooseNodes& offered,
                 const Region* region)
      : host_(host),
        real_(*host.context()),
        back_end_(std::move(back_end)),
        offered_(offered),
        region_(region) {
    for (const auto& node : offered) available_.insert(node->index);
  }

  absl::StatusOr<BackEndKernels> Run() {
    absl::Status status = Choose();
    for (const auto& kernel : kernels_) {
      if (status.ok()) status = kernel->Prepare(host_);
    }
    if (region_ == nullptr && (!status.ok() || kernels_.empty())) UndoRewiring();
    if (!status.ok()) return status;
    return std::move(kernels_);
  }

  static inline thread_local DelegateDryRun* current = nullptr;

 private:
  absl::Status Choose() {
    TfLiteContext* context = host_.context();
    const CrashMarker::Scope scope = back_end_->marker->Enter(Stage::kSetUp);
    TfLiteDelegate* delegate = back_end_->delegate->ToApply(nullptr);
    current = this;
    Install(*context, StandIns());
    absl::Status status = host_.Call([&] {
      const TfLiteStatus result = delegate->Prepare(context, delegate);
      return has_failed_ ? kTfLiteError : result;
    });
    Install(*context, real_);
    current = nullptr;
    return status;
  }

  static void Install(TfLiteContext& context, const TfLiteContext& functions) {
    context.GetExecutionPlan = functions.GetExecutionPlan;
    context.GetNodeAndRegistration = functions.GetNodeAndRegistration;
    context.PreviewDelegatePartitioning = functions.PreviewDelegatePartitioning;
    context.ReplaceNodeSubsetsWithDelegateKernels = functions.ReplaceNodeSubsetsWithDelegateKernels;
  }

  static TfLiteContext StandIns() {
    TfLiteContext functions = {};
    functions.GetExecutionPlan = [](TfLiteContext*, TfLiteIntArray** plan) {
      *plan = current->Plan();
      return kTfLiteOk;
    };
    functions.GetNodeAndRegistration = [](TfLiteContext*, int index, TfLiteNode** node,
                                          TfLiteRegistration** registration) {
      return current->GetNode(index, node, registration);
    };
    functions.PreviewDelegatePartitioning = [](TfLiteContext*, const TfLiteIntArray* nodes,
                                               TfLiteDelegateParams** partitions, int* count) {
      return current->Preview(nodes, partitions, count);
    };
    functions.ReplaceNodeSubsetsWithDelegateKernels = [](TfLiteContext*, TfLiteRegistration kernel,
                                                         const TfLiteIntArray* nodes,
                                                         TfLiteDelegate* delegate) {
      const TfLiteStatus status = current->Replace(kernel, nodes, delegate);
      current->has_failed_ |= status != kTfLiteOk;  // Even if the delegate ignores it.
      return status;
    };
    return functions;
  }

  TfLiteIntArray* Lend(absl::Span<const int> items) {
    return lent_arrays_.emplace_back(MakeIntArray(items)).get();
  }

  TfLiteIntArray* Plan() {
    std::vector<int> plan;
    for (const auto& node : offered_) {
      if (available_.count(node->index) != 0) plan.push_back(node->index);
    }
    return Lend(plan);
  }

  TfLiteStatus GetNode(int index, TfLiteNode** node, TfLiteRegistration** registration) {
    if (region_ == nullptr) {
      return real_.GetNodeAndRegistration(host_.context(), index, node, registration);
    }
    // Copies, since a delegate may rewire them.
    if (copies_.empty()) {
      for (const auto& each : offered_) {
        copies_.try_emplace(each->index, each->index, each->node, each->registration);
      }
    }
    const auto found = copies_.find(index);
    if (found == copies_.end()) return kTfLiteError;
    *node = &found->second.node;
    *registration = &found->second.registration;
    return kTfLiteOk;
  }

  TfLiteStatus Preview(const TfLiteIntArray* nodes, TfLiteDelegateParams** partitions, int* count) {
    std::set<int> chosen;
    for (const int index : AsSpan(nodes)) {
      if (available_.count(index) != 0) chosen.insert(index);
    }
    std::vector<TfLiteDelegateParams>& preview = lent_previews_.emplace_back();
    if (region_ == nullptr) {
      TF_LITE_ENSURE_STATUS(real_.PreviewDelegatePartitioning(
          host_.context(), MakeIntArray(chosen).get(), partitions, count));
      // The host's last only until it is asked again.
      for (const TfLiteDelegateParams& partition : absl::MakeSpan(*partitions, *count)) {
        preview.push_back({nullptr, Lend(AsSpan(partition.nodes_to_replace)),
                           Lend(AsSpan(partition.input_tensors)),
                           Lend(AsSpan(partition.output_tensors))});
      }
    } else if (chosen.size() == offered_.size()) {
      preview.push_back({nullptr, Plan(), Lend(AsSpan(region_->inputs.get())),
                         Lend(AsSpan(region_->outputs.get()))});
    }
    *partitions = preview.data();
    *count = static_cast<int>(preview.size());
    return kTfLiteOk;
  }

  TfLiteStatus Replace(const TfLiteRegistration& registration, const TfLiteIntArray* nodes,
                       TfLiteDelegate* delegate) {
    TfLiteDelegateParams* partitions = nullptr;
    int count = 0;
    TF_LITE_ENSURE(host_.context(), delegate != nullptr);
    TF_LITE_ENSURE_STATUS(Preview(nodes, &partitions, &count));
    const auto group = static_cast<int>(kernels_.size());
    for (TfLiteDelegateParams& partition : absl::MakeSpan(partitions, count)) {
      partition.delegate = delegate;
      auto kernel = BackEndKernel::Create(host_.context(), back_end_, registration, partition);
      if (kernel == nullptr) return kTfLiteError;
      for (const int index : kernel->nodes()) available_.erase(index);
      kernel->group = group;
      kernels_.push_back(std::move(kernel));
    }
    return kTfLiteOk;
  }

  // LiteRT's helper for float16 weights points nodes past their DEQUANTIZE.
  void UndoRewiring() {
    for (const auto& pristine : offered_) {
      TfLiteNode* node = nullptr;
      TfLiteRegistration* registration = nullptr;
      if (GetNode(pristine->index, &node, &registration) != kTfLiteOk) continue;
      TfLiteIntArrayFree(std::exchange(node->inputs, TfLiteIntArrayCopy(pristine->node.inputs)));
    }
  }

  Host& host_;
  const TfLiteContext real_;  // For its functions alone.
  std::shared_ptr<BackEnd> back_end_;
  const LooseNodes& offered_;
  const Region* region_;
  std::set<int> available_;
  std::map<int, LooseNode> copies_;
  std::vector<IntArrayPtr> lent_arrays_;
  std::deque<std::vector<TfLiteDelegateParams>> lent_previews_;
  BackEndKernels kernels_;
  bool has_failed_ = false;
};

}  // namespace

absl::StatusOr<BackEndKernels> DryRun(Host& host, const std::shared_ptr<BackEnd>& back_end,
                                      const LooseNodes& offered) {
  return DelegateDryRun(host, back_end, offered, nullptr).Run();
}

absl::StatusOr<std::unique_ptr<BackEndKernel>> DryRun(Host& host,
                                                      const std::shared_ptr<BackEnd>& back_end,
                                                      const Region& region) {
  GEARBOX_ASSIGN_OR_RETURN(BackEndKernels kernels,
                           DelegateDryRun(host, back_end, region.nodes, &region).Run());
  return kernels.empty() ? nullptr : std::move(kernels.front());
}

bool IsInDryRun() { return DelegateDryRun::current != nullptr; }

}  // namespace gearbox::litert
