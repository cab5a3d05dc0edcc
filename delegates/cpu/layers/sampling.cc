// Pooling and resizing. They do little arithmetic, and gain most from
// keeping a chain unbroken.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

#include "delegates/cpu/layers/copy_run.h"
#include "delegates/cpu/layers/layers.h"
#include "delegates/cpu/layers/weights.h"

namespace gearbox::cpu {
namespace {

constexpr int kMostRowsOfTaps = 32;
// Averages of bytes round correctly up to this.
constexpr int kMostTaps = 1024;

class Pooling : public Layer {
 public:
  Pooling(const compute::Kernels& kernels, const Geometry& geometry, bool averages,
          compute::Limits limits)
      : Layer(kernels, geometry.input, geometry.output),
        rows_(geometry.rows),
        columns_(geometry.columns),
        averages_(averages),
        limits_(limits) {
    traits.name = averages ? "AveragePool" : "MaxPool";
    traits.cycles =
        output.pixels() * DivideUp(output.channels, kernels.lanes) * rows_.filter * columns_.filter;
  }

  Range InputRows(Range rows) const override { return RowsUnder(rows_, rows); }

  void Run(const Job& job) const override {
    for (int row = job.rows.begin; row < job.rows.end; ++row) {
      const Range under = InputRows({row, row + 1});
      std::array<const void*, kMostRowsOfTaps> rows;
      for (int tap = 0; tap < under.size(); ++tap) rows[tap] = job.input.At(under.begin + tap);
      char* out = job.output.At(row);
      kernels_.pool({averages_, input.format, rows.data(), under.size(), input.width,
                     -columns_.pad_before, columns_.filter, columns_.stride, output.channels, out,
                     output.width, limits_});
      epilogue.RunInPlace(out, int64_t{row} * output.width, output.width, job.channels);
    }
  }

 private:
  WindowAxis rows_;
  WindowAxis columns_;
  bool averages_;
  compute::Limits limits_;
};

struct ResizeOptions {
  bool is_nearest;
  bool align_corners;
  bool half_pixel_centers;
};

// In the op's own precision, since a different rounding can pick a different pixel.
std::vector<compute::Sample> Samples(int from, int to, const ResizeOptions& options) {
  const int trim = options.align_corners && to > 1 ? 1 : 0;
  const float scale = static_cast<float>(from - trim) / static_cast<float>(to - trim);
  const float offset =
      options.half_pixel_centers && (options.is_nearest || !options.align_corners) ? 0.5F : 0;
  std::vector<compute::Sample> samples(to);
  for (int at = 0; at < to; ++at) {
    const float scaled = (static_cast<float>(at) + offset) * scale;
    const float nearest = options.align_corners ? std::round(scaled) : std::floor(scaled);
    const double position =
        std::clamp<double>(options.is_nearest ? nearest : scaled - offset, 0, from - 1);
    const auto before = static_cast<int>(position);
    const auto share = static_cast<float>(position - before);
    // No share is zero, since that times an infinity is NaN.
    samples[at] = share == 0 ? compute::Sample{before, before, 0.5F}
                             : compute::Sample{before, before + 1, share};
  }
  return samples;
}

// Bytes are interpolated as floats.
class Resize : public Layer {
 public:
  Resize(const compute::Kernels& kernels, const graph::Node& node, const ResizeOptions& options)
      : Layer(kernels, ImageOf(node.input(0)), ImageOf(node.output())),
        is_nearest_(options.is_nearest),
        rows_(Samples(input.height, output.height, options)),
        columns_(Samples(input.width, output.width, options)) {
    traits.name = is_nearest_ ? "Nearest" : "Bilinear";
    traits.cycles =
        output.pixels() * (is_nearest_ ? 2 : 4) * DivideUp(output.channels, kernels.lanes);
    if (is_nearest_ || !input.is_bytes()) return;
    ones_.assign(std::max(output.width * output.channels, compute::kMaxLanes), 1);
    limits_ = QuantizedLimits({}, node.output());
    ReserveScratch(sizeof(float) * ones_.size());
    for (size_t& at : inputs_at_) at = ReserveScratch(sizeof(float) * input.row_bytes());
  }

  Range InputRows(Range rows) const override {
    return {SampleFor(rows.begin).before, SampleFor(rows.end - 1).after + 1};
  }

