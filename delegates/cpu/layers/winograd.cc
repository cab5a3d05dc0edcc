// Float 3x3 convolution by Winograd's F(2x2, 3x3): 16 multiplications for four pixels, not 36.
// Larger tiles would save more, but lose a digit of accuracy and take four times the memory.
//
// The transforms add and subtract neighbouring inputs, so an infinity becomes NaN and a huge number
// may overflow. Any pixel that does not come out finite is therefore computed again directly.

#include <array>
#include <mutex>
#include <vector>

#include "delegates/cpu/layers/layers.h"
#include "delegates/cpu/layers/padded_band.h"
#include "delegates/cpu/layers/weights.h"

namespace gearbox::cpu {
namespace {

using compute::kWinogradPlanes;

constexpr int kTile = 2;
// How many tiles are transformed and multiplied at once.
constexpr int kBlockTiles = 24;
// How much each of a filter's three taps gives to each of the four transformed ones.
constexpr float kTapShares[4][3] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};

class Winograd : public Layer {
 public:
  Winograd(const compute::Kernels& kernels, const graph::Node& node, const Geometry& geometry)
      : Layer(kernels, geometry.input, geometry.output),
        node_(node),
        window_(geometry.rows),
        band_(geometry, compute::Encoding::kFloat32, kTile),
        scaling_(node),
        plane_weights_(
            compute::PackedElements({output.channels, 1, input.channels}, kernels.lanes)),
        tiles_across_(static_cast<int>(DivideUp(output.width, kTile))) {
    const auto weights = static_cast<int64_t>(kWinogradPlanes * plane_weights_);
    const int64_t tile_cycles =
        (weights / 2 + int64_t{16} * (input.channels + output.channels)) / kernels.lanes;
    traits.name = "Winograd";
    traits.weight_bytes = weights * int64_t{sizeof(float)};
    traits.cycles = DivideUp(output.rows(), kTile) * tiles_across_ * tile_cycles;
    traits.row_step = kTile;
  }

  const PaddedBand& band() const { return band_; }

  Range InputRows(Range rows) const override { return RowsUnder(window_, rows); }

  bool Prepare(graph::WeightStore& store) override {
    band_rows_ = band_.ChooseRows(kBlockTiles * kTile * kTile);
    for (int tile = 0; tile < kBlockTiles; ++tile) offsets_.push_back(tile * input.channels);
    zeros_.resize(output.channels);
    band_at_ = ReserveScratch(band_.Bytes(band_rows_));
    left_at_ = ReserveScratch(kWinogradPlanes * PlaneBytes(input));
    sums_at_ = ReserveScratch(kWinogradPlanes * PlaneBytes(output));
    spare_at_ = ReserveScratch(output.pixel_bytes());
    const graph::Value filter = node_.input(1);
    weights_ = static_cast<const float*>(
        PackedFrom(store, KeyFor(filter, "winograd", kernels_.lanes), traits.weight_bytes, filter,
                   [this](const void* dense, void* packed) {
                     Transform(static_cast<const float*>(dense), static_cast<float*>(packed));
                   }));
    return weights_ != nullptr;
  }

  void Run(const Job& job) const override {
    band_.ForEach(kernels_, input.format, job, band_rows_, job.scratch + band_at_, [&](Range rows) {
      const auto total = static_cast<int>(DivideUp(rows.size(), kTile)) * tiles_across_;
      for (int done = 0; done < total;) {
        const Range tiles = {done, done + static_cast<int>(EvenShare(total - done, kBlockTiles))};
        SpreadTiles(job, tiles);
        MultiplyPlanes(job, tiles.size());
        GatherTiles(job, rows, tiles);
        done = tiles.end;
      }
      epilogue.RunInPlace(job.output.At(rows.begin), int64_t{rows.begin} * output.width,
                          int64_t{rows.size()} * output.width, job.channels);
    });
  }

 private:
  static size_t PlaneBytes(const Image& image) {
    return AlignedWithSlack(kBlockTiles * image.pixel_bytes());
  }

  static compute::WinogradTile TileIn(char* planes, const Image& image, int index) {
    return {image.channels, reinterpret_cast<float*>(planes + index * image.pixel_bytes()),
            static_cast<ptrdiff_t>(PlaneBytes(image) / sizeof(float))};
  }

  void Transform(const float* filter, float* packed) const {
    const ptrdiff_t depth = input.channels;
    std::vector<float> plane(output.channels * depth);
    for (int index = 0; index < kWinogradPlanes; ++index) {
      std::fill(plane.begin(), plane.end(), 0.0F);
      for (int tap = 0; tap < 9; ++tap) {
        const float share = kTapShares[index / 4][tap / 3] * kTapShares[index % 4][tap % 3];
        for (ptrdiff_t column = 0; share != 0 && column < output.channels; ++column) {
          const float* from = filter + (column * 9 + tap) * depth;
          float* to = &plane[column * depth];
          for (ptrdiff_t at = 0; at < depth; ++at) to[at] += share * from[at];
        }
      }
      compute::PackFloats(kernels_.lanes, kernels_.pack_vector, plane.data(), {depth, 1},
                          output.channels, input.channels, packed + index * plane_weights_);
    }
  }

