#include "delegates/cpu/back_end.h"

#include <algorithm>
#include <thread>

#include "compute/thread_pool.h"
#include "delegates/cpu/kernel.h"

namespace gearbox::cpu {
namespace {

class Compiler : public graph::Compiler {
 public:
  explicit Compiler(Environment environment) : environment_(std::move(environment)) {}

  absl::Status Check(const graph::Node& node) override { return environment_.Check(node); }
  bool CanConnect(const graph::Node& node) override { return environment_.CanConnect(node); }
  bool TakesVariablesOf(const graph::Node& node) override { return IsRecurrentOp(node); }

  std::unique_ptr<graph::PartitionKernel> CreateKernel(graph::Partition partition) override {
    ClaimLoops(partition);
    return std::make_unique<Kernel>(environment_, std::move(partition));
  }

 private:
  Environment environment_;
};

class PoolWorkers : public Workers {
 public:
  explicit PoolWorkers(int threads) : pool_(threads) {}

  int count() const override { return static_cast<int>(pool_.threads()); }

  void Run(absl::FunctionRef<void(int)> work, bool then_sleep) override {
    compute::ThreadPool::Run(
        &pool_, {compute::Loop{pool_.threads()}}, {/*flushes_denormals=*/true, then_sleep},
        [work](const compute::Iteration& iteration) { work(static_cast<int>(iteration.at[0])); });
  }

 private:
  compute::ThreadPool pool_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<graph::Compiler>> BackEnd::NewCompiler(TfLiteContext* context) {
  int threads = options_.threads > 0 ? options_.threads : context->recommended_num_threads;
  // More threads than processors would only take turns at spinning.
  if (threads > 1) threads = std::min<int>(threads, std::thread::hardware_concurrency());
  return std::make_unique<Compiler>(Environment{options_, KernelSelector(options_.kernels), threads,
                                                pools_, workspaces_, shared_weights_, NewProvider(),
                                                options_.precisions.Within(context)});
}

std::unique_ptr<Workers> BackEnd::NewThreadPool(int threads) {
  return std::make_unique<PoolWorkers>(threads);
}

}  // namespace gearbox::cpu