  void Run(const Job& job) const override {
    std::array<int, 2> widened = {-1, -1};
    for (int row = job.rows.begin; row < job.rows.end; ++row) {
      const compute::Sample sample = SampleFor(row);
      char* out = job.output.At(row);
      if (!is_nearest_) {
        Interpolate(job, sample, widened, out);
      } else if (row > job.rows.begin && epilogue.empty() &&
                 SampleFor(row - 1).before == sample.before) {
        std::memcpy(out, job.output.At(row - 1), output.row_bytes());
      } else {
        Pick(job.input.At(sample.before), out);
      }
      epilogue.RunInPlace(out, int64_t{row} * output.width, output.width, job.channels);
    }
  }

 private:
  void Pick(const char* in, char* out) const {
    const size_t bytes = input.pixel_bytes();
    for (const compute::Sample& column : columns_) {
      CopyRun(in + column.before * bytes, out, bytes);
      out += bytes;
    }
  }

  // `widened` says which even and which odd row of bytes the scratch holds as floats.
  void Interpolate(const Job& job, compute::Sample sample, std::array<int, 2>& widened,
                   char* out) const {
    const auto floats_of = [&](int row) {
      if (!input.is_bytes()) return reinterpret_cast<const float*>(job.input.At(row));
      char* floats = job.scratch + inputs_at_[row % 2];
      if (std::exchange(widened[row % 2], row) != row) {
        kernels_.recode(job.input.At(row), input.format, int64_t{input.width} * input.channels,
                        compute::Encoding::kFloat32, floats);
      }
      return reinterpret_cast<const float*>(floats);
    };
    auto* results = reinterpret_cast<float*>(input.is_bytes() ? job.scratch : out);
    compute::KernelsForRows(kernels_, output.channels)
        .interpolate(floats_of(sample.before), floats_of(sample.after), sample.share,
                     columns_.data(), output.width, output.channels, results);
    if (!input.is_bytes()) return;
    kernels_.requantize({results,
                         true,
                         0,
                         {ones_.data(), limits_, output.format},
                         1,
                         output.width * output.channels,
                         out,
                         0});
  }

  // Rows are counted through the whole batch.
  compute::Sample SampleFor(int row) const {
    const int top = row / output.height * input.height;
    const compute::Sample& within = rows_[row % output.height];
    return {top + within.before, top + within.after, within.share};
  }

  bool is_nearest_;
  std::vector<compute::Sample> rows_;
  std::vector<compute::Sample> columns_;
  // For bytes that are interpolated. The scratch starts with a row of results.
  std::vector<float> ones_;
  compute::Limits limits_;
  std::array<size_t, 2> inputs_at_ = {};
};

bool KeepsBatchAndChannels(const graph::Node& node) {
  const graph::Value from = node.input(0);
  const graph::Value to = node.output();
  return from.rank() == 4 && to.rank() == 4 && from.dim(0) == to.dim(0) &&
         from.dim(3) == to.dim(3) && SameTypeAndQuantization(from, to);
}

}  // namespace

std::unique_ptr<Layer> MakePooling(const compute::Kernels& kernels, const graph::Node& node) {
  if (!KeepsBatchAndChannels(node)) return {};
  const auto& pool = node.options<TfLitePoolParams>();
  const Image from = ImageOf(node.input(0));
  const Image to = ImageOf(node.output());
  const auto rows = SlideWindow(pool.padding, from.height, pool.filter_height, pool.stride_height);
  const auto columns = SlideWindow(pool.padding, from.width, pool.filter_width, pool.stride_width);
  if (!rows.ok() || !columns.ok() || rows->output != to.height || columns->output != to.width ||
      rows->filter > kMostRowsOfTaps || int64_t{rows->filter} * columns->filter > kMostTaps) {
    return {};
  }
  const compute::Limits limits = LimitsOf(pool.activation);
  return std::make_unique<Pooling>(
      compute::KernelsForRows(kernels, from.channels), Geometry{from, to, *rows, *columns},
      node.code() == kTfLiteBuiltinAveragePool2d,
      from.is_bytes() ? QuantizedLimits(limits, node.output()) : limits);
}

std::unique_ptr<Layer> MakeResize(const compute::Kernels& kernels, const graph::Node& node) {
  if (!KeepsBatchAndChannels(node) || !node.input(1).is_known_early()) return {};
  const auto make = [&](const auto& options, bool is_nearest) {
    return std::make_unique<Resize>(
        kernels, node,
        ResizeOptions{is_nearest, options.align_corners, options.half_pixel_centers});
  };
  return node.code() == kTfLiteBuiltinResizeBilinear
             ? make(node.options<TfLiteResizeBilinearParams>(), false)
             : make(node.options<TfLiteResizeNearestNeighborParams>(), true);
}

}  // namespace gearbox::cpu
