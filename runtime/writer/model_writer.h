// Turns nodes back into a .tflite file. Nothing but the C ABI's structs is read, and no function of
// the context is called, so the host may be LiteRT and the nodes may have been prepared.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/c/common.h"

namespace gearbox {

struct NodeToWrite {
  const TfLiteNode* node;
  const TfLiteRegistration* registration;
};

// Whether WriteModel can express this node: a builtin op whose options and tensors it can write, or
// a custom op. Not ops that call other subgraphs, nor delegates' nodes. It does not say whether
// Gearbox has a kernel for the node.
bool CanWrite(const TfLiteContext& context, NodeToWrite node);

// A model with one subgraph of `nodes`, which are in execution order. `inputs` and `outputs` are
// tensor indices of the context, and become the model's inputs and outputs in that order; a
// constant among `inputs` loses its data. Every other tensor that the nodes read and do not write
// must be a variable or a constant: kTfLiteMmapRo, or kTfLitePersistentRo with data.
//
// Shapes and kTfLitePersistentRo values are the present ones, so a resize calls for a new model.
// State is not written: variables start from zero and resources empty, and a resource cannot be an
// input or an output. Fails with kResourceExhausted if the file would reach 2 GiB.
absl::StatusOr<std::string> WriteModel(const TfLiteContext& context,
                                       absl::Span<const NodeToWrite> nodes,
                                       absl::Span<const int> inputs, absl::Span<const int> outputs);

}  // namespace gearbox
