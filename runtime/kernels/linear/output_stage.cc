#include "runtime/kernels/linear/output_stage.h"

#include <algorithm>
#include <cstdlib>

#include "base/status_macros.h"
#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/linear/simd.h"
#include "runtime/kernels/linear/small_code.h"

namespace gearbox::kernels {
namespace {

using Int64Pairs = int64_t __attribute__((vector_size(sizeof(Lanes<int32_t>))));
using Uint64Pairs = uint64_t __attribute__((vector_size(sizeof(Lanes<int32_t>))));

GEARBOX_INLINE Int64Pairs LowHalves(Int64Pairs pairs) {
  return reinterpret_cast<Int64Pairs>(reinterpret_cast<Uint64Pairs>(pairs) << 32) >> 32;
}

GEARBOX_INLINE Lanes<int32_t> WrappingAdd(Lanes<int32_t> a, Lanes<int32_t> b) {
  return Convert<int32_t>(Convert<uint32_t>(a) + Convert<uint32_t>(b));
}

// FixedPointMultiplier::Apply for factors below 1. Lanes are multiplied in place, as the two halves
// of 64-bit ones, which saves widening and narrowing them.
GEARBOX_INLINE Lanes<int32_t> Scale(Lanes<int32_t> values, Lanes<int32_t> mantissas,
                                    Lanes<int32_t> shifts) {
  const auto a = reinterpret_cast<Int64Pairs>(values);
  const auto b = reinterpret_cast<Int64Pairs>(mantissas);
  const auto even = reinterpret_cast<Uint64Pairs>(LowHalves(a) * LowHalves(b) + (1 << 30));
  const auto odd = reinterpret_cast<Uint64Pairs>((a >> 32) * (b >> 32) + (1 << 30));
  const auto high = reinterpret_cast<Lanes<int32_t>>(((even >> 31) & 0xFFFFFFFFU) |
                                                     ((odd << 1) & 0xFFFFFFFF00000000U));
  // A comparison gives -1 where it holds.
  const auto mask = Convert<int32_t>(((Lanes<uint32_t>{} + 1) << Convert<uint32_t>(shifts)) - 1);
  return (high >> shifts) - ((high & mask) > (mask >> 1) - (high < 0));
}

float ScaleOf(TensorView weights, int64_t channel) {
  const auto scales = static_cast<int64_t>(weights.scales().size());
  return weights.scale(scales > 1 ? channel % scales : 0);
}

}  // namespace

struct OutputLoops {
  using Block = OutputStage::Block;

  template <typename T>
  GEARBOX_INLINE static T* FirstOutput(const OutputStage* stage, const Block& block) {
    return static_cast<T*>(stage->output_) + block.first_row * stage->channels_ +
           block.first_channel;
  }

  template <typename Sum>
  GEARBOX_INLINE static void ToFloat(const OutputStage* stage, const Block block) {
    const Range<float> range = stage->real_range_;
    const int64_t stride = stage->channels_;
    const float* bias = stage->bias_.data() + block.first_channel;
    const float* scales = stage->scales_.data() + block.first_channel;
    for (int64_t row = 0; row < block.rows; ++row) {
      const Sum* sums = static_cast<const Sum*>(block.sums) + row * block.stride;
      float* output = FirstOutput<float>(stage, block) + row * stride;
      for (int64_t i = 0; i < block.channels; i += kLanes) {
        Lanes<float> values = Convert<float>(Load(sums + i));
        if constexpr (std::is_integral_v<Sum>) values *= Load(scales + i) * block.input_scale;
        Store<float>(Clamp<float>(values + Load(bias + i), range.min, range.max), output + i,
                     block.channels - i);
      }
    }
  }

  // Serves int8 and uint8 alike.
  GEARBOX_INLINE static void ToBytes(const OutputStage* stage, const Block block) {
    const Range<int32_t> range = stage->range_;
    const int32_t zero_point = stage->zero_point_;
    const int64_t stride = stage->channels_;
    const int32_t* bias = stage->integer_bias_.data() + block.first_channel;
    const int32_t* mantissas = stage->mantissas_.data() + block.first_channel;
    const int32_t* shifts = stage->shifts_.data() + block.first_channel;
    auto* output = FirstOutput<uint8_t>(stage, block);
    for (int64_t row = 0; row < block.rows; ++row) {
      const int32_t* sums = static_cast<const int32_t*>(block.sums) + row * block.stride;
      for (int64_t i = 0; i < block.channels; i += kLanes) {
        const Lanes<int32_t> scaled = Scale(WrappingAdd(Load(sums + i), Load(bias + i)),
                                            Load(mantissas + i), Load(shifts + i));
        Store<uint8_t>(Convert<uint8_t>(Clamp<int32_t>(scaled, range.min, range.max) + zero_point),
                       output + row * stride + i, block.channels - i);
      }
    }
  }

  // The stored value for the sum at `index`, less the zero point and not yet clamped.
  static int32_t Scaled(const OutputStage& stage, const void* sums, int64_t index,
                        int64_t channel) {
    if (stage.arithmetic_ == Arithmetic::kWide) {
      const float sum = static_cast<const float*>(sums)[index] + stage.bias_[channel];
      return RoundToQuantized<int16_t>(sum * stage.scales_[channel], stage.zero_point_) -
             stage.zero_point_;
    }
    const int32_t sum = static_cast<const int32_t*>(sums)[index];
    if (stage.output_type_ == kTfLiteInt32) return sum;
    return stage.multipliers_[channel].ApplyWide(int64_t{sum} + stage.integer_bias_[channel]);
  }

