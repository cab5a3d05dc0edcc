// The float32 ops that Rewrite() makes out of several nodes.

#pragma once

#include <cstdint>

namespace gearbox::graph {

enum class Fusion {
  kNone,
  // Inputs: x, optional gamma, optional beta. The last two are constants with one value for each
  // position of x's last axis, over which it gives (x - mean) / sqrt(variance + epsilon) * gamma +
  // beta.
  kLayerNorm,
  // x * sigmoid(x).
  kSwish,
  // Inputs: q, k, v, optional mask. It gives softmax(scale * q k^T + mask) v. The mask is dense,
  // may be a constant, and broadcasts to [batch, heads, queries, keys]. The others are not
  // constants, and may be one tensor.
  kAttention,
};

struct LayerNormOptions {
  float epsilon;
};

// Where an operand's values lie in its tensor, whatever that tensor's shape. All count elements.
// An axis of size 1 has a stride of 0, and so has one that is broadcast.
struct AttentionStrides {
  int64_t batch;
  int64_t head;
  int64_t token;
  int64_t depth;
  int64_t offset;  // Of the first value. Always 0 for the output, which is written whole.
};

struct AttentionOptions {
  float scale;
  int64_t batch;
  int64_t heads;
  int64_t queries;
  int64_t keys;
  int64_t depth;        // Of q and k.
  int64_t value_depth;  // Of v and the output.
  AttentionStrides q;
  AttentionStrides k;
  AttentionStrides v;
  AttentionStrides output;
};

}  // namespace gearbox::graph
