// SVDF. Each filter projects the input to one number and remembers its latest results; each unit
// sums the memories of `rank` filters, weighted by age.
//
// The state is [filters, memory], oldest first. One copy shifts all of it by one place. That moves
// each filter's oldest value into the last place of the filter before it, where the newest result
// then overwrites it. The filters of a unit are adjacent, so its sum is one dot product.

#include <algorithm>

#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/quantization.h"
#include "runtime/kernels/recurrent/fixed_point.h"
#include "runtime/kernels/recurrent/sequence_kernel.h"

namespace gearbox::kernels {
namespace {

enum Input : uint8_t { kFeatureWeights = 1, kTimeWeights, kBias, kState };

class SvdfCell final : public Cell {
 public:
  explicit SvdfCell(const TfLiteSVDFParams& params) : params_(params) {}

  absl::Status CheckTypes(const Op& op) override {
    if (params_.rank < 1) return Invalid("the rank is ", params_.rank, ", but must be positive");
    const bool integer = op.input(0).type() == kTfLiteInt8;
    GEARBOX_RETURN_IF_ERROR(
        CheckWeights(op, kFeatureWeights, integer ? TypeSet{kTfLiteInt8} : kFloatOrDynamicWeights));
    GEARBOX_RETURN_IF_ERROR(
        CheckWeights(op, kTimeWeights, integer ? TypeSet{kTfLiteInt16} : kFloatOrDynamicWeights));
    if (op.input(kBias).present()) {
      GEARBOX_RETURN_IF_ERROR(CheckInputType(op, kBias, {integer ? kTfLiteInt32 : kTfLiteFloat32}));
    }
    GEARBOX_RETURN_IF_ERROR(CheckState(op, kState, integer ? kTfLiteInt16 : kTfLiteFloat32));
    if (!integer) return absl::OkStatus();
    if (params_.activation != kTfLiteActRelu && params_.activation != kTfLiteActNone) {
      return Unsupported("with int8, the fused activation must be NONE or RELU");
    }
    GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the input", op.input(0)));
    return CheckPerTensorQuantized("the output", op.output());
  }

  absl::StatusOr<int64_t> Prepare(const Op& op, const CellSizes& sizes,
                                  ScratchPlan& scratch) override {
    GEARBOX_ASSIGN_OR_RETURN(filters_, RowsOfInput(op, kFeatureWeights));
    if (filters_ % params_.rank != 0) {
      return Invalid("the rank, ", params_.rank, ", does not divide the ", filters_, " filters");
    }
    GEARBOX_RETURN_IF_ERROR(
        features_.Prepare(op, kFeatureWeights, filters_, sizes.inputs, scratch));
    memory_ = std::max<int64_t>(op.input(kTimeWeights).shape().last(), 1);
    GEARBOX_RETURN_IF_ERROR(CheckInputShape(op, kTimeWeights, {filters_, memory_}));
    GEARBOX_RETURN_IF_ERROR(FitState(op, kState, sizes.batches, filters_ * memory_));
    GEARBOX_RETURN_IF_ERROR(CheckInputShape(op, kState, {sizes.batches, filters_ * memory_}));
    if (op.input(kBias).present()) GEARBOX_RETURN_IF_ERROR(CheckInputShape(op, kBias, {units()}));
    latest_ = scratch.Add<float>(filters_);
    return units();
  }

  absl::Status Begin(const Op& op) override { return features_.Begin(op); }

  void Step(const Op& op, int64_t batch, const void* input, const void* /*auxiliary*/,
            void* output) override {
    if (op.input(0).type() == kTfLiteInt8) {
      StepIntegers(op, ShiftState<int16_t>(op, batch), static_cast<const int8_t*>(input),
                   static_cast<int8_t*>(output));
    } else {
      StepFloats(op, ShiftState<float>(op, batch), static_cast<const float*>(input),
                 static_cast<float*>(output));
    }
  }

 private:
  int64_t units() const { return filters_ / params_.rank; }

  // Shifts a sequence's state, [filters, memory], to free the last place of each filter.
  template <typename T>
  T* ShiftState(const Op& op, int64_t batch) const {
    T* state = op.input(kState).data<T>() + batch * filters_ * memory_;
    std::copy(state + 1, state + filters_ * memory_, state);
    return state;
  }

  void StepFloats(const Op& op, float* state, const float* input, float* output) const {
    float* latest = latest_.In(op);
    std::fill_n(latest, filters_, 0.0F);
    features_.AddTo(op, input, params_.asymmetric_quantize_inputs, latest);
    for (int64_t i = 0; i < filters_; ++i) state[(i + 1) * memory_ - 1] = latest[i];
    const TensorView weights = op.input(kTimeWeights);
    const TensorView bias = op.input(kBias);
    const int64_t span = params_.rank * memory_;
    for (int64_t unit = 0; unit < units(); ++unit) {
      float sum = bias.present() ? bias.data<float>()[unit] : 0;
      for (int64_t i = unit * span; i < (unit + 1) * span; ++i)
        sum += WeightAt(weights, i) * state[i];
      output[unit] = sum;
    }
    Activate(params_.activation, output, units());
  }

  // As in TFLite, RELU acts only through the output's range.
  void StepIntegers(const Op& op, int16_t* state, const int8_t* input, int8_t* output) const {
    const auto scale = [&op](int index) { return op.input(index).scale(); };
    const FixedPointMultiplier to_state(scale(0) * scale(kFeatureWeights) / scale(kState));
    const FixedPointMultiplier to_output(scale(kState) * scale(kTimeWeights) / op.output().scale());
    const int32_t* latest = features_.Sums(op, input, op.input(0).zero_point());
    for (int64_t i = 0; i < filters_; ++i) {
      state[(i + 1) * memory_ - 1] = SaturateToInt16(to_state.Apply(latest[i]));
    }
    const int16_t* weights = op.input(kTimeWeights).data<int16_t>();
    const TensorView bias = op.input(kBias);
    const int64_t span = params_.rank * memory_;
    for (int64_t unit = 0; unit < units(); ++unit) {
      int64_t sum = bias.present() ? bias.data<int32_t>()[unit] : 0;
      for (int64_t i = unit * span; i < (unit + 1) * span; ++i)
        sum += int64_t{weights[i]} * state[i];
      const int64_t value = to_output.ApplyWide(sum);
      output[unit] =
          static_cast<int8_t>(std::clamp<int64_t>(value + op.output().zero_point(), -128, 127));
    }
  }

  TfLiteSVDFParams params_;
  int64_t filters_ = 0;
  int64_t memory_ = 0;
  Projection features_;
  ScratchArray<float> latest_;
};

class Svdf final : public SequenceKernel {
  absl::StatusOr<Layer> Describe(const Op& op) const override {
    return Layer{Layer::Layout::kOneStep,
                 std::make_unique<SvdfCell>(op.options<TfLiteSVDFParams>())};
  }
};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(SVDF, kRecurrent.Inputs(3, 5).Types({kTfLiteFloat32, kTfLiteInt8}), Svdf)
