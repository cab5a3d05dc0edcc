// Keeps a slow thread from holding up the others.
//
// A task cannot be taken back once it has begun. So a worker on a little core, or one that shares
// its core with another program, can make a stage slower than the caller alone would be. Which core
// a thread is on changes all the time, so its speed is measured: the time that it spent, over the
// time that the caller would have needed for the same tasks. A slow thread then begins only as many
// tasks of a stage as it can end before the others would have.
//
// That suits a thread that is evenly slow. One that loses its core for a while holds the caller up
// however few tasks it takes. So the slow threads also have a balance: the time that they saved the
// caller, less the time that it waited. While that is negative they take no task.

#pragma once

#include <vector>

namespace gearbox::cpu {

// Thread 0 is the caller, and is never slow. Times are in nanoseconds.
class Pace {
 public:
  static constexpr int kUnlimited = -1;

  explicit Pace(int threads = 1) : threads_(threads), quick_threads_(threads) {}

  // False while no worker may take a task, so that none should be woken.
  bool has_helpers() const { return quick_threads_ > 1 || balance_ >= 0; }

  // Each thread may call these two for itself while the others do.
  // How many of a stage's tasks the thread may begin, or kUnlimited.
  int Quota(int thread, int tasks) const;
  void Add(int thread, double spent, double due) {
    threads_[thread].spent_in_run += spent;
    threads_[thread].due_in_run += due;
  }

  // Takes in what was added during a run of this length, of which the caller waited for a part.
  void EndRun(double length, double waited);

 private:
  // Cold caches alone can make a worker this much slower.
  static constexpr double kSlow = 1.6;

  struct alignas(64) Record {
    double slowness = 1;
    double spent_in_run = 0;
    double due_in_run = 0;
  };

  std::vector<Record> threads_;
  int quick_threads_;
  double balance_ = 0;
};

}  // namespace gearbox::cpu
