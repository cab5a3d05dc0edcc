// Runs a BinaryFunction over two tensors.
//
// Broadcasting becomes a LoopNest whose innermost loop is as long as possible, and in which each
// operand either advances or repeats one value. That loop runs in chunks that stay in the cache. A
// chunk is converted to the working type, computed, clamped by the activation, and converted to the
// output's type. float32 and int64 need no conversion, and are read in place. Quantised values are
// computed in float, and rounded once at the end.

#include "runtime/kernels/math/binary_kernel.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/kernels/arrays/elements.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"

namespace gearbox::kernels {
namespace {

template <typename T>
void ClampRow(void* values, int64_t count, Range<T> bounds) {
  auto* row = static_cast<T*>(values);
  for (int64_t i = 0; i < count; ++i) row[i] = bounds.Clamp(row[i]);
}

}  // namespace

absl::Status BinaryKernel::CheckTypes(const Op& op) {
  const TfLiteType type = op.input(0).type();
  const bool is_predicate = function_.Has(BinaryFunction::kPredicate);
  const bool has_narrow_weights = function_.Has(BinaryFunction::kWeighted) &&
                                  type == kTfLiteInt16 && op.input(1).type() == kTfLiteInt8;
  if (!has_narrow_weights) {
    GEARBOX_RETURN_IF_ERROR(RequireType("the second input", op.input(1), type));
  }
  GEARBOX_RETURN_IF_ERROR(RequireOutputType(op, is_predicate ? kTfLiteBool : type));
  GEARBOX_ASSIGN_OR_RETURN(bounds_, ActivationRange(activation_));
  if (UsesScales(op)) {
    GEARBOX_RETURN_IF_ERROR(SetUpQuantized(op));
  } else {
    SetUpPlain(type);
  }
  if (is_predicate) writer_ = Converter::Cast(kTfLiteBool, kTfLiteBool);
  if (activation_ != kTfLiteActNone && row_ == function_.native) {
    return Unsupported("a fused activation cannot apply to ", TypeName(type));
  }
  return absl::OkStatus();
}

bool BinaryKernel::UsesScales(const Op& op) const {
  const TfLiteType type = op.input(0).type();
  if (function_.Has(BinaryFunction::kWeighted)) return kQuantizedTypes.contains(type);
  if (function_.Has(BinaryFunction::kNeedsScales)) {
    return type == kTfLiteInt8 || type == kTfLiteUInt8 || HasScale(op.input(0)) ||
           HasScale(op.input(1)) || HasScale(op.output());
  }
  return function_.Has(BinaryFunction::kReadsScales) && HasScale(op.input(0)) &&
         HasScale(op.input(1)) &&
         (function_.Has(BinaryFunction::kPredicate) || HasScale(op.output()));
}

absl::Status BinaryKernel::SetUpQuantized(const Op& op) {
  const TensorView a = op.input(0);
  const TensorView b = op.input(1);
  const TensorView output = op.output();
  GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the first input", a));
  GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the second input", b));
  float unit = 1;
  if (!function_.Has(BinaryFunction::kPredicate)) {
    GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the output", output));
    // Working in the output's steps keeps ties exact when the scales are in simple ratios.
    if (function_.Has(BinaryFunction::kHomogeneous)) unit = output.scale();
    writer_ = Converter::Quantize(output.type(), output.scale() / unit, output.zero_point());
  }
  a_reader_ = Converter::Dequantize(a.type(), a.scale() / unit, a.zero_point());
  b_reader_ = Converter::Dequantize(b.type(), b.scale() / unit, b.zero_point());
  bounds_ = {bounds_.min / unit, bounds_.max / unit};
  row_ = function_.real;
  return absl::OkStatus();
}

void BinaryKernel::SetUpPlain(TfLiteType type) {
  if (kIntegerTypes.contains(type)) {
    working_type_ = kTfLiteInt64;
    row_ = function_.integer;
  } else if (kFloatTypes.contains(type) || type == kTfLiteBool) {
    row_ = function_.real;
  } else {
    working_type_ = type;
    row_ = function_.native;
  }
  a_reader_ = b_reader_ = Converter::Cast(type, working_type_);
  writer_ = Converter::Cast(working_type_, type);
}

absl::Status BinaryKernel::Prepare(Op& op) {
  const Shape a = op.input(0).shape();
  const Shape b = op.input(1).shape();
  GEARBOX_ASSIGN_OR_RETURN(const Shape shape, BroadcastShapes(a, b));
  nest_ = LoopNest::Broadcasting(shape, {a, b, shape});
  return op.SetOutputShape(shape);
}

absl::Status BinaryKernel::CheckSecondOperand(TensorView operand) const {
  const bool divides = function_.Has(BinaryFunction::kNonZeroDivisor);
  if (working_type_ != kTfLiteInt64 ||
      !(divides || function_.Has(BinaryFunction::kNaturalExponent))) {
    return absl::OkStatus();
  }
  bool found = false;
  Chunk buffer;
  ForEachChunk(operand.elements(), [&](int64_t first, int64_t count) {
    const auto* values =
        static_cast<const int64_t*>(b_reader_.Read(operand.data<void>(), first, count, buffer));
    for (int64_t i = 0; i < count; ++i) found |= divides ? values[i] == 0 : values[i] < 0;
  });
  if (!found) return absl::OkStatus();
  return divides ? Invalid("an integer is divided by zero")
                 : Invalid("an integer is raised to a negative power");
}

void BinaryKernel::Activate(void* results, int64_t count) const {
  if (working_type_ == kTfLiteFloat32) {
    ClampRow(results, count, bounds_);
    return;
  }
  const int64_t max = std::isinf(bounds_.max) ? std::numeric_limits<int64_t>::max()
                                              : static_cast<int64_t>(bounds_.max);
  ClampRow<int64_t>(results, count, {static_cast<int64_t>(bounds_.min), max});
}

absl::Status BinaryKernel::Invoke(Op& op) {
  GEARBOX_RETURN_IF_ERROR(CheckSecondOperand(op.input(1)));
  ElementReader a;
  ElementReader b;
  GEARBOX_RETURN_IF_ERROR(a.Open(op.input(0)));
  GEARBOX_RETURN_IF_ERROR(b.Open(op.input(1)));
  void* output = op.output().data<void>();
  const LoopNest::Loop inner = nest_.inner();
  const int64_t a_step = inner.steps[0];
  const int64_t b_step = inner.steps[1];
  Chunk a_buffer;
  Chunk b_buffer;
  nest_.ForEach(1, [&](const LoopNest::Offsets& at) {
    ForEachChunk(inner.count, [&](int64_t first, int64_t count) {
      const void* a_values =
          a_reader_.Read(a.data(), at[0] + first * a_step, a_step == 0 ? 1 : count, a_buffer);
      const void* b_values =
          b_reader_.Read(b.data(), at[1] + first * b_step, b_step == 0 ? 1 : count, b_buffer);
      writer_.Write(output, at[2] + first, count, [&](void* results) {
        row_(a_values, a_step, b_values, b_step, results, count);
        if (activation_ != kTfLiteActNone) Activate(results, count);
      });
    });
  });
  return absl::OkStatus();
}

}  // namespace gearbox::kernels
