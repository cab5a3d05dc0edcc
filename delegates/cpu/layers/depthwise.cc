// Depthwise convolution. Quantised numbers are computed as floats too: their sums are whole numbers
// that a float holds exactly, and without VNNI no integer instruction does the job as cheaply.
// With dynamic range, both sides are the real values that their steps stand for. Under a depth
// multiplier, each channel of the input is first repeated.

#include <algorithm>
#include <array>

#include "delegates/cpu/layers/layers.h"
#include "delegates/cpu/layers/weights.h"

namespace gearbox::cpu {
namespace {

constexpr int kMostRowsOfTaps = 64;
// Keeps a sum of products of 9-bit numbers below 2^23. A larger bias rounds it in its 24th bit.
constexpr int kMostQuantizedTaps = 128;
constexpr int64_t kMostRingBytes = 8 << 20;

int ReachOf(const WindowAxis& axis) { return (axis.filter - 1) * axis.dilation + 1; }

// From the back, so `to` may be `from`.
void RepeatEach(const float* from, int64_t count, int times, float* to) {
  if (times == 2 && from != to) {
    for (int64_t at = 0; at < count; ++at) to[2 * at] = to[2 * at + 1] = from[at];
    return;
  }
  while (count-- > 0) std::fill_n(to + count * times, times, float{from[count]});
}

class Depthwise : public Layer {
 public:
  Depthwise(const compute::Kernels& kernels, const graph::Node& node, const Geometry& geometry)
      : Layer(kernels, geometry.input, geometry.output),
        filter_(node.input(1)),
        rows_(geometry.rows),
        columns_(geometry.columns),
        is_quantized_(input.is_bytes()),
        scaling_(node) {
    const int64_t taps = int64_t{rows_.filter} * columns_.filter;
    traits.name = "Depthwise";
    traits.weight_bytes = filter_.elements() * int64_t{sizeof(float)};
    traits.cycles = output.elements() * (taps * 2 / 3 + (is_quantized_ ? 3 : 1)) / kernels.lanes;
    traits.wanted_input = compute::Encoding::kFloat32;
    traits.outputs = Outputs::kAny;
    traits.image_quantizing = ImageQuantizingOf(node);
  }

  Range InputRows(Range rows) const override { return RowsUnder(rows_, rows); }

  bool Prepare(graph::WeightStore& store) override {
    if (has_ring()) ring_at_ = ReserveScratch(WideRowBytes() * RingRows());
    if (is_quantized_) {
      scaling_.float_bias.assign(scaling_.integer_bias.begin(), scaling_.integer_bias.end());
      sums_at_ = ReserveScratch(sizeof(float) * output.width * output.channels);
    }
    weights_ = static_cast<const float*>(
        filter_.type() == kTfLiteFloat32 ? DenseConstant(store, filter_) : Widen(store));
    return weights_ != nullptr;
  }

  void Run(const Job& job) const override {
    const Rows ring = {job.scratch + ring_at_, WideRowBytes(), RingRows()};
    int widened = 0;
    for (int row = job.rows.begin; row < job.rows.end; ++row) {
      if (has_ring()) {
        const Range needed = InputRows({row, row + 1});
        for (widened = std::max(widened, needed.begin); widened < needed.end; ++widened) {
          FillRingRow(job, job.input.At(widened), reinterpret_cast<float*>(ring.At(widened)));
        }
      }
      char* out = job.output.At(row);
      char* sums = is_quantized_ ? job.scratch + sums_at_ : out;
      SumRow(has_ring() ? ring : job.input, row, reinterpret_cast<float*>(sums));
      if (is_quantized_) {
        kernels_.requantize({sums, true, output.channels, rescaling(), output.width,
                             output.channels, out, output.channels});
      }
      epilogue.RunInPlace(out, int64_t{row} * output.width, output.width, job.channels);
    }
  }

 private:
  bool converts_input() const { return input.is_bytes() || quantizes_images(); }
  bool has_ring() const { return converts_input() || input.channels != output.channels; }

  void FillRingRow(const Job& job, const char* row, float* to) const {
    const int64_t count = int64_t{input.width} * input.channels;
    if (converts_input()) {
      ConvertInput(kernels_, job, input.format, row, count, compute::Encoding::kFloat32, to);
    }
    if (input.channels == output.channels) return;
    RepeatEach(converts_input() ? to : reinterpret_cast<const float*>(row), count,
               output.channels / input.channels, to);
  }

