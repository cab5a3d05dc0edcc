#include "bindings/litert/delegate.h"

#include <memory>
#include <mutex>
#include <utility>

#include "base/status_macros.h"
#include "bindings/litert/assignment.h"
#include "bindings/litert/dry_run.h"
#include "bindings/litert/host_graph.h"

namespace gearbox::litert {
namespace {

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
    if (IsInDryRun()) return Invalid("the plug-in cannot be one of its own candidates");
    const TfLiteContext* primary = PrimaryContext(host);
    const bool is_primary = primary == host.context();
    // The host begins each application with the primary subgraph.
    std::shared_ptr<Session> session = is_primary ? nullptr : Find(primary);
    if (session == nullptr) {
      GEARBOX_ASSIGN_OR_RETURN(session, Session::Start(host, settings_, options_));
      if (CountSubgraphs(host) > 1) Keep(primary, session);
    }
    GEARBOX_RETURN_IF_ERROR(AssignNodes(host, &abi, session));
    const bool ends_several = !is_primary && SubgraphIndex(host) + 1 == CountSubgraphs(host);
    return ends_several && session->launch().decision().pass_over_idle ? session->PassOverIdle()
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
