// The step of a recurrent layer, and the parts that steps are made of.

#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/linear/packed_weights.h"
#include "runtime/kernels/linear/scratch.h"

namespace gearbox::kernels {

struct CellSizes {
  int64_t batches;
  int64_t inputs;
  int64_t auxiliary_inputs;
};

// Advances the state of one sequence in a batch by one step.
class Cell {
 public:
  virtual ~Cell() = default;

  virtual absl::Status CheckTypes(const Op& op) = 0;
  // Checks shapes, and returns the number of values that a step puts out.
  virtual absl::StatusOr<int64_t> Prepare(const Op& op, const CellSizes& sizes,
                                          ScratchPlan& scratch) = 0;
  // Called in each Invoke, before any step.
  virtual absl::Status Begin(const Op& op) = 0;
  // The pointers are to rows of the input's type. `auxiliary` is null without such an input.
  virtual void Step(const Op& op, int64_t batch, const void* input, const void* auxiliary,
                    void* output) = 0;
};

// These name operands by their places, since recurrent ops have so many.
absl::Status CheckInputType(const Op& op, int index, TypeSet allowed);
absl::Status CheckInputShape(const Op& op, int index, const Shape& expected);
// The same type check, for an input that the op writes.
absl::Status CheckState(const Op& op, int index, TfLiteType type);
// Makes state of shape [some batch size, width] follow the input's batch size. State of any other
// shape is left for the caller to check.
absl::Status FitState(const Op& op, int index, int64_t batches, int64_t width);
// The size of the first axis of a matrix.
absl::StatusOr<int64_t> RowsOfInput(const Op& op, int index);

// The types of the weights of a float layer.
inline constexpr TypeSet kFloatOrDynamicWeights = {kTfLiteFloat32, kTfLiteInt8, kTfLiteUInt8};

// Checks the type of weights, and that integer ones have scales.
absl::Status CheckWeights(const Op& op, int index, TypeSet allowed);

// The real value at `index` of weights that have one of kFloatOrDynamicWeights and one scale.
inline float WeightAt(TensorView weights, int64_t index) {
  if (weights.type() == kTfLiteFloat32) return weights.data<float>()[index];
  return static_cast<float>(weights.data<int8_t>()[index]) * weights.scale();
}

// Applies any activation in place.
void Activate(TfLiteFusedActivation activation, float* values, int64_t count);

// The product of a [units, depth] weight tensor and one vector at a time.
class Projection {
 public:
  // `index` is the weights' place among the inputs.
  absl::Status Prepare(const Op& op, int index, int64_t units, int64_t depth, ScratchPlan& scratch);
  // Does nothing unless Prepare was called.
  absl::Status Begin(const Op& op);

  // For a float layer: adds the product to `totals`. `asymmetric` matters with integer weights.
  void AddTo(const Op& op, const float* vector, bool asymmetric, float* totals) const;

  // For an integer layer: the sums, which last until the next call.
  const int32_t* Sums(const Op& op, const int8_t* vector, int32_t zero_point) const;
  // The same for a vector of int8 or int16, in 64 bits.
  const int64_t* WideSums(const Op& op, TfLiteType type, const void* vector,
                          int32_t zero_point) const;

 private:
  int index_ = -1;
  PackedWeights weights_;
  ScratchArray<int16_t> staged_;
  ScratchArray<int32_t> sums_;
  ScratchArray<int64_t> wide_sums_;
};

}  // namespace gearbox::kernels
