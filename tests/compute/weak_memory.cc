// Runs the real thread pool and watchdog under Relacy, which simulates C++'s memory model: it
// chooses the order of threads, and lets each load see any store that the model allows. A test on
// x86 sees far fewer orders than an Arm processor makes, under qemu too.
//
// The sources are included with `std` renamed, so that their atomics and locks become Relacy's.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "base/thread.h"
#include "compute/waiting.h"
#include "tests/compute/simulated_std.h"

#define std simulated
#define Thread SimulatedThread
#define WaitUntil simulated::WaitUntil
#include "acceleration/state/watchdog.cc"
#include "compute/thread_pool.cc"
#include "compute/worker_pool.cc"
#undef std

namespace gearbox {
namespace {

constexpr int kThreads = 3;
template <class Test>
using Scenario = rl::test_suite<Test, 1, rl::test_result_success>;

// Relacy reports any access to a `var` that is not ordered after the last write.
struct EachLoopSeesAllOfTheOneBefore : Scenario<EachLoopSeesAllOfTheOneBefore> {
  static constexpr int dynamic_thread_count = kThreads - 1;

  void thread(unsigned /*index*/) {
    constexpr size_t kCount = 4;
    compute::ThreadPool pool(kThreads);
    rl::var<size_t> values[2][kCount];
    for (auto& value : values[0]) value($) = 0;
    for (size_t round = 0; round < 3; ++round) {
      const auto body = [&](const compute::Iteration& iteration) {
        const size_t at = iteration.at[0];
        values[(round + 1) % 2][at]($) = values[round % 2][kCount - 1 - at]($) + 1;
      };
      compute::ThreadPool::Run(&pool, {compute::Loop{kCount}}, {false, rl::rand(2) == 0}, body);
      for (auto& value : values[(round + 1) % 2]) RL_ASSERT(value($) == round + 1);
    }
  }
};

// A lost call would leave the caller waiting for ever, which Relacy reports.
struct ASleepingWorkerHearsOfEachJob : Scenario<ASleepingWorkerHearsOfEachJob> {
  static constexpr int dynamic_thread_count = 1;

  void thread(unsigned /*index*/) {
    compute::WorkerPool pool(2);
    for (int job = 0; job < 3; ++job) {
      simulated::atomic<bool> has_come{false};
      const auto work = [&](int thread) {
        if (thread > 0) has_come = true;
        WaitUntil([&] { return has_come.load(); });
      };
      pool.Run(work, /*more_follows=*/false);
    }
  }
};

struct TheWatchdogSeesALongCallAfterItHasSlept : Scenario<TheWatchdogSeesALongCallAfterItHasSlept> {
  static constexpr int dynamic_thread_count = 1;

  void thread(unsigned /*index*/) {
    simulated::atomic<bool> was_seen{false};
    Watchdog watchdog(Watchdog::Duration(1), [&](auto /*busy*/) { was_seen = true; });
    for (unsigned idle = rl::rand(12); idle > 0; --idle) rl::yield(1, $);
    watchdog.Step();
    WaitUntil([&] { return was_seen.load(); });
    watchdog.Step();
  }
};

template <class Test>
bool Holds() {
  rl::test_params params;
  params.iteration_count = 100'000;
  params.execution_depth_limit = 20'000;
  return rl::simulate<Test>(params);
}

}  // namespace
}  // namespace gearbox

int main() {
  using namespace gearbox;
  const int passed = Holds<EachLoopSeesAllOfTheOneBefore>() +
                     Holds<ASleepingWorkerHearsOfEachJob>() +
                     Holds<TheWatchdogSeesALongCallAfterItHasSlept>();
  std::printf("%d passed, %d failed\n", passed, 3 - passed);
  return passed == 3 ? 0 : 1;
}
