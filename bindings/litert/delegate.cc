#include "bindings/litert/delegate.h"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "base/status_macros.h"
#include "bindings/litert/host_graph.h"
#include "bindings/litert/partition.h"
#include "bindings/litert/rehearsal.h"
#include "runtime/c/builtin_ops.h"

namespace gearbox::litert {
namespace {

// Gives out the nodes of one subgraph, during one call of the delegate's Prepare.
class Assignment {
 public:
  Assignment(Host& host, TfLiteDelegate* delegate, std::shared_ptr<Session> session)
      : host_(host), delegate_(delegate), session_(std::move(session)) {}

  absl::Status Run(bool is_primary);

 private:
  // The number of nodes that the step took. After a failure that is none, and the graph is intact.
  absl::StatusOr<size_t> OfferTo(size_t position);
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
  size_t model_size_ = 0;  // In nodes, if this subgraph is all of the model.
  LooseNodes remaining_;
  size_t position_ = 0;
  BackEndKernels kernels_;
  std::map<int, std::shared_ptr<LooseNode>> taken_;
};

absl::Status Assignment::Run(bool is_primary) {
  const std::vector<Session::Step>& steps = session_->steps();
  const bool is_whole_model = HasOneSubgraph(host_);
  GEARBOX_ASSIGN_OR_RETURN(const std::vector<int> plan, ReadPlan(host_));
  if (is_whole_model) model_size_ = plan.size();
  if (!steps.empty() && !steps.front().candidate->is_cpu()) {
    session_->StockTensors(host_);
    GEARBOX_ASSIGN_OR_RETURN(remaining_, PrepareGraph(host_));
  }
  bool was_declined = false;
  for (size_t position = 0; position < steps.size(); ++position) {
    const Session::Step& step = steps[position];
    if (step.is_for_leftovers) continue;
    size_t taken = 0;
    if (!step.candidate->is_cpu()) {
      GEARBOX_ASSIGN_OR_RETURN(taken, OfferTo(position));
      if (step.has_failed) continue;
      if (taken > 0) session_->NoteTaken(position);
      if (taken == 0 && session_->supervisor().decision().pass_over_idle) {
        // It may yet take nodes of another subgraph.
        was_declined = !is_whole_model;
        if (is_whole_model) {
          session_->Fail(position, Outcome::kNoNodes, Invalid("it took no node of the graph"));
        }
        continue;
      }
    }
    // Whether the CPU is all that is left is known only after the last subgraph.
    if ((is_primary && !was_declined) || taken > 0) {
      session_->Select(
          position,
          taken == 0 ? "" : absl::StrCat("it took ", taken, taken == 1 ? " node" : " nodes"));
    }
    return step.candidate->for_leftovers == nullptr ? absl::OkStatus()
                                                    : OfferTo(position + 1).status();
  }
  return was_declined ? absl::OkStatus() : session_->GiveUp();
}

absl::StatusOr<size_t> Assignment::OfferTo(size_t position) {
  position_ = position;
  if (session_->steps()[position].is_for_leftovers && remaining_.empty()) return 0;
  if (const std::shared_ptr<BackEnd> back_end = session_->BackEndAt(position)) {
    absl::StatusOr<BackEndKernels> kernels = Rehearse(host_, back_end, remaining_);
    if (kernels.ok())
      kernels_ = *std::move(kernels);
    else
      session_->Fail(position, Outcome::kCompilationError, kernels.status());
  }
  GEARBOX_RETURN_IF_ERROR(session_->dead_end());
  const size_t before = remaining_.size();
  // Each group by itself, or the host would merge nodes that the back end keeps apart.
  std::map<int, std::vector<int>> groups;
  for (const auto& kernel : kernels_) {
    std::vector<int>& nodes = groups[kernel->group];
    nodes.insert(nodes.end(), kernel->nodes().begin(), kernel->nodes().end());
  }
  for (auto& [group, nodes] : groups) GEARBOX_RETURN_IF_ERROR(HandOver(std::move(nodes)));
  kernels_.clear();
  return before - remaining_.size();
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

// The host's partitions are those of the rehearsal, unless the back end replaced nodes more than
// once. A partition without a kernel finds one when it is prepared.
Partition* Assignment::NewPartition(const TfLiteDelegateParams& params) {
  const absl::Span<const int> nodes = AsSpan(params.nodes_to_replace);
  Region region = {{},
                   MakeIntArray(AsSpan(params.input_tensors)),
                   MakeIntArray(AsSpan(params.output_tensors)),
                   nodes.size() == model_size_};
  for (const int index : nodes) region.nodes.push_back(taken_[index]);
  const auto rehearsed = std::find_if(kernels_.begin(), kernels_.end(), [&](const auto& kernel) {
    return kernel != nullptr && kernel->nodes() == nodes;
  });
  return new Partition(host_, session_, std::move(region), position_,
                       rehearsed == kernels_.end() ? nullptr : std::move(*rehearsed));
}

class Delegate {
 public:
  Delegate(Settings settings, ServiceOptions options)
      : settings_(std::move(settings)), options_(std::move(options)) {
    abi.data_ = this;
    abi.Prepare = [](TfLiteContext* context, TfLiteDelegate* delegate) {
      Host host(context);
      return host.Answer(static_cast<Delegate*>(delegate->data_)->Apply(host));
    };
    // A static delegate would be refused by any graph with a dynamic tensor. Partitions propagate
    // shapes themselves, since LiteRT stops doing so at the first such tensor.
    abi.flags = kTfLiteDelegateFlagsAllowDynamicTensors;
  }

  TfLiteDelegate abi = {};

 private:
  absl::Status Apply(Host& host) {
    if (IsRehearsing()) return Invalid("the plug-in cannot be one of its own candidates");
    const TfLiteContext* primary = PrimaryContext(host);
    const bool is_primary = primary == host.context();
    // The host begins each application with the primary subgraph.
    std::shared_ptr<Session> session = is_primary ? nullptr : Find(primary);
    if (session == nullptr) {
      GEARBOX_ASSIGN_OR_RETURN(session, Session::Start(host, settings_, options_));
      if (!HasOneSubgraph(host)) Keep(primary, session);
    }
    GEARBOX_RETURN_IF_ERROR(Assignment(host, &abi, session).Run(is_primary));
    const bool ends_several = !is_primary && IsLastSubgraph(host);
    return ends_several && session->supervisor().decision().pass_over_idle ? session->PassOverIdle()
                                                                           : absl::OkStatus();
  }

  std::shared_ptr<Session> Find(const TfLiteContext* primary) {
    const std::lock_guard lock(mutex_);
    return latest_primary_ == primary ? latest_ : nullptr;
  }

  void Keep(const TfLiteContext* primary, std::shared_ptr<Session> session) {
    const std::lock_guard lock(mutex_);
    latest_primary_ = primary;
    latest_.swap(session);
  }

  const Settings settings_;
  const ServiceOptions options_;
  // Partitions own their sessions. This only carries one from subgraph to subgraph; if another
  // thread comes between, the rest of the subgraphs get a session of their own.
  std::mutex mutex_;
  const TfLiteContext* latest_primary_ = nullptr;
  std::shared_ptr<Session> latest_;
};

}  // namespace

TfLiteDelegate* NewDelegate(Settings settings, ServiceOptions options) {
  return &(new Delegate(std::move(settings), std::move(options)))->abi;
}

void DeleteDelegate(TfLiteDelegate* delegate) {
  if (delegate != nullptr) delete static_cast<Delegate*>(delegate->data_);
}

}  // namespace gearbox::litert
