#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/shape.h"
#include "runtime/c/common.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox::kernels {

// Whether a tensor is a constant, or the kept result of an op on constants.
inline bool NeverChanges(TensorView tensor) {
  return tensor.is_constant() ||
         (tensor.raw()->allocation_type == kTfLiteArenaRwPersistent && !tensor.is_variable());
}

// A description that a kernel is shown in place of the tensor at `index` of the subgraph.
struct StandIn {
  int index;
  TfLiteTensor tensor;
};

// A kernel's view of its node, for the length of one call.
//
// The runtime has checked that each tensor's shape passes Shape::Check, that a constant has enough
// bytes, suitably aligned, and that no output is a constant, an input of the same node
// or another node's output. Everything else in a model is untrusted: ranks, options, the types of
// other operands and of outputs, whether quantisation is present or its scale is 0, and all data.
// Read bool tensors as uint8_t, since a byte may hold any value.
class Op {
 public:
  // `running` is true during a run, when the values of all inputs can be read.
  Op(TfLiteContext* context, TfLiteNode* node, bool running)
      : context_(context), node_(node), running_(running) {}

  // The same node for a kernel that another one wraps. It sees `stand_ins`, and has working memory
  // of its own. The wrapper must ask for working memory first.
  Op Wrapped(absl::Span<StandIn> stand_ins) const {
    Op inner = *this;
    inner.stand_ins_ = stand_ins;
    ++inner.scratch_slot_;
    return inner;
  }

  int input_count() const { return node_->inputs->size; }
  int output_count() const { return node_->outputs->size; }
  // Not present() if omitted or past the end.
  TensorView input(int index) const { return Listed(node_->inputs, index); }
  TensorView intermediate(int index) const { return Listed(node_->intermediates, index); }
  TensorView output(int index = 0) const { return Listed(node_->outputs, index); }
  // By index in the subgraph, as blockwise quantisation names its scales.
  TensorView tensor(int index) const { return TensorView(&context_->tensors[index]); }

  // Needs Signature::kOptions.
  template <typename Params>
  const Params& options() const {
    return *static_cast<const Params*>(node_->builtin_data);
  }
  // Not verified.
  absl::Span<const uint8_t> custom_options() const {
    return {static_cast<const uint8_t*>(node_->custom_initial_data),
            static_cast<size_t>(node_->custom_initial_data_size)};
  }

  TfLiteContext* context() const { return context_; }
  const TfLiteNode& node() const { return *node_; }

  // For Prepare, when output shapes depend on values:
  //
  //   if (!op.CanRead({1})) return op.DeferShapes();
  //
  // The outputs then become dynamic, and Prepare is called again just before each Invoke, when
  // CanRead is always true. An omitted input counts as readable.
  bool CanRead(std::initializer_list<int> inputs) const;
  absl::Status DeferShapes();
  bool running() const { return running_; }
  bool deferred() const { return deferred_; }

  // For Prepare. Fails for a shape that does not pass Shape::Check or that memory cannot hold. A
  // string output gets its data from WriteStrings in Invoke.
  absl::Status SetOutputShape(const Shape& shape) { return SetOutputShape(0, shape); }
  absl::Status SetOutputShape(int index, const Shape& shape);
  // For Prepare: the same for an input that is a variable tensor. A new size resets it to zero.
  absl::Status SetStateShape(int index, const Shape& shape) const;

  // For Prepare: asks for one block of uninitialised working memory, aligned for any element type,
  // that counts against the memory limit and is shared with other nodes.
  absl::Status RequestScratch(int64_t bytes);
  // For Invoke.
  template <typename T>
  T* scratch() const {
    return Listed(node_->temporaries, scratch_slot_).data<T>();
  }

 private:
  TensorView Listed(const TfLiteIntArray* list, int position) const;
  absl::Status Resize(int tensor_index, const Shape& shape) const;

  TfLiteContext* context_;
  TfLiteNode* node_;
  bool running_;
  bool deferred_ = false;
  int scratch_slot_ = 0;
  absl::Span<StandIn> stand_ins_;
};

}  // namespace gearbox::kernels