  const void* Widen(graph::WeightStore& store) const {
    const graph::WeightKey key = KeyFor(filter_, quantizes_images() ? "dequantised" : "widened");
    return PackedFrom(
        store, key, traits.weight_bytes, filter_, [this](const void* dense, void* wide) {
          const int64_t count = filter_.elements();
          kernels_.recode(dense, FormatOf(filter_), count, compute::Encoding::kFloat32, wide);
          for (int64_t at = 0; quantizes_images() && at < count; ++at) {
            static_cast<float*>(wide)[at] *= scaling_.scales[at % output.channels];
          }
        });
  }

  size_t WideRowBytes() const {
    return AlignedWithSlack(sizeof(float) * input.width * output.channels);
  }
  int RingRows() const { return std::min(ReachOf(rows_), input.height); }
  compute::Rescaling rescaling() const {
    return {scaling_.scales.data(), scaling_.limits, output.format};
  }

  void SumRow(const Rows& floats, int row, float* out) const {
    const int y = row % output.height;
    const int top = row / output.height * input.height;
    const WindowAxis::Taps taps = rows_.TapsAt(y);
    const ptrdiff_t channels = output.channels;
    std::array<const float*, kMostRowsOfTaps> rows;
    for (int tap = 0; tap < taps.count(); ++tap) {
      const int source = top + static_cast<int>(rows_.InputAt(y, taps.begin + tap));
      rows[tap] = reinterpret_cast<const float*>(floats.At(source));
    }
    const int first_tap = taps.count() > 0 ? taps.begin : 0;
    compute::DepthwiseRun run = {rows.data(),
                                 taps.count(),
                                 input.width,
                                 channels,
                                 -columns_.pad_before,
                                 columns_.filter,
                                 columns_.stride,
                                 columns_.dilation,
                                 weights_ + channels * first_tap * columns_.filter,
                                 scaling_.float_bias.data(),
                                 output.channels,
                                 out,
                                 output.width,
                                 channels,
                                 is_quantized_ ? compute::Limits() : scaling_.limits};
    const int step = columns_.dilation;
    if (step == 1 || columns_.stride != 1 || columns_.pad_before % step != 0 ||
        std::min(input.width, output.width) < step) {
      return kernels_.depthwise(run);
    }
    // Every step-th pixel forms a row of its own, on which the window is dense.
    run.input_pitch = run.out_pitch = channels * step;
    run.start /= step;
    run.dilation = 1;
    for (int phase = 0; phase < step; ++phase) {
      run.out = out + phase * channels;
      run.input_pixels = static_cast<int>(DivideUp(input.width - phase, step));
      run.out_pixels = static_cast<int>(DivideUp(output.width - phase, step));
      kernels_.depthwise(run);
      for (int tap = 0; tap < taps.count(); ++tap) rows[tap] += channels;
    }
  }

  graph::Value filter_;  // Valid until Prepare returns.
  WindowAxis rows_;
  WindowAxis columns_;
  bool is_quantized_;
  OutputScaling scaling_;
  const float* weights_ = nullptr;
  size_t sums_at_ = 0;  // For bytes: a row of sums, which a second pass rescales.
  size_t ring_at_ = 0;  // If has_ring(): the input's latest rows, as floats.
};

}  // namespace

std::unique_ptr<Layer> MakeDepthwise(const compute::Kernels& kernels, const graph::Node& node,
                                     const Geometry& geometry) {
  // The kernel slides along rows, so a single column is laid flat.
  const bool is_column =
      geometry.input.width == 1 && geometry.output.width == 1 && geometry.columns.filter == 1;
  const Geometry flat = is_column ? geometry.Transposed() : geometry;
  const Image& from = flat.input;
  const int channels = flat.output.channels;
  if ((channels < kernels.lanes && node.input(1).type() != kTfLiteFloat32) ||
      flat.rows.filter > kMostRowsOfTaps) {
    return {};
  }
  const int64_t ring = int64_t{from.width} * channels * std::min(ReachOf(flat.rows), from.height);
  const bool has_ring = node.input(1).type() != kTfLiteFloat32 || channels != from.channels;
  if ((has_ring && ring * int64_t{sizeof(float)} > kMostRingBytes) ||
      (from.is_bytes() && int64_t{flat.rows.filter} * flat.columns.filter > kMostQuantizedTaps)) {
    return {};
  }
  return std::make_unique<Depthwise>(kernels, node, flat);
}

}  // namespace gearbox::cpu
