// Ops that normalise along the last axis: SOFTMAX, LOG_SOFTMAX, L2_NORMALIZATION and
// LOCAL_RESPONSE_NORMALIZATION.
//
// Each row is converted to float in working memory, normalised there, and converted to the output's
// type, so each op is written once. Softmax subtracts the row's largest value first, so that with a
// positive beta no exponential overflows. int16 softmax has its own arithmetic, in
// int16_softmax.cc.

#include <algorithm>
#include <cmath>
#include <limits>

#include "compute/portable.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/linear/scratch.h"
#include "runtime/kernels/linear/simd.h"
#include "runtime/kernels/vision/int16_softmax.h"
#include "runtime/kernels/vision/reals.h"

namespace gearbox::kernels {
namespace {

constexpr TypeSet kRowTypes = {kTfLiteFloat32, kTfLiteInt8, kTfLiteUInt8};

// Computes each row in float, whatever the types.
class RowKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckReals("the input", op.input(0), {op.input(0).type()}));
    return CheckReals("the output", op.output(), OutputTypes(op.input(0).type()));
  }

  absl::Status Prepare(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckRank("the input", op.input(0), 1, kMaxRank));
    const Shape shape = op.input(0).shape();
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(shape));
    ScratchPlan scratch;
    row_ = scratch.Add<float>(shape.last());
    AddScratch(scratch, shape.last());
    return scratch.Request(op);
  }

  absl::Status Invoke(Op& op) override {
    const int64_t depth = op.input(0).shape().last();
    const int64_t count = op.input(0).elements();
    float* row = row_.In(op);
    for (int64_t first = 0; first < count; first += depth) {
      ReadReals(op.input(0), first, depth, row);
      Normalize(op, row, depth);
      WriteReals(row, first, depth, op.output());
    }
    return absl::OkStatus();
  }

 protected:
  virtual TypeSet OutputTypes(TfLiteType input) const { return {input}; }
  virtual void AddScratch(ScratchPlan& /*scratch*/, int64_t /*depth*/) {}
  // `row` has room up to a whole number of vectors.
  virtual void Normalize(const Op& op, float* row, int64_t depth) const = 0;

 private:
  ScratchArray<float> row_;
};

constexpr int64_t WholeVectors(int64_t depth) { return (depth + kLanes - 1) / kLanes * kLanes; }

// Replaces each x by (x - the largest) * beta, and pads the last vector with minus infinity.
GEARBOX_INLINE void SubtractLargest(float* row, int64_t depth, float beta) {
  float* const end = row + WholeVectors(depth);
  std::fill(row + depth, end, row[0]);
  Lanes<float> lanes = Load(row);
  for (const float* at = row; at != end; at += kLanes) lanes = Load(at) > lanes ? Load(at) : lanes;
  float largest = lanes[0];
  for (int lane = 1; lane < kLanes; ++lane) largest = std::max(largest, float{lanes[lane]});
  for (float* at = row; at != end; at += kLanes) Store<float>((Load(at) - largest) * beta, at);
  std::fill(row + depth, end, -std::numeric_limits<float>::infinity());
}

GEARBOX_INLINE float SumOfLanes(Lanes<float> lanes) {
  float sum = 0;
  for (int lane = 0; lane < kLanes; ++lane) sum += lanes[lane];
  return sum;
}

GEARBOX_INLINE void SoftmaxOfRow(float* row, int64_t depth, float beta) {
  SubtractLargest(row, depth, beta);
  compute::Exp(row, WholeVectors(depth), row);
  Lanes<float> sums = {};
  for (int64_t i = 0; i < depth; i += kLanes) sums += Load(row + i);
  const float reciprocal = 1 / SumOfLanes(sums);
  for (int64_t i = 0; i < depth; i += kLanes) Store<float>(Load(row + i) * reciprocal, row + i);
}

GEARBOX_INLINE void LogSoftmaxOfRow(float* row, int64_t depth) {
  SubtractLargest(row, depth, 1);
  Lanes<float> sums = {};
  for (int64_t i = 0; i < depth; i += kLanes) {
    float powers[kLanes];
    compute::Exp(row + i, kLanes, powers);
    sums += Load(powers);
  }
  const float log_sum = std::log(SumOfLanes(sums));
  for (int64_t i = 0; i < depth; i += kLanes) Store<float>(Load(row + i) - log_sum, row + i);
}

class Softmax final : public RowKernel {
  TypeSet OutputTypes(TfLiteType input) const override {
    return kQuantizedTypes.contains(input) ? TypeSet{input, kTfLiteInt16} : TypeSet{input};
  }

