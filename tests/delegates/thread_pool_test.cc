// The thread pool, through the interface that XNNPACK sees.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <pthreadpool.h>
#include <sched.h>

#include <atomic>
#include <ctime>
#include <limits>
#include <memory>
#include <random>
#include <thread>
#include <vector>

namespace gearbox::testing {
namespace {

using ::testing::Each;

auto MakePool(size_t threads) {
  return std::unique_ptr<pthreadpool, decltype(&pthreadpool_destroy)>(
      threads == 0 ? nullptr : pthreadpool_create(threads), pthreadpool_destroy);
}

class ThreadPool : public ::testing::TestWithParam<size_t> {};

TEST_P(ThreadPool, TilesCoverEachElementOnce) {
  struct Box {
    size_t rows;
    size_t columns;
    std::vector<int> visits;
  };
  const auto visit = [](void* data, size_t plane, size_t row, size_t column, size_t rows,
                        size_t columns) {
    Box& box = *static_cast<Box*>(data);
    for (size_t at = 0; at < rows * columns; ++at) {
      ++box.visits.at((plane * box.rows + row + at / columns) * box.columns + column +
                      at % columns);
    }
  };
  const auto pool = MakePool(GetParam());
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    const size_t planes = random() % 5;
    Box box = {random() % 40, random() % 12, {}};
    box.visits.resize(planes * box.rows * box.columns);
    pthreadpool_parallelize_3d_tile_2d(pool.get(), visit, &box, planes, box.rows, box.columns,
                                       1 + random() % 4, 1 + random() % 14,
                                       round % 3 == 0 ? PTHREADPOOL_FLAG_YIELD_WORKERS : 0);
    ASSERT_THAT(box.visits, Each(1)) << "round " << round;
  }
}

TEST_P(ThreadPool, NoTwoThreadsHoldOneIndex) {
  const auto pool = MakePool(GetParam());
  std::vector<std::atomic<int>> holders(pthreadpool_get_threads_count(pool.get()));
  const auto hold = [](void* data, size_t thread, size_t /*turn*/) {
    std::atomic<int>& count = static_cast<decltype(holders)*>(data)->at(thread);
    EXPECT_EQ(++count, 1);
    std::this_thread::yield();
    --count;
  };
  pthreadpool_parallelize_1d_with_thread(pool.get(), hold, &holders, 200, 0);
}

TEST_P(ThreadPool, SubnormalsAreZeroOnlyWhereAskedFor) {
  const auto halve = [](void* results, size_t at) {
    const volatile float least = std::numeric_limits<float>::min();
    static_cast<float*>(results)[at] = least / 2;
  };
  const auto pool = MakePool(GetParam());
  std::vector<float> results(1000);
  pthreadpool_parallelize_1d(pool.get(), halve, results.data(), results.size(),
                             PTHREADPOOL_FLAG_DISABLE_DENORMALS);
  EXPECT_THAT(results, Each(0));
  pthreadpool_parallelize_1d(pool.get(), halve, results.data(), results.size(), 0);
  EXPECT_THAT(results, Each(::testing::Gt(0)));
}

INSTANTIATE_TEST_SUITE_P(Threads, ThreadPool, ::testing::Values(0, 1, 2, 5));

TEST(CrowdedThreadPool, DoesNotSpinThroughItsTimeSlices) {
  std::thread([] {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    const auto pool = MakePool(2);
    // Processor time, which the machine's load does not change. Spinning takes seconds.
    const std::clock_t before = std::clock();
    for (int op = 0; op < 500; ++op) {
      pthreadpool_parallelize_1d(pool.get(), [](void*, size_t) {}, nullptr, 8, 0);
    }
    EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 4);
  }).join();
}

}  // namespace
}  // namespace gearbox::testing
