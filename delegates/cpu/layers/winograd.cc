// Float 3x3 convolution by Winograd's method. A tile of 2x2 pixels takes 16 multiplications in
// place of 36, and one of 4x4 takes 36 in place of 144. The weights grow by as much as the tiles'
// inputs.
//
// The transforms add and subtract neighbouring inputs, so an infinity becomes NaN, and a huge
// number may overflow or swamp its neighbours. The kernel names such pixels, and they are computed
// again directly.

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <vector>

#include "delegates/cpu/layers/layers.h"
#include "delegates/cpu/layers/padded_band.h"
#include "delegates/cpu/layers/weights.h"

namespace gearbox::cpu {
namespace {

// How many tiles are transformed and multiplied at once.
constexpr int kBlockTiles = 30;
// Larger weights would leave the cache, and be felt in the app's memory.
constexpr int64_t kMostLargeTileBytes = 3 << 20;

int PlanesOf(int tile) { return (tile + 2) * (tile + 2); }

// How much one of a filter's three taps gives to a position of a tile.
double ShareOf(int tile, int position, int tap) {
  if (position == tile + 1) return tap == 2 ? 1 : 0;
  if (tile == 2) return position == 0 ? (tap == 0 ? 1 : 0) : position == 2 && tap == 1 ? -0.5 : 0.5;
  const double a = compute::kWinogradPoints[0];
  const double b = compute::kWinogradPoints[1];
  if (position == 0) return tap == 0 ? 1 / (a * a * b * b) : 0;
  const double point = (position <= 2 ? a : b) * (position % 2 == 0 ? -1 : 1);
  const double other = position <= 2 ? b : a;
  const double power = tap == 0 ? 1 : tap == 1 ? point : point * point;
  return power / (2 * point * point * (point * point - other * other));
}

int64_t CyclesOf(const Geometry& geometry, int tile, int lanes) {
  const Image& to = geometry.output;
  const int64_t in = DivideUp(geometry.input.channels, lanes);
  const int64_t out = DivideUp(to.channels, lanes);
  const int64_t product = (geometry.input.channels + 4) * out / 2;
  const int64_t transforms = (tile == 2 ? 24 : 90) * (in + out + 1);
  return to.batch * DivideUp(to.height, tile) * DivideUp(to.width, tile) *
         (PlanesOf(tile) * product + transforms);
}

class Winograd : public Layer {
 public:
  Winograd(const compute::Kernels& kernels, const graph::Node& node, const Geometry& geometry,
           int tile)
      : Layer(kernels, geometry.input, geometry.output),
        node_(node),
        tile_(tile),
        window_(geometry.rows),
        band_(geometry, compute::Encoding::kFloat32, tile),
        scaling_(node),
        uses_pairs_(kernels.multiply_pairs != nullptr &&
                    compute::SuitsPairs(output.channels, input.channels)),
        plane_weights_(compute::PackedElements({output.channels, 1, input.channels},
                                               kernels.lanes / (uses_pairs_ ? 2 : 1))),
        tiles_across_(static_cast<int>(DivideUp(output.width, tile))) {
    traits.name = "Winograd";
    traits.weight_bytes = int64_t{sizeof(float)} * PlanesOf(tile) * plane_weights_;
    traits.cycles = CyclesOf(geometry, tile, kernels.lanes);
    traits.row_step = tile;
  }

  const PaddedBand& band() const { return band_; }

  Range InputRows(Range rows) const override { return RowsUnder(window_, rows); }

  bool Prepare(graph::WeightStore& store) override {
    band_rows_ = band_.ChooseRows(std::max(kBlockTiles / tiles_across_, 1) * tile_ * output.width);
    for (int tile = 0; tile < kBlockTiles; ++tile) offsets_.push_back(tile * PitchOf(input));
    zeros_.resize(output.channels + compute::kMaxLanes);
    band_at_ = ReserveScratch(band_.Bytes(band_rows_));
    left_at_ = ReserveScratch(sizeof(float) * PlanesOf(tile_) * PlaneStride(input));
    sums_at_ = ReserveScratch(sizeof(float) * PlanesOf(tile_) * PlaneStride(output));
    direct_at_ = ReserveScratch(sizeof(float) * tile_ * PitchOf(output));
    const graph::Value filter = node_.input(1);
    weights_ = static_cast<const float*>(
        PackedFrom(store, KeyFor(filter, "winograd by columns", kernels_.lanes * 8 + tile_),
                   traits.weight_bytes, filter, [this](const void* dense, void* packed) {
                     Transform(static_cast<const float*>(dense), static_cast<float*>(packed));
                   }));
    return weights_ != nullptr;
  }

