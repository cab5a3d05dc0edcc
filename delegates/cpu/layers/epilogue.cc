// An epilogue is the list of elementwise ops that follow a layer. The layer calls it on each block
// of output that it has just written, so the ops work in place, in the cache, and their inputs
// never exist as whole tensors. Wherever the second operand allows it, pixels run on as one long
// row, so that few channels leave no vector half empty.

#include "delegates/cpu/layers/epilogue.h"

#include <algorithm>
#include <cstring>

#include "delegates/cpu/layers/weights.h"

namespace gearbox::cpu {
namespace {

// A constant pixel of few channels is repeated to this many elements.
constexpr int kRepeatedElements = 2048;

const void* RepeatedPixel(graph::WeightStore& store, graph::Value constant, int64_t pixels) {
  const size_t bytes = BytesFor(constant.type(), constant.elements());
  return store.Get(KeyFor(constant, "repeated", pixels), bytes * pixels, [&](void* repeated) {
    constant.ReadConstant(repeated);
    for (int64_t pixel = 1; pixel < pixels; ++pixel)
      std::memcpy(static_cast<char*>(repeated) + pixel * bytes, repeated, bytes);
    return true;
  });
}

}  // namespace

int64_t Epilogue::Cycles(int64_t elements) const {
  int64_t per_vector = 0;
  for (const Step& step : steps_) per_vector += step.op >= compute::Elementwise::kLogistic ? 10 : 3;
  return per_vector * elements / kernels_.lanes;
}

bool Epilogue::Prepare(graph::WeightStore& store, Buffers& buffers) {
  for (Step& step : steps_) {
    if (!step.operand.is_constant()) {
      operands_.push_back(step.operand.present() ? buffers.Read(step.operand)
                                                 : buffers.Constant(&step.scalar));
      continue;
    }
    const bool repeats = step.cycle == 1 && step.operand_channels == channels_ && channels_ > 1 &&
                         channels_ < 2 * kernels_.lanes &&
                         step.period >= kRepeatedElements / channels_;
    if (repeats) {
      step.period = 1;
      step.cycle = kRepeatedElements / channels_;
    }
    const void* data = repeats ? RepeatedPixel(store, step.operand, step.cycle)
                               : DenseConstant(store, step.operand);
    if (data == nullptr) return false;
    operands_.push_back(buffers.Constant(data));
  }
  return true;
}

void Epilogue::OfferSum(absl::FunctionRef<bool(compute::Limits limits)> takes) {
  if (steps_.empty()) return;
  const Step& step = steps_.front();
  if (step.op != compute::Elementwise::kAdd || step.is_on_bytes() || step.operand_is_scalar ||
      step.cycle != pixels_ || !takes(step.limits)) {
    return;
  }
  addend_ = operands_.front();
  addend_channels_ = step.operand_channels;
  steps_.erase(steps_.begin());
  operands_.erase(operands_.begin());
}

void Epilogue::Run(const char* in, char* out, int64_t first_pixel, int64_t pixels,
                   Range channels) const {
  for (size_t index = 0; index < steps_.size(); ++index, in = out) {
    if (steps_[index].is_on_bytes()) {
      RunStep<uint8_t>(index, in, out, first_pixel, pixels, channels);
    } else {
      RunStep<float>(index, in, out, first_pixel, pixels, channels);
    }
  }
}

template <typename T>
void Epilogue::RunStep(size_t index, const char* in, char* out, int64_t first_pixel, int64_t pixels,
                       Range channels) const {
  const Step& step = steps_[index];
  const auto block_of = [&](int64_t pixel, int64_t count, Range part) {
    const int64_t at = pixel * channels_ + part.begin;
    return compute::Operands<T>{reinterpret_cast<const T*>(in) + at, reinterpret_cast<T*>(out) + at,
                                count, part.size(), channels_};
  };
  const bool is_scalar = step.operand_is_scalar;
  const int edge =
      is_scalar ? channels.end : std::clamp(step.operand_channels, channels.begin, channels.end);
  // Either each pixel of a block has its own pixel of the operand, or they all share one.
  const bool advances = step.period == 1 && step.cycle > 1;
  for (int64_t done = 0; done < pixels && edge > channels.begin;) {
    int64_t count = pixels - done;
    int64_t source = 0;
    if (step.cycle > 1) {
      const int64_t pixel = first_pixel + done;
      source = pixel / step.period % step.cycle;
      count = std::min(count, advances ? step.cycle - source : step.period - pixel % step.period);
    }
    compute::Operands<T> block = block_of(done, count, {channels.begin, edge});
    block.operand = reinterpret_cast<const T*>(operands_[index]->data) +
                    source * step.operand_channels + (is_scalar ? 0 : channels.begin);
    block.operand_stride = advances ? step.operand_channels : 0;
    block.operand_is_scalar = is_scalar;
    if (block.columns == block.stride && block.operand_stride == (is_scalar ? 0 : block.stride)) {
      block.columns *= std::exchange(block.rows, 1);
    }
    Apply(step, block);
    done += count;
  }
  if (edge == channels.end) return;
  // Limiting a channel twice does no harm, and a whole vector is much faster than part of one.
  const int whole_vector = std::max(channels.begin, channels.end - kernels_.lanes);
  Step only_limits;
  only_limits.limits = step.limits;
  Apply(only_limits, block_of(0, pixels, {std::min(edge, whole_vector), channels.end}));
}

void Epilogue::Apply(const Step& step, const compute::Operands<float>& block) const {
  compute::KernelsForRows(kernels_, block.columns).elementwise({step.op, block, step.limits});
}

void Epilogue::Apply(const Step& step, const compute::Operands<uint8_t>& block) const {
  if (step.arithmetic) return kernels_.combine_bytes(*step.arithmetic, block);
  kernels_.look_up_bytes(step.table, block);
}

}  // namespace gearbox::cpu
