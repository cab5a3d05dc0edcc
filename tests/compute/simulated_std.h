// The standard library's threading, as far as weak_memory.cc needs it, on top of Relacy's.

#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <relacy/relacy.hpp>

#undef new
#undef delete
#undef malloc
#undef calloc
#undef realloc
#undef free
#undef memory_order_relaxed
#undef memory_order_acquire
#undef memory_order_release

namespace simulated {

using namespace std;

constexpr rl::memory_order memory_order_relaxed = rl::mo_relaxed;
constexpr rl::memory_order memory_order_acquire = rl::mo_acquire;
constexpr rl::memory_order memory_order_release = rl::mo_release;

template <typename T>
class atomic {
 public:
  using Order = rl::memory_order;

  explicit atomic(T value) : value_(value) {}

  T load(Order order = rl::mo_seq_cst) const { return value_($).load(order); }
  void store(T value, Order order = rl::mo_seq_cst) { value_($).store(value, order); }
  T fetch_add(T value, Order order) { return value_($).fetch_add(value, order); }
  T fetch_sub(T value, Order order) { return value_($).fetch_sub(value, order); }
  T fetch_and(T value, Order order) { return value_($).fetch_and(value, order); }
  bool compare_exchange_weak(T& expected, T value, Order order) {
    return value_($).compare_exchange_weak(expected, value, order);
  }
  operator T() const { return load(); }
  void operator=(T value) { store(value); }
  void operator++() { fetch_add(1, rl::mo_seq_cst); }
  void operator--() { fetch_sub(1, rl::mo_seq_cst); }

 private:
  rl::atomic<T> value_;
};

struct mutex {
  void lock() { inner.lock($); }
  void unlock() { inner.unlock($); }

  rl::mutex inner;
};

class condition_variable {
 public:
  void notify_one() { inner_.notify_one($); }
  void notify_all() { inner_.notify_all($); }
  template <class Condition>
  void wait(unique_lock<mutex>& lock, const Condition& is_met) {
    while (!is_met()) inner_.wait(lock.mutex()->inner, $);
  }
  // The time is always up, once other threads have had a turn.
  template <class Duration, class Condition>
  bool wait_for(unique_lock<mutex>& lock, Duration /*time*/, const Condition& is_met) {
    lock.unlock();
    rl::yield(1, $);
    lock.lock();
    return is_met();
  }

 private:
  rl::condition_variable inner_;
};

namespace chrono {
using namespace std::chrono;

// Any deadline may or may not have passed.
struct steady_clock {
  using time_point = std::chrono::steady_clock::time_point;
  static time_point now() { return time_point(seconds(rl::rand(4))); }
};
}  // namespace chrono

template <typename Condition>
void WaitUntil(const Condition& is_met) {
  while (!is_met()) rl::yield(1, $);
}

}  // namespace simulated

class SimulatedThread {
 public:
  ~SimulatedThread() { thread_.join(); }

  void Start(std::function<void()> work) {
    work_ = std::move(work);
    const auto run = [](void* self) -> void* {
      static_cast<SimulatedThread*>(self)->work_();
      return nullptr;
    };
    thread_.start(run, this);
  }

 private:
  std::function<void()> work_;
  rl::dyn_thread thread_;
};
