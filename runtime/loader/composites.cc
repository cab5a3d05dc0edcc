#include "runtime/loader/composites.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "schema/model_generated.h"

namespace gearbox::loader {
namespace {

int DecompositionOf(const tflite::Model& model, const tflite::Operator& op) {
  const auto* options = op.builtin_options_2_as_StableHLOCompositeOptions();
  const int index = options == nullptr ? -1 : options->decomposition_subgraph_index();
  return index > 0 && static_cast<size_t>(index) < SizeOf(model.subgraphs()) ? index : -1;
}

const tflite::Tensor* TensorAt(const tflite::SubGraph& subgraph, int index) {
  const bool exists = index >= 0 && static_cast<size_t>(index) < SizeOf(subgraph.tensors());
  return exists ? subgraph.tensors()->Get(index) : nullptr;
}

template <typename T>
bool SameItems(const flatbuffers::Vector<T>* a, const flatbuffers::Vector<T>* b) {
  return SizeOf(a) == SizeOf(b) &&
         (SizeOf(a) == 0 || std::memcmp(a->Data(), b->Data(), a->size() * sizeof(T)) == 0);
}

// Whether the same bytes mean the same numbers in both.
bool AreAlike(const tflite::Tensor* a, const tflite::Tensor* b) {
  if (a == nullptr || b == nullptr || a->type() != b->type()) return false;
  const auto scales = [](const tflite::Tensor* tensor) {
    return tensor->quantization() == nullptr ? nullptr : tensor->quantization()->scale();
  };
  return SameItems(scales(a), scales(b)) &&
         (SizeOf(scales(a)) == 0 ||
          SameItems(a->quantization()->zero_point(), b->quantization()->zero_point()));
}

bool AllAlike(const tflite::SubGraph& caller, absl::Span<const int> outer,
              const tflite::SubGraph& callee, absl::Span<const int> inner) {
  return std::equal(outer.begin(), outer.end(), inner.begin(), inner.end(), [&](int a, int b) {
    return AreAlike(TensorAt(caller, a), TensorAt(callee, b));
  });
}

// A variable belongs to its subgraph, whoever calls that. Scales that are tensors go by index.
bool IsTiedToSubgraph(const tflite::Tensor* tensor) {
  return tensor->is_variable() ||
         (tensor->quantization() != nullptr && tensor->quantization()->details() != nullptr);
}

// Whether its parameters and results are distinct tensors, and a node computes each result.
bool ComputesEachResult(const tflite::SubGraph& callee) {
  enum Role : char { kInner, kParameter, kResult, kComputed };
  std::vector<Role> roles(SizeOf(callee.tensors()), kInner);
  for (const int input : Items(callee.inputs())) {
    if (std::exchange(roles[input], kParameter) != kInner) return false;
  }
  for (const int output : Items(callee.outputs())) {
    if (std::exchange(roles[output], kResult) != kInner) return false;
  }
  for (size_t index = 0; index < SizeOf(callee.operators()); ++index) {
    for (const int output : Items(callee.operators()->Get(index)->outputs())) {
      if (TensorAt(callee, output) == nullptr) return false;
      if (roles[output] == kResult) roles[output] = kComputed;
    }
  }
  return std::find(roles.begin(), roles.end(), kResult) == roles.end();
}

}  // namespace

std::vector<bool> FindDecompositions(const tflite::Model& model) {
  std::vector<bool> found(SizeOf(model.subgraphs()));
  for (size_t index = 0; found.size() > 1 && index < found.size(); ++index) {
    const auto* ops = model.subgraphs()->Get(index)->operators();
    for (size_t op = 0; op < SizeOf(ops); ++op) {
      const int callee = DecompositionOf(model, *ops->Get(op));
      if (callee >= 0) found[callee] = true;
    }
  }
  for (size_t index = 0; index < SizeOf(model.signature_defs()); ++index) {
    const uint32_t entry = model.signature_defs()->Get(index)->subgraph_index();
    if (entry < found.size()) found[entry] = false;
  }
  return found;
}

int DecompositionToInline(const tflite::Model& model, const tflite::SubGraph& caller,
                          const tflite::Operator& op) {
  const int index = DecompositionOf(model, op);
  if (index < 0) return -1;
  const tflite::SubGraph& callee = *model.subgraphs()->Get(index);
  const bool fits =
      SizeOf(callee.tensors()) > 0 &&
      AllAlike(caller, Items(op.inputs()), callee, Items(callee.inputs())) &&
      AllAlike(caller, Items(op.outputs()), callee, Items(callee.outputs())) &&
      std::none_of(callee.tensors()->begin(), callee.tensors()->end(), IsTiedToSubgraph) &&
      ComputesEachResult(callee);
  return fits ? index : -1;
}

}  // namespace gearbox::loader