  // Replaces what ToBytes wrote in the channels where its sums may have wrapped.
  GEARBOX_SMALL_CODE static void RedoWideChannels(const OutputStage* stage, const Block& block) {
    for (const int64_t channel : stage->wide_channels_) {
      const int64_t i = channel - block.first_channel;
      if (i < 0 || i >= block.channels) continue;
      for (int64_t row = 0; row < block.rows; ++row) {
        const int32_t scaled = Scaled(*stage, block.sums, row * block.stride + i, channel);
        FirstOutput<uint8_t>(stage, block)[row * stage->channels_ + i] =
            static_cast<uint8_t>(stage->range_.Clamp(scaled) + stage->zero_point_);
      }
    }
  }

  template <typename T>
  static void ToIntegers(const OutputStage* stage, const Block& block) {
    for (int64_t row = 0; row < block.rows; ++row) {
      T* output = FirstOutput<T>(stage, block) + row * stage->channels_;
      for (int64_t i = 0; i < block.channels; ++i) {
        const int32_t scaled =
            Scaled(*stage, block.sums, row * block.stride + i, block.first_channel + i);
        output[i] = static_cast<T>(stage->range_.Clamp(scaled) + stage->zero_point_);
      }
    }
  }
};

absl::Status OutputStage::Begin(const Operands& operands, Arithmetic arithmetic) {
  arithmetic_ = arithmetic;
  output_ = operands.output.data<void>();
  if (!configured_) GEARBOX_RETURN_IF_ERROR(Configure(operands));
  configured_ = true;
  if (operands.bias.present()) ReadBias(operands.bias);
  return absl::OkStatus();
}

GEARBOX_SMALL_CODE absl::Status OutputStage::Configure(const Operands& operands) {
  const TensorView output = operands.output;
  output_type_ = output.type();
  channels_ = output.shape().last();
  GEARBOX_ASSIGN_OR_RETURN(real_range_, ActivationRange(operands.activation));
  range_ = {std::numeric_limits<int32_t>::min(), std::numeric_limits<int32_t>::max()};
  if (output_type_ != kTfLiteFloat32 && output_type_ != kTfLiteInt32) {
    GEARBOX_ASSIGN_OR_RETURN(range_, QuantizedActivationRange(operands.activation, output));
    zero_point_ = output.zero_point();
    range_ = {range_.min - zero_point_, range_.max - zero_point_};
  }
  if (arithmetic_ == Arithmetic::kInteger) {
    integer_bias_.assign(channels_ + kLanes, 0);
    if (output_type_ != kTfLiteInt32) ConfigureMultipliers(operands);
    return absl::OkStatus();
  }
  bias_.assign(channels_ + kLanes, 0);
  scales_.assign(channels_ + kLanes, 1);
  if (arithmetic_ == Arithmetic::kFloat) return absl::OkStatus();
  const float ratio =
      arithmetic_ == Arithmetic::kWide ? operands.input.scale() / output.scale() : 1;
  for (int64_t channel = 0; channel < channels_; ++channel) {
    scales_[channel] = ScaleOf(operands.weights, channel) * ratio;
  }
  return absl::OkStatus();
}

GEARBOX_SMALL_CODE void OutputStage::ConfigureMultipliers(const Operands& operands) {
  multipliers_.resize(channels_);
  mantissas_.assign(channels_ + kLanes, 0);
  shifts_.assign(channels_ + kLanes, 0);
  bool all_below_one = true;
  for (int64_t channel = 0; channel < channels_; ++channel) {
    const FixedPointMultiplier multiplier(double{operands.input.scale()} *
                                          ScaleOf(operands.weights, channel) /
                                          operands.output.scale());
    multipliers_[channel] = multiplier;
    mantissas_[channel] = multiplier.mantissa();
    shifts_[channel] = multiplier.right_shift();
    all_below_one = all_below_one && multiplier.left_shift() == 0;
  }
  if (!all_below_one) mantissas_.clear();
}

void OutputStage::ReadBias(TensorView bias) {
  if (arithmetic_ == Arithmetic::kInteger) {
    std::copy_n(bias.data<int32_t>(), channels_, integer_bias_.begin());
    wide_channels_.clear();
    for (int64_t channel = 0; channel < channels_; ++channel) {
      if (std::abs(int64_t{integer_bias_[channel]}) > 1 << 30) wide_channels_.push_back(channel);
    }
  } else {
    Converter::Cast(bias.type(), kTfLiteFloat32)
        .Run(bias.data<void>(), 0, bias_.data(), 0, channels_);
  }
}

void OutputStage::Write(const Block& block) const {
  if (arithmetic_ == Arithmetic::kFloat) {
    Vectorized<OutputLoops::ToFloat<float>>(this, block);
  } else if (arithmetic_ == Arithmetic::kDynamic) {
    Vectorized<OutputLoops::ToFloat<int32_t>>(this, block);
  } else if (output_type_ == kTfLiteInt32) {
    OutputLoops::ToIntegers<int32_t>(this, block);
  } else if (output_type_ == kTfLiteInt16) {
    OutputLoops::ToIntegers<int16_t>(this, block);
  } else if (mantissas_.empty()) {
    OutputLoops::ToIntegers<uint8_t>(this, block);
  } else {
    Vectorized<OutputLoops::ToBytes>(this, block);
    OutputLoops::RedoWideChannels(this, block);
  }
}

}  // namespace gearbox::kernels
