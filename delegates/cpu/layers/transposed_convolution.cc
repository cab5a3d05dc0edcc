// A transposed convolution, by phases. With a stride of s, every s-th position of the output meets
// the same taps of the filter, and those taps lie on neighbouring input pixels. So each phase is a
// small dense convolution of the input, and no product is spent on the zeros between its pixels.
// Where windows do not overlap, all phases of a row read the same pixel, and are one product.

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "delegates/cpu/layers/layers.h"
#include "delegates/cpu/layers/padded_band.h"
#include "delegates/cpu/layers/product.h"
#include "delegates/graph/options.h"

namespace gearbox::cpu {
namespace {

constexpr int kMostPhases = 256;

// One axis. An output position p has the phase (p + pad) % stride, and its *base* is the quotient:
// the last input position that reaches it.
struct Phases {
  // For the window of the convolution that this one reverses.
  explicit Phases(const WindowAxis& reversed)
      : filter(reversed.filter), stride(reversed.stride), pad(reversed.pad_before) {
    window.input = reversed.output;
    window.filter = TapsOf(0);
    window.output = BaseOf(reversed.input - 1) + 1;
    window.pad_before = window.filter - 1;
  }

  int TapsOf(int phase) const { return static_cast<int>(DivideUp(filter - phase, stride)); }
  // The tap of the filter that meets the `index`-th of a phase's inputs.
  int Tap(int phase, int index) const { return phase + stride * (TapsOf(phase) - 1 - index); }
  int BaseOf(int position) const { return (position + pad) / stride; }
  int PositionOf(int base, int phase) const { return base * stride + phase - pad; }
  // The bases at which a phase falls on some of `positions`.
  Range BasesIn(Range positions, int phase) const {
    const auto edge = [&](int at) { return (at + pad - phase + stride - 1) / stride; };
    return {edge(positions.begin), edge(positions.end)};
  }

  int filter;
  int stride;
  int pad;
  WindowAxis window;  // Over the input, with an output for each base.
};

class TransposedConvolution : public Layer {
 public:
  TransposedConvolution(const compute::Kernels& kernels, const graph::Node& node,
                        const Phases& rows, const Phases& columns)
      : Layer(kernels, ImageOf(graph::MainOperand(node)), ImageOf(node.output())),
        filter_(node.input(1)),
        rows_(rows),
        columns_(columns),
        across_(columns.filter == columns.stride && output.width == input.width * columns.stride &&
                        columns.pad == 0
                    ? 1
                    : columns.stride),
        band_({input, output, rows.window, columns.window}, filter_.type() == kTfLiteFloat32
                                                                ? compute::Encoding::kFloat32
                                                                : kernels.left_integers) {
    traits.name = "TransposedConvolution";
    const int64_t pixels = int64_t{output.batch} * rows.window.output * columns.window.output;
    products_.reserve(size_t{1} * rows.stride * across_);
    for (int down = 0; down < rows.stride; ++down) {
      for (int across = 0; across < across_; ++across) {
        products_.emplace_back(kernels, node, pixels, rows.TapsOf(down), PartOf(down, across))
            .Describe(traits);
      }
    }
  }

  const PaddedBand& band() const { return band_; }

  Range InputRows(Range rows) const override {
    return RowsUnder(rows_.window, {BaseRow(rows.begin), BaseRow(rows.end - 1) + 1});
  }

  bool Prepare(graph::WeightStore& store) override {
    FilterReader filter(filter_);
    for (int index = 0; index < static_cast<int>(products_.size()); ++index) {
      // A phase with fewer taps starts later in the window.
      const int taps_down = rows_.TapsOf(index / across_);
      const int64_t start =
          (rows_.window.filter - taps_down) * band_.row_elements() +
          int64_t{columns_.window.filter - columns_.TapsOf(index % across_)} * input.channels;
      std::vector<int32_t> segments = band_.Grid(taps_down, 1, 1, 1);
      for (int32_t& offset : segments) offset += static_cast<int32_t>(start);
      if (!products_[index].Prepare(*this, store, filter, std::move(segments))) return false;
    }
    band_rows_ = band_.ChooseRows(products_[0].block_pixels());
    band_at_ = ReserveScratch(band_.Bytes(band_rows_));
    offsets_ = band_.Grid(band_rows_, 1, columns_.window.output, 1);
    return true;
  }

