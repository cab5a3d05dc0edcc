// Decides which STABLEHLO_COMPOSITE ops the loader replaces with their decompositions.
//
// As a call, a composite copies its arguments and results, and ends a delegate's partition. A
// language model has several in each layer, and their arguments include its whole cache.

#pragma once

#include <vector>

#include "runtime/loader/model_file.h"

namespace tflite {
inline namespace gearbox_abi {
struct Operator;
struct SubGraph;
}  // namespace gearbox_abi
}  // namespace tflite

namespace gearbox::loader {

// By subgraph: whether it is the decomposition of some composite, and no entry point.
std::vector<bool> FindDecompositions(const tflite::Model& model);

// The index of the decomposition of `op`, a composite in `caller`, if its nodes can work directly
// on the op's tensors. Otherwise -1, and the op stays a call, whose kernel reports any fault.
int DecompositionToInline(const tflite::Model& model, const tflite::SubGraph& caller,
                          const tflite::Operator& op);

}  // namespace gearbox::loader
