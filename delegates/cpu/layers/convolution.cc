// Dense convolution as a product whose rows are windows of a padded band. Each row of a window is
// contiguous there, so even an image of three channels gives runs that are worth a loop.

#include <utility>
#include <vector>

#include "delegates/cpu/layers/gemm_layer.h"
#include "delegates/cpu/layers/layers.h"
#include "delegates/cpu/layers/padded_band.h"

namespace gearbox::cpu {
namespace {

// Taps that lie side by side in memory form one segment.
struct Segments {
  explicit Segments(const Geometry& geometry) {
    const bool joins_columns = geometry.columns.dilation == 1;
    // A window on a single column of pixels is one run.
    const bool joins_rows = geometry.rows.dilation == 1 && geometry.columns.filter == 1 &&
                            geometry.input.width == 1 && geometry.output.width == 1 &&
                            geometry.columns.pad_before == 0;
    down = joins_rows ? 1 : geometry.rows.filter;
    across = joins_columns ? 1 : geometry.columns.filter;
  }

  int count() const { return down * across; }

  int down;
  int across;
};

class Convolution : public GemmLayer {
 public:
  Convolution(const compute::Kernels& kernels, const graph::Node& node, const Geometry& geometry,
              TfLiteFusedActivation activation)
      : GemmLayer(kernels, node, geometry.input, geometry.output, activation,
                  Segments(geometry).count()),
        geometry_(geometry),
        band_(geometry, left_encoding()) {
    traits.name = "Convolution";
  }

  const PaddedBand& band() const { return band_; }

  Range InputRows(Range rows) const override { return RowsUnder(geometry_.rows, rows); }

  bool Prepare(graph::WeightStore& store) override {
    band_rows_ = band_.ChooseRows(block_pixels());
    band_at_ = ReserveScratch(band_.Bytes(band_rows_));
    offsets_ = Grid(band_rows_, geometry_.rows.stride, output.width, geometry_.columns.stride);
    const Segments segments(geometry_);
    return PrepareGemm(store, Grid(segments.down, geometry_.rows.dilation, segments.across,
                                   geometry_.columns.dilation));
  }

  void Run(const Job& job) const override {
    char* band = job.scratch + band_at_;
    band_.ForEach(kernels_, input.format, job, band_rows_, band, [&](Range rows) {
      const int total = rows.size() * output.width;
      for (int done = 0; done < total;) {
        const auto pixels = static_cast<int>(EvenShare(total - done, block_pixels()));
        Multiply(job, {band, &offsets_[done], int64_t{rows.begin} * output.width + done, pixels,
                       job.output.At(rows.begin) + done * output.pixel_bytes()});
        done += pixels;
      }
    });
  }

 private:
  // The offsets in the band of evenly spaced pixels.
  std::vector<int32_t> Grid(int rows, int64_t row_step, int columns, int64_t column_step) const {
    std::vector<int32_t> offsets;
    offsets.reserve(size_t{1} * rows * columns);
    for (int y = 0; y < rows; ++y) {
      for (int x = 0; x < columns; ++x) {
        offsets.push_back(static_cast<int32_t>(y * row_step * band_.row_elements() +
                                               x * column_step * input.channels));
      }
    }
    return offsets;
  }

  Geometry geometry_;
  PaddedBand band_;
  int band_rows_ = 0;
  size_t band_at_ = 0;
  std::vector<int32_t> offsets_;
};

}  // namespace

std::unique_ptr<Layer> MakeConvolution(const compute::Kernels& kernels, const graph::Node& node,
                                       const Geometry& geometry, TfLiteFusedActivation activation) {
  // Every band would copy the rows that a wide dilation steps over.
  if (geometry.rows.dilation > 4) return {};
  auto layer = std::make_unique<Convolution>(kernels, node, geometry, activation);
  if (!layer->band().is_modest()) return {};
  return layer;
}

}  // namespace gearbox::cpu
