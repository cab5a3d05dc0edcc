#include "bindings/litert/assignment.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "acceleration/fallback/rules.h"
#include "base/status_macros.h"
#include "bindings/litert/dry_run.h"
#include "bindings/litert/host_graph.h"
#include "bindings/litert/node_set.h"
#include "bindings/litert/partition.h"
#include "runtime/c/builtin_ops.h"

namespace gearbox::litert {
namespace {

// Gives out the nodes of one subgraph.
class Assignment final : private ReferenceSource {
 public:
  Assignment(Host& host, TfLiteDelegate* delegate, std::shared_ptr<Session> session)
      : host_(host), delegate_(delegate), session_(std::move(session)) {}

  absl::Status Run();

 private:
  absl::StatusOr<ReferenceModel> ReferenceFor(const EntryShapes& /*graph*/) override {
    return checkable_->Write(host_);
  }

  // Leaves the candidate's kernels in `kernels_`. After a failure the graph is intact.
  std::optional<Failure> Offer(const Candidate& candidate, ValidationWait wait);
  absl::Status Give(const Candidate& candidate, bool is_final);
  absl::Status HandOverKernels();
  absl::Status HandOver(std::vector<int> nodes);
  Partition* NewPartition(const TfLiteDelegateParams& params);

  template <absl::Status (Partition::*kStep)(Host&)>
  static TfLiteStatus CallPartition(TfLiteContext* context, TfLiteNode* node) {
    Host host(context);
    return host.Answer((static_cast<Partition*>(node->user_data)->*kStep)(host));
  }

  // For the `init` of the nodes being made, which has no argument that could lead to it.
  static inline thread_local Assignment* handing_over = nullptr;

