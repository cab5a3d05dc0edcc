#pragma once

#include "delegates/cpu/layers/weights.h"
#include "delegates/cpu/plan/buffers.h"

namespace gearbox::cpu {

// Gives the stage that is being made the buffers of its operands, constant or not.
class Operands {
 public:
  Operands(graph::WeightStore& store, Buffers& buffers) : store_(store), buffers_(buffers) {}

  const Buffer* Read(graph::Value value) {
    if (!value.is_constant()) return buffers_.Read(value);
    const void* data = DenseConstant(store_, value);
    if (data == nullptr && value.elements() > 0) lacks_memory_ = true;
    return buffers_.Constant(data);
  }
  const Buffer* Write(graph::Value value) { return buffers_.Write(value); }

  // If so, some buffer has no data, and the plan must be given up.
  bool lacks_memory() const { return lacks_memory_; }

 private:
  graph::WeightStore& store_;
  Buffers& buffers_;
  bool lacks_memory_ = false;
};

}  // namespace gearbox::cpu