  void Run(const Job& job) const override {
    band_.ForEach(kernels_, input.format, job, band_rows_, job.scratch + band_at_, [&](Range rows) {
      const auto total = static_cast<int>(DivideUp(rows.size(), tile_)) * tiles_across_;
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
  static float* Floats(const Job& job, size_t at) {
    return reinterpret_cast<float*>(job.scratch + at);
  }
  // From one tile's row of a plane to the next, and from one plane to the next.
  int PitchOf(const Image& image) const { return std::max(image.channels, kernels_.lanes); }
  ptrdiff_t PlaneStride(const Image& image) const {
    return static_cast<ptrdiff_t>(AlignedWithSlack(sizeof(float) * kBlockTiles * PitchOf(image)) /
                                  sizeof(float));
  }

  // Each plane is a mixture of the nine taps, so those are packed and then mixed.
  void Transform(const float* filter, float* packed) const {
    const int depth = input.channels;
    std::vector<std::array<float, 9>> shares(PlanesOf(tile_));
    for (int plane = 0; plane < PlanesOf(tile_); ++plane) {
      for (int tap = 0; tap < 9; ++tap) {
        shares[plane][tap] = static_cast<float>(ShareOf(tile_, plane % (tile_ + 2), tap / 3) *
                                                ShareOf(tile_, plane / (tile_ + 2), tap % 3));
      }
    }
    const std::unique_ptr<float[]> taps(new float[9 * plane_weights_]);
    for (int64_t tap = 0; tap < 9; ++tap) {
      float* to = &taps[tap * plane_weights_];
      if (uses_pairs_) {
        compute::PackPairs(filter + tap * depth, int64_t{9} * depth, output.channels, depth, to);
      } else {
        compute::PackFloats(kernels_.lanes, kernels_.pack_vector, filter + tap * depth,
                            {int64_t{9} * depth, 1}, output.channels, depth, to);
      }
    }
    // A few vectors at a time, which stay in the cache.
    for (int64_t done = 0, count = 0; done < plane_weights_; done += count) {
      count = std::min<int64_t>(plane_weights_ - done, 256);
      for (int plane = 0; plane < PlanesOf(tile_); ++plane) {
        kernels_.add_weighted_rows(shares[plane].data(), 9, &taps[done],
                                   static_cast<ptrdiff_t>(plane_weights_), static_cast<int>(count),
                                   packed + plane * plane_weights_ + done);
      }
    }
  }

  // Calls visit(index in the block, y, x) with the first pixel of each tile, within the band.
  template <typename Visit>
  void ForEachTile(Range tiles, const Visit& visit) const {
    int y = tiles.begin / tiles_across_ * tile_;
    int x = tiles.begin % tiles_across_ * tile_;
    for (ptrdiff_t index = 0; index < tiles.size(); ++index) {
      visit(index, y, x);
      x += tile_;
      if (x < output.width) continue;
      y += tile_;
      x = 0;
    }
  }

  int32_t OffsetInBand(int y, int x) const {
    return static_cast<int32_t>(y * band_.row_elements()) + x * input.channels;
  }

  void SpreadTiles(const Job& job, Range tiles) const {
    compute::WinogradTile tile = {tile_,   input.channels,
                                  nullptr, static_cast<ptrdiff_t>(band_.row_elements()),
                                  nullptr, PlaneStride(input)};
    ForEachTile(tiles, [&](ptrdiff_t index, int y, int x) {
      tile.corner = Floats(job, band_at_) + OffsetInBand(y, x);
      tile.planes = Floats(job, left_at_) + index * PitchOf(input);
      kernels_.winograd_in(tile);
    });
  }

  void MultiplyPlanes(const Job& job, int tiles) const {
    const int32_t segment = 0;
    compute::GemmParams gemm = {
        nullptr,       offsets_.data(), tiles,   &segment,       1, input.channels, nullptr,
        zeros_.data(), PitchOf(output), nullptr, PitchOf(output)};
    if (uses_pairs_) gemm.columns = output.channels;
    for (int plane = 0; plane < PlanesOf(tile_); ++plane) {
      gemm.a = Floats(job, left_at_) + plane * PlaneStride(input);
      gemm.weights = weights_ + plane * plane_weights_;
      gemm.out = Floats(job, sums_at_) + plane * PlaneStride(output);
      (uses_pairs_ ? kernels_.multiply_pairs : kernels_.multiply_floats)(gemm);
    }
  }

  void GatherTiles(const Job& job, Range rows, Range tiles) const {
    auto* const first_row = reinterpret_cast<float*>(job.output.At(rows.begin));
    compute::WinogradTile tile = {tile_,   output.channels,
                                  nullptr, ptrdiff_t{output.width} * output.channels,
                                  nullptr, PlaneStride(output)};
    ForEachTile(tiles, [&](ptrdiff_t index, int y, int x) {
      tile.corner = first_row + y * tile.row_stride + ptrdiff_t{x} * output.channels;
      tile.planes = Floats(job, sums_at_) + index * PitchOf(output);
      tile.height = std::min(tile_, rows.size() - y);
      tile.width = std::min(tile_, output.width - x);
      const int doubtful = kernels_.winograd_out(tile, scaling_.float_bias.data(), scaling_.limits);
      if (doubtful != 0) ConvolveDirectly(job, tile, OffsetInBand(y, x), doubtful);
    });
  }

  // `pixels` has a bit for each one that is wanted. Their whole rows are computed.
  [[gnu::cold]] void ConvolveDirectly(const Job& job, const compute::WinogradTile& tile,
                                      int32_t corner, int pixels) const {
    std::call_once(has_direct_weights_, [this] { PackDirectWeights(); });
    const int32_t window_rows[] = {0, OffsetInBand(1, 0), OffsetInBand(2, 0)};
    float* const results = Floats(job, direct_at_);
    for (int y = 0; y < tile.height; ++y) {
      if ((pixels & ((1 << tile_) - 1) << y * tile_) == 0) continue;
      std::array<int32_t, 4> offsets;
      for (int x = 0; x < tile.width; ++x) offsets[x] = corner + OffsetInBand(y, x);
      kernels_.multiply_floats({job.scratch + band_at_, offsets.data(), tile.width, window_rows, 3,
                                3 * input.channels, direct_weights_.data(),
                                scaling_.float_bias.data(), output.channels, results,
                                PitchOf(output), scaling_.limits});
      for (ptrdiff_t x = 0; x < tile.width; ++x) {
        std::copy_n(results + x * PitchOf(output), output.channels,
                    tile.corner + y * tile.row_stride + x * output.channels);
      }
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
  int tile_;
  WindowAxis window_;
  PaddedBand band_;
  OutputScaling scaling_;
  bool uses_pairs_;
  int64_t plane_weights_;
  int tiles_across_;

  int band_rows_ = 0;
  const float* weights_ = nullptr;
  std::vector<int32_t> offsets_;
  std::vector<float> zeros_;
  size_t band_at_ = 0;
  size_t left_at_ = 0;
  size_t sums_at_ = 0;
  size_t direct_at_ = 0;

  // Made at first need, which for most layers never comes.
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
  const int64_t pixels = int64_t{to.height} * to.width;
  // With few pixels, the larger weights cost more than they save.
  if (node.input(1).type() != kTfLiteFloat32 || !IsPlainThree(geometry.rows) ||
      !IsPlainThree(geometry.columns) || pixels < std::max(48, from.channels / 2)) {
    return {};
  }
  const int lanes = kernels.lanes;
  const int64_t large_bytes = int64_t{sizeof(float)} * PlanesOf(4) * from.channels * to.channels;
  const bool is_large = large_bytes <= kMostLargeTileBytes &&
                        pixels >= std::max(144, 3 * from.channels) &&
                        CyclesOf(geometry, 4, lanes) < CyclesOf(geometry, 2, lanes);
  const int tile = is_large ? 4 : 2;
  // With few channels, the transforms do. A direct product of very few runs along the depth.
  const int64_t across = 9 * from.channels * DivideUp(to.channels, lanes);
  const int64_t along = to.channels * (3 * DivideUp(int64_t{3} * from.channels, lanes) + 6);
  if (9 * to.pixels() * std::min(across, along) < 20 * CyclesOf(geometry, tile, lanes)) return {};
  auto layer = std::make_unique<Winograd>(kernels, node, geometry, tile);
  if (!layer->band().is_modest()) return {};
  return layer;
}

}  // namespace gearbox::cpu