  Host& host_;
  TfLiteDelegate* delegate_;
  std::shared_ptr<Session> session_;
  const int subgraph_index_ = SubgraphIndex(host_);
  size_t model_size_ = 0;  // In nodes, if this subgraph is all of the model.
  LooseNodes remaining_;
  std::optional<NodeSet> checkable_;  // The nodes that validation tries candidates on.
  size_t position_ = 0;
  bool is_at_leftovers_ = false;
  BackEndKernels kernels_;
  std::map<int, std::shared_ptr<LooseNode>> taken_;
};

absl::Status Assignment::Run() {
  const Decision& decision = session_->launch().decision();
  const bool is_whole_model = CountSubgraphs(host_) == 1;
  GEARBOX_ASSIGN_OR_RETURN(const std::vector<int> plan, ReadPlan(host_));
  if (is_whole_model) model_size_ = plan.size();
  if (!decision.candidates.empty() && !decision.candidates.front().is_cpu()) {
    session_->StockTensors(host_);
    GEARBOX_ASSIGN_OR_RETURN(remaining_, PrepareGraph(host_));
  }
  ValidationWait wait = session_->DefaultWait();
  std::vector<Failure> failures;
  bool was_declined = false;
  for (; position_ < decision.candidates.size(); ++position_) {
    const Candidate& candidate = decision.candidates[position_];
    wait.is_last_resort = position_ + 1 == decision.candidates.size();
    const std::optional<Failure> failure = Offer(candidate, wait);
    session_->validator().ReleaseReference();
    // Whether the CPU is all that is left is known only after the last subgraph.
    if (!failure) return Give(candidate, /*is_final=*/subgraph_index_ == 0 && !was_declined);
    if (failure->outcome == Outcome::kNoNodes && !is_whole_model) {
      was_declined = true;  // It may yet take nodes of another subgraph.
      continue;
    }
    session_->OnFailed(*failure);
    session_->launch().log().Bar(*failure);
    failures.push_back(*failure);
    if (!MayPassOver(decision, candidate, failure->outcome)) break;
  }
  return was_declined ? absl::OkStatus() : session_->launch().ErrorFor(failures);
}

std::optional<Failure> Assignment::Offer(const Candidate& candidate, ValidationWait wait) {
  if (candidate.is_cpu()) return std::nullopt;
  LaunchContext& launch = session_->launch();
  if (std::optional<Failure> barred = launch.log().WhyBarred(candidate)) return barred;
  if (launch.ProtectionOf(candidate).validates && !remaining_.empty()) {
    if (!checkable_) {
      checkable_.emplace(host_, subgraph_index_, NodeSet::WithReference(host_, remaining_),
                         nullptr);
    }
    if (auto failure = CheckVerdict(session_->validator(), candidate, *this,
                                    checkable_->PresentShapes(host_), wait)) {
      return failure;
    }
  }
  const absl::StatusOr<std::shared_ptr<BackEnd>> back_end = session_->BackEndFor(candidate);
  if (!back_end.ok()) return SetUpFailure(candidate, back_end.status());
  absl::StatusOr<BackEndKernels> kernels = DryRun(host_, *back_end, remaining_);
  if (!kernels.ok()) {
    session_->Disable(candidate, kernels.status());
    return SetUpFailure(candidate, kernels.status());
  }
  kernels_ = *std::move(kernels);
  if (!kernels_.empty() || !launch.decision().pass_over_idle) return std::nullopt;
  return Failure{candidate.name, Outcome::kNoNodes, Invalid(kTookNoNode)};
}

absl::Status Assignment::Give(const Candidate& candidate, bool is_final) {
  size_t taken = 0;
  for (const auto& kernel : kernels_) taken += kernel->nodes().size();
  if (taken > 0) {
    session_->NoteTaken(candidate);
    session_->OnSelected(candidate,
                         absl::StrCat("it took ", taken, taken == 1 ? " node" : " nodes"));
  } else if (is_final) {
    session_->OnSelected(candidate, "");
  }
  GEARBOX_RETURN_IF_ERROR(HandOverKernels());
  const auto back_end = remaining_.empty() ? nullptr : session_->BackEndForLeftovers(candidate);
  if (back_end == nullptr) return absl::OkStatus();
  absl::StatusOr<BackEndKernels> kernels = DryRun(host_, back_end, remaining_);
  if (!kernels.ok()) {
    session_->LeaveOutLeftovers(candidate, kernels.status());
    return absl::OkStatus();
  }
  kernels_ = *std::move(kernels);
  is_at_leftovers_ = true;
  return HandOverKernels();
}

absl::Status Assignment::HandOverKernels() {
  // Each group by itself, or the host would merge nodes that the back end keeps apart.
  std::map<int, std::vector<int>> groups;
  for (const auto& kernel : kernels_) {
    std::vector<int>& nodes = groups[kernel->group];
    nodes.insert(nodes.end(), kernel->nodes().begin(), kernel->nodes().end());
  }
  for (auto& [group, nodes] : groups) GEARBOX_RETURN_IF_ERROR(HandOver(std::move(nodes)));
  kernels_.clear();
  return absl::OkStatus();
}

absl::Status Assignment::HandOver(std::vector<int> nodes) {
  std::sort(nodes.begin(), nodes.end());
  LooseNodes left;
  for (auto& node : remaining_) {
    const bool is_taken = std::binary_search(nodes.begin(), nodes.end(), node->index);
    (is_taken ? taken_[node->index] : left.emplace_back()) = node;
  }
  remaining_ = std::move(left);

  TfLiteRegistration kernel = {
      [](TfLiteContext*, const char* params, size_t) -> void* {
        return handing_over->NewPartition(*reinterpret_cast<const TfLiteDelegateParams*>(params));
      },
      [](TfLiteContext*, void* partition) { delete static_cast<Partition*>(partition); },
      CallPartition<&Partition::Prepare>, CallPartition<&Partition::Invoke>};
  kernel.builtin_code = kTfLiteBuiltinDelegate;
  kernel.custom_name = "Gearbox";
  kernel.version = 1;
  TfLiteContext* context = host_.context();
  handing_over = this;
  absl::Status status = host_.Call([&] {
    return context->ReplaceNodeSubsetsWithDelegateKernels(context, kernel,
                                                          MakeIntArray(nodes).get(), delegate_);
  });
  handing_over = nullptr;
  return status;
}

// The host's partitions are those of the dry run, unless the back end replaced nodes more than
// once. A partition without a kernel finds one when it is prepared.
Partition* Assignment::NewPartition(const TfLiteDelegateParams& params) {
  const absl::Span<const int> nodes = AsSpan(params.nodes_to_replace);
  Region region = {{},
                   MakeIntArray(AsSpan(params.input_tensors)),
                   MakeIntArray(AsSpan(params.output_tensors)),
                   nodes.size() == model_size_,
                   subgraph_index_};
  for (const int index : nodes) region.nodes.push_back(taken_[index]);
  const auto prepared = std::find_if(kernels_.begin(), kernels_.end(), [&](const auto& kernel) {
    return kernel != nullptr && kernel->nodes() == nodes;
  });
  return new Partition(
      host_, session_, std::move(region),
      {position_, is_at_leftovers_, prepared == kernels_.end() ? nullptr : std::move(*prepared)});
}

}  // namespace

absl::Status AssignNodes(Host& host, TfLiteDelegate* delegate, std::shared_ptr<Session> session) {
  return Assignment(host, delegate, std::move(session)).Run();
}

}  // namespace gearbox::litert
