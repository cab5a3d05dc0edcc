#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "delegates/cpu/plan/environment.h"
#include "delegates/graph/back_end.h"

namespace gearbox::cpu {

// The engine, for graph::MakeDelegate. It works alone unless a subclass gives it a provider.
class BackEnd : public graph::BackEnd {
 public:
  // What its partitions run with. Several back ends may share the first two.
  struct Resources {
    std::shared_ptr<WorkersBySize> pools;
    std::shared_ptr<Workspaces> workspaces;
    std::unique_ptr<RunControl> control;  // May be null.
  };

  explicit BackEnd(Options options, WorkersBySize::Factory* new_workers = NewThreadPool)
      : options_(std::move(options)),
        resources_{std::make_shared<WorkersBySize>(new_workers), std::make_shared<Workspaces>()} {}

  absl::StatusOr<std::unique_ptr<graph::Compiler>> NewCompiler(TfLiteContext* context) override;

  // Change them only before the delegate is first applied. Pools must be of the same factory.
  Resources& resources() { return resources_; }
  // Frees all but the packed weights. None of its partitions may be running or being prepared.
  void TrimMemory();

  static std::unique_ptr<Workers> NewThreadPool(int threads);

 private:
  // Called once for each subgraph.
  virtual std::unique_ptr<Provider> NewProvider() { return nullptr; }

  Options options_;
  Resources resources_;
  std::vector<std::weak_ptr<Environment>> environments_;
  graph::SharedWeights shared_weights_;
};

}  // namespace gearbox::cpu