  absl::Status Invoke(Op& op) override {
    const TensorView input = op.input(0);
    const TensorView output = op.output();
    if (input.type() != kTfLiteInt16 || output.zero_point() != 0 ||
        std::abs(output.scale() * 32768 - 1) > 0.001F) {
      return RowKernel::Invoke(op);
    }
    const int64_t depth = input.shape().last();
    Int16Softmax(input.data<int16_t>(), input.elements() / depth, depth, input.scale() * Beta(op),
                 output.data<int16_t>());
    return absl::OkStatus();
  }

  void Normalize(const Op& op, float* row, int64_t depth) const override {
    Vectorized<SoftmaxOfRow>(row, depth, Beta(op));
  }

  static float Beta(const Op& op) { return op.options<TfLiteSoftmaxParams>().beta; }
};

class LogSoftmax final : public RowKernel {
  void Normalize(const Op& /*op*/, float* row, int64_t depth) const override {
    Vectorized<LogSoftmaxOfRow>(row, depth);
  }
};

class L2Normalization final : public RowKernel {
  absl::Status CheckTypes(const Op& op) override {
    if (op.options<TfLiteL2NormParams>().activation != kTfLiteActNone) {
      return Unsupported("the fused activation must be NONE");
    }
    return RowKernel::CheckTypes(op);
  }

  void Normalize(const Op& /*op*/, float* row, int64_t depth) const override {
    constexpr float kSmallestNorm = 1e-6F;
    Lanes<float> sums = {};
    int64_t done = 0;
    for (; done + kLanes <= depth; done += kLanes) sums += Load(row + done) * Load(row + done);
    float squares = 0;
    for (int lane = 0; lane < kLanes; ++lane) squares += sums[lane];
    for (; done < depth; ++done) squares += row[done] * row[done];
    const float norm = std::max(std::sqrt(squares), kSmallestNorm);
    for (int64_t i = 0; i < depth; ++i) row[i] /= norm;
  }
};

class LocalResponseNormalization final : public RowKernel {
  absl::Status CheckTypes(const Op& op) override {
    const int radius = op.options<TfLiteLocalResponseNormParams>().radius;
    if (radius < 0) return Invalid("the radius is ", radius, ", but must not be negative");
    return RowKernel::CheckTypes(op);
  }

  void AddScratch(ScratchPlan& scratch, int64_t depth) override {
    running_squares_ = scratch.Add<double>(2, depth);
  }

  // Running sums make the time independent of the radius. They start afresh in each block of a
  // window's length, from both of its ends, so that a window is the sum of at most two. Differences
  // of sums would let one huge value spoil the rest of the row.
  void Normalize(const Op& op, float* row, int64_t depth) const override {
    const auto& params = op.options<TfLiteLocalResponseNormParams>();
    const int64_t span = 2 * int64_t{params.radius} + 1;
    double* rising = running_squares_.In(op);
    double* falling = rising + depth;
    for (int64_t first = 0; first < depth; first += span) {
      const int64_t end = std::min(first + span, depth);
      double sum = 0;
      for (int64_t i = first; i < end; ++i) rising[i] = sum += double{row[i]} * row[i];
      sum = 0;
      for (int64_t i = end; i-- > first;) falling[i] = sum += double{row[i]} * row[i];
    }
    for (int64_t i = 0; i < depth; ++i) {
      const int64_t first = std::max<int64_t>(i - params.radius, 0);
      const int64_t end = std::min(i + params.radius + 1, depth);
      const int64_t border = std::min((first / span + 1) * span, end);
      const double sum = first % span == 0 ? rising[end - 1]
                                           : falling[first] + (border < end ? rising[end - 1] : 0);
      row[i] *= std::pow(params.bias + params.alpha * static_cast<float>(sum), -params.beta);
    }
  }

  ScratchArray<double> running_squares_;
};

constexpr Signature kWithOptions = Signature().With(Signature::kOptions);
constexpr TypeSet kSoftmaxTypes = kRowTypes | TypeSet{kTfLiteInt16, kTfLiteFloat16};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(SOFTMAX, kWithOptions.Types(kSoftmaxTypes), Softmax)
GEARBOX_KERNEL(LOG_SOFTMAX, Signature().Types(kRowTypes), LogSoftmax)
GEARBOX_KERNEL(L2_NORMALIZATION, kWithOptions.Types(kRowTypes), L2Normalization)
GEARBOX_KERNEL(LOCAL_RESPONSE_NORMALIZATION, kWithOptions.Types({kTfLiteFloat32}),
               LocalResponseNormalization)
