#pragma once

#include <cstdint>
#include <optional>

#include "compute/kernels.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu {

// An activation, or arithmetic with a second operand, that works on each element of a layer's
// result.
struct Step {
  // For a node that reads that result as `main`, in pixels of `channels`. Nothing if it is not such
  // an op, or if its operand is broadcast in a way that the fields below cannot describe.
  static std::optional<Step> For(const graph::Node& node, graph::Value main, int channels);

  // The operand is added to the first channels only, as if padded with zeros. Only for a step
  // that runs in place.
  void TakeUnpadded(graph::Value narrow);

  bool is_on_bytes() const { return arithmetic || table != nullptr; }

  compute::Elementwise::Op op = compute::Elementwise::kCopy;
  compute::Limits limits;
  // For 8-bit numbers, one of these two stands in place of the op.
  std::optional<compute::ByteArithmetic> arithmetic;
  const uint8_t* table = nullptr;

  graph::Value operand;  // May be omitted. Valid only while planning.
  float scalar = 0;      // In place of an omitted operand.
  // Pixel p of the result takes pixel p / period % cycle of the operand. That has one number, or
  // one for each channel.
  int64_t period = 1;
  int64_t cycle = 1;
  bool operand_is_scalar = true;
  int operand_channels = 1;
};

}  // namespace gearbox::cpu
