// A WHILE loop whose number of steps is known in advance, as Gearbox's runtime describes it to
// Gearbox's delegates. The C ABI does not show the parameters and results of another subgraph.

#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "runtime/c/common.h"

namespace gearbox {

struct CountedLoop {
  // One of the values that the loop passes on. Tensors are the body's.
  struct State {
    enum Role : uint8_t {
      kCarried,    // `result` replaces it.
      kInvariant,  // It never changes.
      kCounter,    // An int32 that is `first` + the step.
      kSequence,   // `result` replaces its item `first` + the step, along the first axis.
    };

    Role role;
    int parameter;
    int result;
    int first;
  };

  TfLiteContext* body;
  int steps;  // At least 1.
  std::vector<State> state;
  // Those of the body that the results of kCarried and kSequence need, in order. None of the body's
  // nodes has a side effect.
  std::vector<int> nodes;
};

struct LoopHost {
  // For a prepared WHILE node. False unless it is a counted loop that keeps its shapes, and whose
  // subgraphs have no other caller and no delegate.
  bool (*describe)(TfLiteContext* context, const TfLiteNode& node, CountedLoop& loop);
  // Says that a delegate has taken the node, so that its subgraphs are offered to none.
  void (*claim)(TfLiteContext* context, const TfLiteNode& node);
};

// The WHILE kernel sets this, so an app without that kernel links none of it. It serves only the
// contexts for which IsOwnRuntime holds.
inline std::atomic<const LoopHost*> loop_host{nullptr};

}  // namespace gearbox
