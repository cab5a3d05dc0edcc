// Dense convolution as a product whose rows are windows of a padded band. Each row of a window is
// contiguous there, so even an image of three channels gives runs that are worth a loop.
// Each group of a grouped convolution is a product of its own, on the same band.

#include <numeric>
#include <utility>
#include <vector>

#include "delegates/cpu/layers/layers.h"
#include "delegates/cpu/layers/padded_band.h"
#include "delegates/cpu/layers/product.h"

namespace gearbox::cpu {
namespace {

// Taps that lie side by side in memory form one segment.
struct Segments {
  Segments(const Geometry& geometry, int groups) {
    const bool joins_columns = groups == 1 && geometry.columns.dilation == 1;
    // A window on a single column of pixels is one run.
    const bool joins_rows = groups == 1 && geometry.rows.dilation == 1 &&
                            geometry.columns.filter == 1 && geometry.input.width == 1 &&
                            geometry.output.width == 1 && geometry.columns.pad_before == 0;
    down = joins_rows ? 1 : geometry.rows.filter;
    across = joins_columns ? 1 : geometry.columns.filter;
  }

  int count() const { return down * across; }

  int down;
  int across;
};

// Smaller groups would spend their time on starting and ending their products.
constexpr int kLeastGroupChannels = 4;

int GroupsOf(const graph::Node& node) {
  return node.code() == kTfLiteBuiltinConv2d ? node.input(0).dim(3) / node.input(1).dim(3) : 1;
}

std::vector<Product> ProductsOf(const compute::Kernels& kernels, const graph::Node& node,
                                const Geometry& geometry) {
  const int groups = GroupsOf(node);
  const int columns = geometry.output.channels / groups;
  std::vector<Product> products;
  products.reserve(groups);
  for (int group = 0; group < groups; ++group) {
    std::optional<FilterPart> part;
    if (groups > 1) {
      part.emplace().taps.resize(size_t{1} * geometry.rows.filter * geometry.columns.filter);
      std::iota(part->taps.begin(), part->taps.end(), 0);
      for (int at = 0; at < columns; ++at) part->columns.push_back({group * columns + at, 0});
    }
    products.emplace_back(kernels, node, geometry.output.pixels(),
                          Segments(geometry, groups).count(), std::move(part));
  }
  return products;
}

class Convolution : public Layer {
 public:
  Convolution(const compute::Kernels& kernels, const graph::Node& node, const Geometry& geometry)
      : Layer(kernels, geometry.input, geometry.output),
        filter_(node.input(1)),
        products_(ProductsOf(kernels, node, geometry)),
        geometry_(geometry),
        band_(geometry, products_[0].left_encoding()) {
    traits.name = "Convolution";
    for (const Product& product : products_) product.Describe(traits);
  }

  const PaddedBand& band() const { return band_; }

  Range InputRows(Range rows) const override { return RowsUnder(geometry_.rows, rows); }

  bool Prepare(graph::WeightStore& store) override {
    const Segments segments(geometry_, groups());
    FilterReader filter(filter_);
    for (Product& product : products_) {
      if (!product.Prepare(*this, store, filter,
                           band_.Grid(segments.down, geometry_.rows.dilation, segments.across,
                                      geometry_.columns.dilation))) {
        return false;
      }
    }
    band_rows_ = band_.ChooseRows(products_[0].block_pixels());
    band_at_ = ReserveScratch(band_.Bytes(band_rows_));
    offsets_ =
        band_.Grid(band_rows_, geometry_.rows.stride, output.width, geometry_.columns.stride);
    return true;
  }

  void Run(const Job& job) const override {
    char* band = job.scratch + band_at_;
    band_.ForEach(kernels_, input.format, job, band_rows_, band, [&](Range rows) {
      const int total = rows.size() * output.width;
      for (int done = 0; done < total;) {
        const auto pixels = static_cast<int>(EvenShare(total - done, products_[0].block_pixels()));
        char* out = job.output.At(rows.begin) + done * output.pixel_bytes();
        MultiplyGroups(job, {band, &offsets_[done], pixels, out, output.channels});
        epilogue.RunInPlace(out, int64_t{rows.begin} * output.width + done, pixels, job.channels);
        done += pixels;
      }
    });
  }

 private:
  int groups() const { return static_cast<int>(products_.size()); }

  void MultiplyGroups(const Job& job, Product::Block block) const {
    if (groups() == 1) return products_[0].Multiply(job, block, job.channels);
    const int64_t group_bytes = BytesOf(products_[0].left_encoding(), input.channels / groups());
    for (const Product& product : products_) {
      product.Multiply(job, block, {0, product.columns()});
      block.a = static_cast<const char*>(block.a) + group_bytes;
      block.out += output.format.Bytes(product.columns());
    }
  }

  graph::Value filter_;  // Valid until Prepare returns.
  std::vector<Product> products_;
  Geometry geometry_;
  PaddedBand band_;
  int band_rows_ = 0;
  size_t band_at_ = 0;
  std::vector<int32_t> offsets_;
};

}  // namespace

std::unique_ptr<Layer> MakeConvolution(const compute::Kernels& kernels, const graph::Node& node,
                                       const Geometry& geometry) {
  // Every band would copy the rows that a wide dilation steps over.
  if (geometry.rows.dilation > 4) return {};
  const int groups = GroupsOf(node);
  if (groups != 1 && (node.input(1).dim(3) < kLeastGroupChannels ||
                      groups * node.input(1).dim(3) != geometry.input.channels ||
                      geometry.output.channels % groups != 0)) {
    return {};
  }
  auto layer = std::make_unique<Convolution>(kernels, node, geometry);
  if (!layer->band().is_modest()) return {};
  return layer;
}

}  // namespace gearbox::cpu
