#include "delegates/cpu/engine_plugin.h"

#include <atomic>
#include <chrono>
#include <memory>
#include <thread>
#include <utility>

#include "compute/waiting.h"
#include "delegates/cpu/back_end.h"

namespace gearbox::cpu {
namespace {

class RunnerControl final : public RunControl {
 public:
  explicit RunnerControl(RunResources given) : given_(std::move(given)) {}

  bool ShouldStop() const override { return given_.stop != nullptr && given_.stop->IsRequested(); }

  bool AcquireThreads(int count) override {
    return given_.shared == nullptr || given_.shared->AcquireThreads(count, given_.stop);
  }
  void ReleaseThreads(int count) override {
    if (given_.shared != nullptr) given_.shared->ReleaseThreads(count);
  }

  // A pool lets the caller take the work of a thread that is slow to wake. So that each thread
  // comes, each piece of work waits for the others.
  void OnPoolUsed(Workers& pool) override {
    if (!given_.on_worker_thread) return;
    using Clock = std::chrono::steady_clock;
    const Clock::time_point limit = Clock::now() + std::chrono::milliseconds(50);
    const std::thread::id caller = std::this_thread::get_id();
    std::atomic<int> arrived{0};
    const auto report = [&](int /*piece*/) {
      if (std::this_thread::get_id() != caller) given_.on_worker_thread();
      ++arrived;
      compute::WaitUntil([&] { return arrived == pool.count() || Clock::now() > limit; });
    };
    pool.Run(report, /*then_sleep=*/true);
  }

 private:
  const RunResources given_;
};

template <typename T>
void ShareUnder(const void* key, SharedResources& shared, std::shared_ptr<T>& object) {
  object = std::static_pointer_cast<T>(shared.Share(key, object));
}

BackEnd& EngineOf(TfLiteDelegate* delegate) {
  return static_cast<BackEnd&>(graph::BackEndOf(delegate));
}

}  // namespace

void EnginePlugin::UseResources(TfLiteDelegate* delegate, const RunResources& given) {
  static constexpr char kWorkspacesKey = 0;
  BackEnd::Resources& own = EngineOf(delegate).resources();
  own.control = std::make_unique<RunnerControl>(given);
  if (given.shared == nullptr) return;
  ShareUnder(reinterpret_cast<const void*>(own.pools->factory()), *given.shared, own.pools);
  ShareUnder(&kWorkspacesKey, *given.shared, own.workspaces);
}

void EnginePlugin::TrimMemory(TfLiteDelegate* delegate) { EngineOf(delegate).TrimMemory(); }

}  // namespace gearbox::cpu