  // The offset in the band of a tile's first input.
  int64_t CornerOf(int tile) const {
    return kTile * (tile / tiles_across_ * band_.row_elements() +
                    int64_t{tile % tiles_across_} * input.channels);
  }

  void SpreadTiles(const Job& job, Range tiles) const {
    const auto* band = reinterpret_cast<const float*>(job.scratch + band_at_);
    for (int tile = tiles.begin; tile < tiles.end; ++tile) {
      kernels_.winograd_in(band + CornerOf(tile), band_.row_elements(),
                           TileIn(job.scratch + left_at_, input, tile - tiles.begin));
    }
  }

  void MultiplyPlanes(const Job& job, int tiles) const {
    const int32_t segment = 0;
    for (int index = 0; index < kWinogradPlanes; ++index) {
      kernels_.multiply_floats(
          {job.scratch + left_at_ + index * PlaneBytes(input), offsets_.data(), tiles, &segment, 1,
           input.channels, weights_ + index * plane_weights_, zeros_.data(), output.channels,
           job.scratch + sums_at_ + index * PlaneBytes(output), output.channels});
    }
  }

  void GatherTiles(const Job& job, Range rows, Range tiles) const {
    char* const first_row = job.output.At(rows.begin);
    for (int tile = tiles.begin; tile < tiles.end; ++tile) {
      std::array<float*, 4> pixels;
      for (int corner = 0; corner < 4; ++corner) {
        const int y = tile / tiles_across_ * kTile + corner / kTile;
        const int x = tile % tiles_across_ * kTile + corner % kTile;
        char* place = y < rows.size() && x < output.width
                          ? first_row + y * output.row_bytes() + x * output.pixel_bytes()
                          : job.scratch + spare_at_;
        pixels[corner] = reinterpret_cast<float*>(place);
      }
      const int spoilt =
          kernels_.winograd_out(TileIn(job.scratch + sums_at_, output, tile - tiles.begin),
                                scaling_.float_bias.data(), scaling_.limits, pixels.data());
      if (spoilt != 0) ConvolveDirectly(job, tile, spoilt, pixels);
    }
  }

  // `corners` has a bit for each of the tile's pixels that is wanted.
  [[gnu::cold]] void ConvolveDirectly(const Job& job, int tile, int corners,
                                      const std::array<float*, 4>& pixels) const {
    std::call_once(has_direct_weights_, [this] { PackDirectWeights(); });
    const auto row = static_cast<int32_t>(band_.row_elements());
    const int32_t window_rows[] = {0, row, 2 * row};
    for (int corner = 0; corner < 4; ++corner) {
      if ((corners >> corner & 1) == 0) continue;
      const auto offset = static_cast<int32_t>(CornerOf(tile)) + corner / kTile * row +
                          corner % kTile * input.channels;
      kernels_.multiply_floats({job.scratch + band_at_, &offset, 1, window_rows, 3,
                                3 * input.channels, direct_weights_.data(),
                                scaling_.float_bias.data(), output.channels, pixels[corner],
                                output.channels, scaling_.limits});
    }
  }

  void PackDirectWeights() const {
    const graph::Value filter = node_.input(1);
    std::vector<float> dense(filter.elements());
    filter.ReadConstant(dense.data());
    const int depth = 9 * input.channels;
    direct_weights_.resize(compute::PackedElements({output.channels, 1, depth}, kernels_.lanes));
    compute::PackFloats(kernels_.lanes, kernels_.pack_vector, dense.data(), {depth, 1},
                        output.channels, depth, direct_weights_.data());
  }

  const graph::Node& node_;
  WindowAxis window_;
  PaddedBand band_;
  OutputScaling scaling_;
  size_t plane_weights_;
  int tiles_across_;

  int band_rows_ = 0;
  const float* weights_ = nullptr;
  std::vector<int32_t> offsets_;
  std::vector<float> zeros_;
  size_t band_at_ = 0;
  size_t left_at_ = 0;
  size_t sums_at_ = 0;
  size_t spare_at_ = 0;  // Takes the pixels of a tile that hang over the edge.

  // Made at first need, which for most models never comes.
  mutable std::once_flag has_direct_weights_;
  mutable std::vector<float> direct_weights_;
};

bool IsPlainThree(const WindowAxis& axis) {
  return axis.filter == 3 && axis.stride == 1 && axis.dilation == 1 && axis.output >= 4;
}

}  // namespace

std::unique_ptr<Layer> MakeWinograd(const compute::Kernels& kernels, const graph::Node& node,
                                    const Geometry& geometry) {
  const Image& from = geometry.input;
  const Image& to = geometry.output;
  // With few channels the transforms cost more than they save, and with few pixels the larger
  // weights do.
  if (node.input(1).type() != kTfLiteFloat32 || !IsPlainThree(geometry.rows) ||
      !IsPlainThree(geometry.columns) || std::min(from.channels, to.channels) < 16 ||
      int64_t{to.height} * to.width < std::max(48, from.channels / 2)) {
    return {};
  }
  auto layer = std::make_unique<Winograd>(kernels, node, geometry);
  if (!layer->band().is_modest()) return {};
  return layer;
}

}  // namespace gearbox::cpu
