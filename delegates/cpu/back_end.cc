#include "delegates/cpu/back_end.h"

#include <algorithm>
#include <thread>

#include "compute/thread_pool.h"
#include "delegates/cpu/kernel.h"

namespace gearbox::cpu {
namespace {

class Compiler : public graph::Compiler {
 public:
  explicit Compiler(std::shared_ptr<Environment> environment)
      : environment_(std::move(environment)) {}

  absl::Status Check(const graph::Node& node) override { return environment_->Check(node); }
  bool CanConnect(const graph::Node& node) override { return environment_->CanConnect(node); }
  bool TakesVariablesOf(const graph::Node& node) override { return IsRecurrentOp(node); }

  std::unique_ptr<graph::PartitionKernel> CreateKernel(graph::Partition partition) override {
    ClaimLoops(partition);
    return std::make_unique<Kernel>(*environment_, std::move(partition));
  }

 private:
  std::shared_ptr<Environment> environment_;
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
  auto environment = std::make_shared<Environment>(Environment{
      options_, KernelSelector(options_.kernels), threads, *resources_.pools,
      *resources_.workspaces, shared_weights_, NewProvider(), options_.precisions.Within(context)});
  environment->control = resources_.control.get();
  const auto is_gone = [](const std::weak_ptr<Environment>& each) { return each.expired(); };
  environments_.erase(std::remove_if(environments_.begin(), environments_.end(), is_gone),
                      environments_.end());
  environments_.push_back(environment);
  return std::make_unique<Compiler>(std::move(environment));
}

void BackEnd::TrimMemory() {
  for (const std::weak_ptr<Environment>& each : environments_) {
    const std::shared_ptr<Environment> environment = each.lock();
    if (environment == nullptr) continue;
    for (Kernel* kernel : environment->kernels) kernel->TrimMemory();
    if (environment->provider != nullptr) environment->provider->TrimMemory();
  }
  resources_.workspaces->Trim();
}

std::unique_ptr<Workers> BackEnd::NewThreadPool(int threads) {
  return std::make_unique<PoolWorkers>(threads);
}

}  // namespace gearbox::cpu
