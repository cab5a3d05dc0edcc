#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "acceleration/fallback/fallback_executor.h"
#include "bindings/litert/back_end.h"
#include "bindings/litert/node_set.h"
#include "bindings/litert/session.h"

namespace gearbox::litert {

// What stands behind one of the plug-in's nodes in the host's plan. The node is there for good, so
// when a resize or a failure takes the region from its back end, the next one must take all of it;
// in the end the host's own kernels run it. A FallbackExecutor decides that, as it does for Runner.
class Partition final : private ModelInstance {
 public:
  // How the region came to be a partition.
  struct Origin {
    size_t position;   // Of the candidate that was selected for its subgraph.
    bool is_leftover;  // That candidate left these nodes to the default delegate.
    std::unique_ptr<BackEndKernel> kernel;  // Prepared for the present shapes. May be null.
  };

  Partition(Host& host, std::shared_ptr<Session> session, Region region, Origin origin);

  absl::Status Prepare(Host& host);
  absl::Status Invoke(Host& host);

 private:
  class RegionExecutor;

  absl::StatusOr<std::unique_ptr<Executor>> CreateChildExecutor(
      LaunchContext& /*launch*/, const Candidate& /*candidate*/,
      const ChildOptions& /*options*/) override {
    return absl::UnavailableError(kCannotIsolate);
  }
  absl::StatusOr<std::unique_ptr<Executor>> CreateExecutor(LaunchContext& launch,
                                                           const Candidate& candidate) override;
  absl::StatusOr<ReferenceModel> ReferenceFor(const EntryShapes& graph) override;
  Layout layout() const override { return {nodes_.PresentShapes(*host_)}; }
  Layout bound_layout() const override { return layout(); }
  RunTensors last_run() const override { return {nodes_.entry(), inputs_, outputs_, nullptr}; }
  bool is_whole_model() const override { return region_.is_whole_model; }
  bool can_select_in_background() const override { return false; }
  void OnFailed(LaunchContext& launch, const Failure& failure) override;
  void OnSelected(LaunchContext& launch, const Candidate& candidate, Executor& executor) override;

  // All that preparing depends on.
  std::string Shapes() const;
  absl::Status PrepareHostKernels();
  absl::Status InvokeHostKernels(const LooseNodes& nodes);
  absl::Status RunOnHost();
  bool IsSelfContained() const;
  // For a back end that may write to them. The copies last until the end of the host's call.
  void SaveInputs(bool only_variables);
  void RestoreInputs();
  void FindTensors();

  std::shared_ptr<Session> session_;  // First, since back ends must not outlive it.
  Host* host_;                        // Of the call in progress.
  Region region_;
  const NodeSet nodes_;
  // A back end folds these and writes nothing, but whoever takes another partition over from it
  // will read their results. So the host's kernels always run them, which they do only once.
  LooseNodes unpackers_;
  const Candidate& first_candidate_;
  const bool is_leftover_;
  const bool has_reference_;

  std::string prepared_for_;
  uint64_t resizes_ = 0;
  bool host_kernels_are_ready_ = false;
  LentMemory inner_tensors_;
  ReferenceModel reference_;  // For the present shapes, while its owner lives.
  std::weak_ptr<const void> reference_owner_;

  std::vector<TfLiteTensor*> inputs_;
  std::vector<TfLiteTensor*> outputs_;
  std::vector<std::pair<int, TfLiteTensor>>
      saved_inputs_;  // By index. Their data is in `saved_bytes_`.
  std::string saved_bytes_;

  FallbackExecutor executor_;  // Last, since it uses the rest.
};

}  // namespace gearbox::litert
