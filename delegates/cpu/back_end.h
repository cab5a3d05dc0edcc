#pragma once

#include <memory>
#include <utility>

#include "delegates/cpu/plan/environment.h"
#include "delegates/graph/back_end.h"

namespace gearbox::cpu {

// The engine, for graph::MakeDelegate. It works alone unless a subclass gives it a provider.
class BackEnd : public graph::BackEnd {
 public:
  explicit BackEnd(Options options, WorkersBySize::Factory* new_workers = NewThreadPool)
      : options_(std::move(options)), pools_(new_workers) {}

  absl::StatusOr<std::unique_ptr<graph::Compiler>> NewCompiler(TfLiteContext* context) override;

 private:
  static std::unique_ptr<Workers> NewThreadPool(int threads);

  // Called once for each subgraph.
  virtual std::unique_ptr<Provider> NewProvider() { return nullptr; }

  Options options_;
  WorkersBySize pools_;
  Workspaces workspaces_;
  graph::SharedWeights shared_weights_;
};

}  // namespace gearbox::cpu
