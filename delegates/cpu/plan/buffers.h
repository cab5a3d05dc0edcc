#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

#include "base/arena_planner.h"
#include "delegates/graph/back_end.h"

namespace gearbox::cpu {

// Where a tensor lies during a run.
struct Buffer {
  char* data = nullptr;
};

// The tensors that pass between a partition's stages. Its inputs and outputs are the host's; the
// others share an arena by their lifetimes, which follow from the order of the calls below.
class Buffers {
 public:
  explicit Buffers(const graph::Partition& partition);

  // The pointers last as long as this object.
  const Buffer* Read(graph::Value tensor);
  const Buffer* Write(graph::Value tensor);
  const Buffer* Constant(const void* data);
  // Memory that this stage writes and the next one reads.
  const Buffer* ForNextStage(size_t bytes);
  bool IsWritten(graph::Value tensor) const;
  void EndStage() { ++stage_; }

  // Makes `view` another name for the memory of `tensor`, unless the host holds the view or no
  // earlier stage has written the tensor.
  bool TryToAlias(graph::Value view, graph::Value tensor);

  // After the last stage. Returns the size of the arena.
  uint64_t LayOut();
  // Before each run. Returns whether any buffer moved.
  bool Locate(char* arena);

 private:
  struct Place {
    Buffer buffer;
    int host_tensor;
    ArenaRequest request;  // Unless the host holds it.
    size_t offset;
    bool is_written;
  };

  TfLiteContext* context_;
  std::deque<Place> places_;  // The host's come first.
  std::deque<Buffer> constants_;
  size_t host_places_ = 0;
  std::unordered_map<int, Place*> by_tensor_;
  int stage_ = 0;
  char* arena_ = nullptr;
};

}  // namespace gearbox::cpu
