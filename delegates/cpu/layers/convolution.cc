// Dense convolution as a product whose rows are windows of a padded band. Each row of a window is
// contiguous there, so even an image of three channels gives runs that are worth a loop.
// Each group of a grouped convolution is a product of its own, on the same band. If integers would
// fill half a vector or less, a row of the product is several neighbouring pixels, under one wider
// window. Floats cannot do that, since the zeros in it would turn an infinity into NaN.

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
                                const Geometry& geometry, int joined) {
  const int groups = GroupsOf(node);
  const int channels = geometry.output.channels / groups;
  const int width = geometry.columns.filter + (joined - 1) * geometry.columns.stride;
  std::vector<Product> products;
  products.reserve(groups);
  for (int group = 0; group < groups; ++group) {
    std::optional<FilterPart> part;
    if (groups > 1 || joined > 1) {
      part.emplace();
      // A single row may have been turned on end.
      const int across = joined > 1 ? width : node.input(1).dim(2);
      for (int tap = 0; tap < geometry.rows.filter * width; ++tap)
        part->taps.push_back({tap / across, tap % across});
      for (int at = 0; at < joined * channels; ++at)
        part->columns.push_back(
            {group * channels + at % channels, -(at / channels) * geometry.columns.stride});
    }
    products.emplace_back(kernels, node, geometry.output.pixels() / joined,
                          Segments(geometry, groups).count(), std::move(part));
  }
  return products;
}

class Convolution : public Layer {
 public:
  Convolution(const compute::Kernels& kernels, const graph::Node& node, const Geometry& geometry)
      : Layer(kernels, geometry.input, geometry.output),
        filter_(node.input(1)),
        joined_(PixelsToJoin(kernels, node, geometry)),
        products_(ProductsOf(kernels, node, geometry, joined_)),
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
    band_rows_ = band_.ChooseRows(products_[0].block_pixels() * joined_);
    band_at_ = ReserveScratch(band_.Bytes(band_rows_));
    offsets_ = band_.Grid(band_rows_, geometry_.rows.stride, output.width / joined_,
                          int64_t{geometry_.columns.stride} * joined_);
    return true;
  }

  void Run(const Job& job) const override {
    char* band = job.scratch + band_at_;
    band_.ForEach(kernels_, input.format, job, band_rows_, band, [&](Range rows) {
      const int total = rows.size() * output.width / joined_;
      for (int done = 0; done < total;) {
        const auto count = static_cast<int>(EvenShare(total - done, products_[0].block_pixels()));
        const int64_t pixel = int64_t{done} * joined_;
        char* out = job.output.At(rows.begin) + pixel * output.pixel_bytes();
        MultiplyGroups(job,
                       {band, &offsets_[done], count, out, ptrdiff_t{output.channels} * joined_});
        epilogue.RunInPlace(out, int64_t{rows.begin} * output.width + pixel,
                            int64_t{count} * joined_, job.channels);
        done += count;
      }
    });
  }

 private:
  int groups() const { return static_cast<int>(products_.size()); }

  void MultiplyGroups(const Job& job, Product::Block block) const {
    if (groups() == 1 && joined_ == 1) return products_[0].Multiply(job, block, job.channels);
    const int64_t group_bytes = BytesOf(products_[0].left_encoding(), input.channels / groups());
    for (const Product& product : products_) {
      product.Multiply(job, block, {0, product.columns()});
      block.a = static_cast<const char*>(block.a) + group_bytes;
      block.out += output.format.Bytes(product.columns());
    }
  }

  graph::Value filter_;  // Valid until Prepare returns.
  int joined_;
  std::vector<Product> products_;
  Geometry geometry_;
  PaddedBand band_;
  int band_rows_ = 0;
  size_t band_at_ = 0;
  std::vector<int32_t> offsets_;
};

}  // namespace

int PixelsToJoin(const compute::Kernels& kernels, const graph::Node& node,
                 const Geometry& geometry) {
  if (node.code() != kTfLiteBuiltinConv2d || BitsPerElement(node.input(1).type()) != 8 ||
      GroupsOf(node) != 1 || geometry.columns.dilation != 1 || geometry.columns.stride > 2) {
    return 1;
  }
  int joined = std::max(kernels.lanes / geometry.output.channels, 1);
  while (geometry.output.width % joined != 0) --joined;
  return joined;
}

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
