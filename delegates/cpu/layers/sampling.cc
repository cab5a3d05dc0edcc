// Float layers that change the size of an image. They do little arithmetic, and gain most from
// keeping a chain unbroken.

#include <algorithm>
#include <array>
#include <vector>

#include "delegates/cpu/layers/layers.h"
#include "delegates/cpu/layers/weights.h"

namespace gearbox::cpu {
namespace {

constexpr int kMostRowsOfTaps = 16;

const float* RowOf(const Job& job, int row) {
  return reinterpret_cast<const float*>(job.input.At(row));
}

class MaxPool : public Layer {
 public:
  MaxPool(const compute::Kernels& kernels, const Geometry& geometry, compute::Limits limits)
      : Layer(kernels, geometry.input, geometry.output),
        rows_(geometry.rows),
        columns_(geometry.columns),
        limits_(limits) {
    traits.name = "MaxPool";
    traits.cycles = output.elements() * rows_.filter * columns_.filter / kernels.lanes;
  }

  Range InputRows(Range rows) const override { return RowsUnder(rows_, rows); }

  void Run(const Job& job) const override {
    for (int row = job.rows.begin; row < job.rows.end; ++row) {
      const Range under = InputRows({row, row + 1});
      std::array<const float*, kMostRowsOfTaps> rows;
      for (int tap = 0; tap < under.size(); ++tap) rows[tap] = RowOf(job, under.begin + tap);
      char* out = job.output.At(row);
      kernels_.max_pool({rows.data(), under.size(), input.width, -columns_.pad_before,
                         columns_.filter, columns_.stride, output.channels,
                         reinterpret_cast<float*>(out), output.width, limits_});
      epilogue.RunInPlace(out, int64_t{row} * output.width, output.width, job.channels);
    }
  }

 private:
  WindowAxis rows_;
  WindowAxis columns_;
  compute::Limits limits_;
};

std::vector<compute::Sample> Samples(int from, int to, const TfLiteResizeBilinearParams& options) {
  const int trim = options.align_corners && to > 1 ? 1 : 0;
  const float scale = static_cast<float>(from - trim) / static_cast<float>(to - trim);
  const float offset = options.half_pixel_centers && !options.align_corners ? 0.5F : 0;
  std::vector<compute::Sample> samples(to);
  for (int at = 0; at < to; ++at) {
    const float scaled = (static_cast<float>(at) + offset) * scale;
    const double position = std::clamp<double>(scaled - offset, 0, from - 1);
    const auto before = static_cast<int>(position);
    const auto share = static_cast<float>(position - before);
    // No share is zero, since that times an infinity is NaN.
    samples[at] = share == 0 ? compute::Sample{before, before, 0.5F}
                             : compute::Sample{before, before + 1, share};
  }
  return samples;
}

class Bilinear : public Layer {
 public:
  Bilinear(const compute::Kernels& kernels, const Image& from, const Image& to,
           const TfLiteResizeBilinearParams& options)
      : Layer(kernels, from, to),
        rows_(Samples(from.height, to.height, options)),
        columns_(Samples(from.width, to.width, options)) {
    traits.name = "Bilinear";
    traits.cycles = output.pixels() * 4 * std::max(output.channels, kernels.lanes) / kernels.lanes;
  }

  Range InputRows(Range rows) const override {
    return {SampleFor(rows.begin).before, SampleFor(rows.end - 1).after + 1};
  }

  void Run(const Job& job) const override {
    for (int row = job.rows.begin; row < job.rows.end; ++row) {
      const compute::Sample sample = SampleFor(row);
      char* out = job.output.At(row);
      kernels_.interpolate(RowOf(job, sample.before), RowOf(job, sample.after), sample.share,
                           columns_.data(), output.width, output.channels,
                           reinterpret_cast<float*>(out));
      epilogue.RunInPlace(out, int64_t{row} * output.width, output.width, job.channels);
    }
  }

 private:
  // Rows are counted through the whole batch.
  compute::Sample SampleFor(int row) const {
    const int top = row / output.height * input.height;
    const compute::Sample& within = rows_[row % output.height];
    return {top + within.before, top + within.after, within.share};
  }

  std::vector<compute::Sample> rows_;
  std::vector<compute::Sample> columns_;
};

}  // namespace

std::unique_ptr<Layer> MakeMaxPool(const compute::Kernels& kernels, const graph::Node& node) {
  const auto& pool = node.options<TfLitePoolParams>();
  const Image from = ImageOf(node.input(0));
  const auto rows = SlideWindow(pool.padding, from.height, pool.filter_height, pool.stride_height);
  const auto columns = SlideWindow(pool.padding, from.width, pool.filter_width, pool.stride_width);
  if (!rows.ok() || !columns.ok() || rows->filter > kMostRowsOfTaps) return {};
  return std::make_unique<MaxPool>(kernels, Geometry{from, ImageOf(node.output()), *rows, *columns},
                                   LimitsOf(pool.activation));
}

std::unique_ptr<Layer> MakeBilinear(const compute::Kernels& kernels, const graph::Node& node) {
  return std::make_unique<Bilinear>(kernels, ImageOf(node.input(0)), ImageOf(node.output()),
                                    node.options<TfLiteResizeBilinearParams>());
}

}  // namespace gearbox::cpu