  void Run(const Job& job) const override {
    Job by_bases = job;
    by_bases.rows = {BaseRow(job.rows.begin), BaseRow(job.rows.end - 1) + 1};
    by_bases.output.capacity = std::numeric_limits<int>::max();
    band_.ForEach(kernels_, input.format, by_bases, band_rows_, job.scratch + band_at_,
                  [&](Range bases) { RunBand(job, bases); });
  }

 private:
  // Both are counted through the whole batch.
  int BaseRow(int row) const {
    return row / output.height * rows_.window.output + rows_.BaseOf(row % output.height);
  }

  FilterPart PartOf(int down, int across) const {
    FilterPart part;
    for (int phase = 0; phase < columns_.stride / across_; ++phase) {
      for (int channel = 0; channel < output.channels; ++channel)
        part.columns.push_back({channel, phase});
    }
    for (int y = 0; y < rows_.TapsOf(down); ++y) {
      for (int x = 0; x < columns_.TapsOf(across); ++x)
        part.taps.push_back({rows_.Tap(down, y), columns_.Tap(across, x)});
    }
    return part;
  }

  void RunBand(const Job& job, Range bases) const {
    const int top = bases.begin / rows_.window.output * output.height;
    const int first = bases.begin % rows_.window.output;
    const Range rows = {
        std::max({rows_.PositionOf(first, 0), job.rows.begin - top, 0}),
        std::min({rows_.PositionOf(first + bases.size(), 0), job.rows.end - top, output.height})};
    // A phase at a time, while its weights are in the cache.
    for (int index = 0; index < static_cast<int>(products_.size()); ++index) {
      const int down = index / across_;
      const Range here = rows_.BasesIn(rows, down);
      for (int base = here.begin; base < here.end; ++base) {
        MultiplyRow(job, products_[index], index % across_, base - first,
                    job.output.At(top + rows_.PositionOf(base, down)));
      }
    }
    for (int row = top + rows.begin; row < top + rows.end; ++row) {
      epilogue.RunInPlace(job.output.At(row), int64_t{row} * output.width, output.width,
                          job.channels);
    }
  }

  void MultiplyRow(const Job& job, const Product& product, int phase, ptrdiff_t band_row,
                   char* out) const {
    for (Range left = columns_.BasesIn({0, output.width}, phase); left.size() > 0;) {
      const auto pixels = static_cast<int>(EvenShare(left.size(), product.block_pixels()));
      product.Multiply(
          job,
          {job.scratch + band_at_, &offsets_[band_row * columns_.window.output + left.begin],
           pixels, out + columns_.PositionOf(left.begin, phase) * output.pixel_bytes(),
           ptrdiff_t{columns_.stride} * output.channels},
          {0, product.columns()});
      left.begin += pixels;
    }
  }

  graph::Value filter_;  // Valid until Prepare returns.
  Phases rows_;
  Phases columns_;
  int across_;  // How many products a row has.
  PaddedBand band_;
  std::vector<Product> products_;  // By phase down, and then across.
  int band_rows_ = 0;
  size_t band_at_ = 0;
  std::vector<int32_t> offsets_;
};

}  // namespace

std::unique_ptr<Layer> MakeTransposedConvolution(const compute::Kernels& kernels,
                                                 const graph::Node& node) {
  const auto options = node.code() == kTfLiteBuiltinCustom
                           ? graph::TransposeConvWithBiasOptions(node)
                           : node.options<TfLiteTransposeConvParams>();
  const graph::Value input = graph::MainOperand(node);
  const graph::Value filter = node.input(1);
  if (!options.ok() || filter.type() != input.type()) return {};
  const auto along = [&](int axis, int stride) {
    return SlideTransposedWindow(options->padding, input.dim(axis), node.output().dim(axis),
                                 filter.dim(axis), stride);
  };
  const auto rows = along(1, options->stride_height);
  const auto columns = along(2, options->stride_width);
  // A stride beyond the filter would leave phases with no tap.
  if (!rows.ok() || !columns.ok() || rows->stride > rows->filter ||
      columns->stride > columns->filter || int64_t{rows->stride} * columns->stride > kMostPhases) {
    return {};
  }
  auto layer =
      std::make_unique<TransposedConvolution>(kernels, node, Phases(*rows), Phases(*columns));
  if (!layer->band().is_modest()) return {};
  return layer;
}

}  // namespace gearbox::cpu
