// The ops that Rewrite() makes out of several nodes. All but kTable are on float32.

#pragma once

#include <array>
#include <cstdint>

#include "base/shape.h"

namespace gearbox::graph {

enum class Fusion {
  kNone,
  // Inputs: x, optional gamma, optional beta. The last two are constants with one value for each
  // position of x's last axis, over which it gives (x - mean) / sqrt(variance + epsilon) * gamma +
  // beta. An RMS norm is the same with a mean of zero.
  kLayerNorm,
  // x * sigmoid(x).
  kSwish,
  // Inputs: q, k, v, optional mask. It gives softmax(scale * q k^T + mask) v. The mask is dense,
  // may be a constant, and broadcasts to [batch, heads * group, queries, keys]. The others are not
  // constants, and may be one tensor.
  kAttention,
  // Inputs: x, cos, sin. See compute::Rotation. The two tables have one shape, may be constants,
  // and broadcast to x's rows. They have an angle for each element of a row, or of half a row. It
  // has no parts.
  kRotary,
  // Any function from one 8-bit number to another. It has no parts.
  kTable,
};

// The result for each byte, both as they are stored.
using TableOptions = std::array<uint8_t, 256>;

struct LayerNormOptions {
  float epsilon;
  bool subtracts_mean;
};

// Strides count elements, and are 1 for the last axis.
struct RotaryOptions {
  Shape shape;  // Of rank 4, whatever the tensors' own shapes.
  Shape input;
  int64_t input_offset;
  Shape output;
};

// Where an operand's values lie in its tensor, whatever that tensor's shape. All count elements.
// An axis of size 1 has a stride of 0, and so has one that is broadcast.
struct AttentionStrides {
  int64_t batch;
  int64_t head;
  int64_t member;  // Within a group. Always 0 for k and v.
  int64_t token;
  int64_t depth;
  int64_t offset;  // Of the first value. Always 0 for the output, which is written whole.
};

struct AttentionOptions {
  float scale;
  int64_t batch;
  int64_t heads;  // Of k and v.
  int64_t group;  // How many heads of q share one of those.
  int64_t queries;
  int64_t keys;
  int64_t depth;        // Of q and k.
  int64_t value_depth;  // Of v and the output.
  AttentionStrides q;
  AttentionStrides k;
  AttentionStrides v;
  AttentionStrides output;
  // If positive, each scaled score s becomes cap * tanh(s) before it is masked.
  float cap;
  // A mask of booleans is not added. It puts `fill` in place of each score where it is
  // `masks_when`.
  bool masks_when;
  float fill;
  // The operands of both products may be rounded so.
  bool multiplies_in_bfloat16 = false;
};

}  // namespace gearbox::graph
