// How a CPU kernel is written. docs/architecture.md, "Adding an op", has an example.

#pragma once

#include <cstdint>
#include <limits>
#include <memory>

#include "absl/status/status.h"
#include "base/shape.h"
#include "base/status_macros.h"
#include "runtime/c/builtin_op_data.h"
#include "runtime/c/common.h"
#include "runtime/c/views/element_type.h"
#include "runtime/c/views/tensor_view.h"
#include "runtime/kernels/framework/op.h"

namespace gearbox::kernels {

// One object serves one node. Errors need not name the node: the runtime adds that.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // Refuses combinations of types, quantisation and options, without looking at the shapes of
  // anything but constants. Called before any Prepare, so that all that a model lacks is reported
  // at once. The signature has been checked.
  virtual absl::Status CheckTypes(const Op& /*op*/) { return absl::OkStatus(); }

  // Checks shapes and sets the shape of every output. Called again whenever an input's shape may
  // have changed, and also for nodes that a delegate runs: leave costly work, such as packing
  // weights, to the first Invoke.
  virtual absl::Status Prepare(Op& op) = 0;

  // Computes the outputs. Not called when there are outputs and all are empty, unless they are
  // strings or the op has side effects; inputs may be empty. Indices held in data are checked here.
  virtual absl::Status Invoke(Op& op) = 0;

  // A kernel for float32 runs float16 nodes too, on widened copies of their operands: see
  // half_adapter.h. This names the inputs, such as large weights, that it reads without that help.
  virtual bool ReadsHalves(int /*input*/) const { return false; }
};

inline constexpr int kAnyCount = std::numeric_limits<int>::max();

// What the framework checks before a kernel sees a node, and what the docs list.
//
//   Signature().Inputs(2, 3).Types({kTfLiteFloat32, kTfLiteInt8})
//
// Unless stated otherwise an op has one input and one output, and is a pure function of its inputs.
struct Signature {
  // The first `min` inputs must be present; the others may be missing or omitted with -1, except
  // that with kAnyCount none may be omitted.
  constexpr Signature Inputs(int min, int max) const {
    Signature next = *this;
    next.min_inputs = min;
    next.max_inputs = max;
    return next;
  }
  constexpr Signature Inputs(int count) const { return Inputs(count, count); }

  constexpr Signature Outputs(int min, int max) const {
    Signature next = *this;
    next.min_outputs = min;
    next.max_outputs = max;
    return next;
  }
  constexpr Signature Outputs(int count) const { return Outputs(count, count); }

  // The types that the op's main operand may have. Without this, any.
  constexpr Signature Types(TypeSet allowed, int input = 0) const {
    Signature next = *this;
    next.types = allowed;
    next.typed_input = input;
    return next;
  }

  constexpr Signature With(uint32_t more_traits) const {
    Signature next = *this;
    next.traits |= more_traits;
    return next;
  }

  // The node's builtin_data must not be null. A model's never is: absent options read as defaults.
  static constexpr uint32_t kOptions = 1;
  // It reads only the shapes of its inputs, so its outputs are known while preparing.
  static constexpr uint32_t kReadsOnlyShapes = 2;
  // It has state, is random or calls subgraphs, so it runs on every run and never ahead of time.
  static constexpr uint32_t kSideEffects = 4;
  // Its outputs are computed once and kept when all inputs are constant, as for unpacking weights.
  static constexpr uint32_t kKeepsConstantResult = 8;
  // Without these, such inputs are refused.
  static constexpr uint32_t kSparseInputs = 16;
  static constexpr uint32_t kBlockwiseInputs = 32;

  int min_inputs = 1;
  int max_inputs = 1;
  int min_outputs = 1;
  int max_outputs = 1;
  TypeSet types;
  int typed_input = 0;
  uint32_t traits = 0;
};

// The pieces of GEARBOX_KERNEL.
void* NewNodeState(const Signature& signature, std::unique_ptr<Kernel> kernel);
TfLiteRegistration MakeRegistration(decltype(TfLiteRegistration::init) init);

}  // namespace gearbox::kernels

// Defines tflite::ops::builtin::Register_<name>(). Use it at global scope, and add a row to
// runtime/kernels/op_table.inc. The last argument is the kernel's class; it and `signature` may use
// names from gearbox::kernels unqualified.
#define GEARBOX_KERNEL(name, ...) GEARBOX_KERNEL_IN(builtin, name, __VA_ARGS__)
// The same in tflite::ops::custom.
#define GEARBOX_CUSTOM_KERNEL(name, ...) GEARBOX_KERNEL_IN(custom, name, __VA_ARGS__)

#define GEARBOX_KERNEL_IN(space, name, signature, ...)                           \
  namespace gearbox::kernels {                                                   \
  static void* Init_##name(TfLiteContext*, const char*, size_t) {                \
    static constexpr Signature kSignature = signature;                           \
    return NewNodeState(kSignature, std::unique_ptr<Kernel>(new __VA_ARGS__())); \
  }                                                                              \
  }                                                                              \
  namespace tflite::ops::space {                                                 \
  inline namespace gearbox_abi {                                                 \
  TfLiteRegistration* Register_##name() {                                        \
    static TfLiteRegistration registration =                                     \
        ::gearbox::kernels::MakeRegistration(::gearbox::kernels::Init_##name);   \
    return &registration;                                                        \
  }                                                                              \
  }                                                                              \
  }
