// A candidate's delegate inside another runtime. Every call into it is behind the crash marker.

#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/execution/candidate_delegate.h"
#include "acceleration/launch_context.h"
#include "bindings/litert/host.h"

namespace gearbox::litert {

// The host owns the tensors and the graph.
inline constexpr char kCannotIsolate[] =
    "the plug-in for LiteRT runs no delegate in a child process";

struct BackEnd {
  // Never null. The launch must outlive it.
  static absl::StatusOr<std::shared_ptr<BackEnd>> Create(LaunchContext& launch,
                                                         const Candidate& candidate);
  ~BackEnd();

  std::unique_ptr<CrashMarker> marker;
  std::unique_ptr<CandidateDelegate> delegate;
};

// Nodes that become one, with the tensors that cross their border.
struct Region {
  LooseNodes nodes;
  IntArrayPtr inputs;
  IntArrayPtr outputs;
  bool is_whole_model = false;
  int subgraph_index = 0;
};

// A back end's kernel for one region. The host never sees it.
class BackEndKernel {
 public:
  // Calls the kernel's `init`, so the back end's Prepare must be under way. Null if that fails.
  static std::unique_ptr<BackEndKernel> Create(TfLiteContext* context,
                                               std::shared_ptr<BackEnd> back_end,
                                               const TfLiteRegistration& registration,
                                               const TfLiteDelegateParams& partition);
  ~BackEndKernel();

  absl::Status Prepare(Host& host);
  absl::Status Invoke(Host& host);

  const BackEnd& back_end() const { return *back_end_; }
  absl::Span<const int> nodes() const { return AsSpan(nodes_.get()); }
  bool follows_resizes() const {
    return (params_.delegate->flags & kTfLiteDelegateFlagsAllowDynamicTensors) != 0;
  }

  int group = 0;  // Which of the back end's requests to replace nodes it comes from.

 private:
  BackEndKernel(TfLiteContext* context, std::shared_ptr<BackEnd> back_end,
                const TfLiteRegistration& registration, const TfLiteDelegateParams& partition);
  absl::Status FetchStaleOutputs(Host& host) const;

  TfLiteContext* context_;
  std::shared_ptr<BackEnd> back_end_;
  IntArrayPtr nodes_;
  LooseNode loose_;
  TfLiteDelegateParams params_;
  LentMemory temporaries_;
};

using BackEndKernels = std::vector<std::unique_ptr<BackEndKernel>>;

}  // namespace gearbox::litert
