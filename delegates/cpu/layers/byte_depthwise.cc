// Depthwise convolution of 8-bit numbers with dot products, for the usual windows. It goes by
// blocks of one vector of bytes, and by passes over four rows of the window. A uint8 weight less
// its zero point may not fit a signed byte. A block that has such a weight multiplies a second
// time, by the rest.

#include <algorithm>
#include <array>
#include <vector>

#include "delegates/cpu/layers/layers.h"
#include "delegates/cpu/layers/weights.h"

namespace gearbox::cpu {
namespace {

constexpr int kLanes = compute::ByteDepthwiseRun::kLanes;
constexpr int kBlock = 4 * kLanes;

// Where a block's channel lies once the kernel has interleaved it.
int PlaceOf(int channel) { return channel % 16 / 4 * kLanes + channel / 16 * 4 + channel % 4; }

class ByteDepthwise : public Layer {
 public:
  ByteDepthwise(const compute::Kernels& kernels, const graph::Node& node, const Geometry& geometry)
      : Layer(kernels, geometry.input, geometry.output),
        filter_(node.input(1)),
        rows_(geometry.rows),
        columns_(geometry.columns),
        scaling_(node),
        passes_(static_cast<int>(DivideUp(columns_.filter, 4))),
        rows_at_once_(columns_.filter != 3            ? 1
                      : output.channels <= kBlock / 4 ? 4
                      : output.channels <= kBlock / 2 ? 2
                                                      : 1) {
    const int64_t blocks = DivideUp(output.channels, kBlock);
    traits.name = "Depthwise";
    traits.weight_bytes = blocks * (PassBytes() * passes_ + int64_t{8} * kBlock);
    traits.cycles = output.pixels() * blocks *
                    (passes_ * 2 * (columns_.filter + columns_.stride) + 4 + 2 * rows_at_once_) /
                    rows_at_once_;
    traits.wanted_input = compute::Encoding::kInt8;
    traits.outputs = Outputs::kAnyBytes;
  }

  const OutputScaling& scaling() const { return scaling_; }

  Range InputRows(Range rows) const override { return RowsUnder(rows_, rows); }

  bool Prepare(graph::WeightStore& /*store*/) override {
    FilterReader reader(filter_);
    const auto* filter = reinterpret_cast<const uint8_t*>(reader.Dense());
    if (filter == nullptr) return false;
    blocks_.resize(DivideUp(output.channels, kBlock));
    for (size_t index = 0; index < blocks_.size(); ++index) {
      // The last overlaps the one before.
      blocks_[index].first = compute::VectorStart(static_cast<int>(index), output.channels, kBlock);
      Pack(filter, blocks_[index]);
    }
    padding_.assign(input.row_bytes(),
                    static_cast<uint8_t>(input.format.zero_point ^ input.format.flip));
    return true;
  }

  void Run(const Job& job) const override {
    compute::ByteDepthwiseRun run = {input.format,
                                     input.width,
                                     output.channels,
                                     columns_.filter,
                                     columns_.stride,
                                     columns_.dilation,
                                     std::min(output.channels, kBlock),
                                     rows_at_once_};
    run.rescaling = {nullptr, scaling_.limits, output.format};
    for (int first = job.rows.begin; first < job.rows.end; first += rows_at_once_) {
      const int end = std::min(first + rows_at_once_, job.rows.end);
      // Parts that are left over repeat the last row.
      for (int part = 0; part < rows_at_once_; ++part)
        Locate(job, std::min(first + part, end - 1), run.rows[part]);
      for (const Block& block : blocks_) {
        run.first_channel = block.first;
        run.rounds = block.rounds;
        run.weights = block.weights[0].bytes;
        run.bias = block.bias.data();
        run.rescaling.scales = block.scales.data();
        run.rescaling.sums_are_small = block.sums_are_small;
        // Under a dilation, every step-th pixel forms a row of its own, on which the window is
        // dense.
        for (int phase = 0; phase < std::min(run.step, output.width); ++phase) {
          run.start = phase - columns_.pad_before;
          run.first_pixel = phase;
          run.out_pixels = run.step == 1
                               ? output.width
                               : static_cast<int>(DivideUp(output.width - phase, run.step));
          kernels_.depthwise_bytes(run);
        }
      }
      for (int row = first; row < end; ++row)
        epilogue.RunInPlace(job.output.At(row), int64_t{row} * output.width, output.width,
                            job.channels);
    }
  }

 private:
  struct alignas(64) Tap {
    int8_t bytes[4 * kBlock];
  };
  struct Block {
    alignas(64) std::array<int32_t, kBlock> bias = {};
    std::array<float, kBlock> scales = {};
    std::vector<Tap> weights;  // By round, pass and tap.
    int first = 0;
    int rounds = 1;
    bool sums_are_small = true;
  };

  int64_t PassBytes() const { return int64_t{sizeof(Tap)} * columns_.filter; }

  void Locate(const Job& job, int row, compute::ByteDepthwiseRun::Row& place) const {
    const int y = row % output.height;
    const int top = row / output.height * input.height;
    for (int tap = 0; tap < columns_.filter; ++tap) {
      const int64_t source = rows_.InputAt(y, std::min(tap, rows_.filter - 1));
      place.in[tap] =
          source < 0 || source >= input.height
              ? padding_.data()
              : reinterpret_cast<const uint8_t*>(job.input.At(top + static_cast<int>(source)));
    }
    place.out = reinterpret_cast<uint8_t*>(job.output.At(row));
  }

  void Pack(const uint8_t* filter, Block& block) const {
    const compute::Format format = FormatOf(filter_);
    const int taps_in_round = passes_ * columns_.filter;
    block.weights.resize(taps_in_round);
    for (int at = 0; at < kBlock; ++at) {
      const int channel = block.first + at % (kBlock / rows_at_once_);
      if (channel >= output.channels) continue;
      const int place = PlaceOf(at);
      const uint8_t* stored = filter + channel;
      int sum = 0;
      int64_t largest = 0;
      for (int y = 0; y < rows_.filter; ++y) {
        for (int x = 0; x < columns_.filter; ++x, stored += output.channels) {
          int weight = (*stored ^ format.flip) - format.zero_point;
          sum += weight;
          largest += int64_t{255} * std::abs(weight);
          for (int round = 0; weight != 0; ++round) {
            if (round == block.rounds)
              block.weights.resize(size_t{1} * ++block.rounds * taps_in_round);
            const auto part = static_cast<int8_t>(std::clamp(weight, -128, 127));
            block.weights[round * taps_in_round + y / 4 * columns_.filter + x]
                .bytes[4 * place + y % 4] = part;
            weight -= part;
          }
        }
      }
      // Bytes are multiplied with their zero point still in them, so the bias takes it out again.
      block.bias[place] =
          scaling_.integer_bias[channel] - sum * (input.format.zero_point - compute::kProductFlip);
      block.scales[place] = scaling_.scales[channel];
      block.sums_are_small &= scaling_.KeepsSmall(channel, largest);
    }
    for (int32_t& bias : block.bias) bias += block.sums_are_small ? compute::kRounderBits : 0;
  }

  graph::Value filter_;  // Valid until Prepare returns.
  WindowAxis rows_;
  WindowAxis columns_;
  OutputScaling scaling_;
  int passes_;  // In a round.
  int rows_at_once_;
  std::vector<Block> blocks_;
  std::vector<uint8_t> padding_;  // A row of it.
};

}  // namespace

std::unique_ptr<Layer> MakeByteDepthwise(const compute::Kernels& kernels, const graph::Node& node,
                                         const Geometry& geometry) {
  const WindowAxis& columns = geometry.columns;
  // Two signed bytes hold any uint8 weight, unless its zero point is 0.
  const int zero_point = FormatOf(node.input(1)).zero_point;
  const bool fits = zero_point == 128 || (columns.filter == 3 && zero_point > 0);
  const int channels = geometry.input.channels;
  const bool fills_vector = channels >= kBlock || (channels == kBlock / 2 && columns.filter == 3);
  if (kernels.depthwise_bytes == nullptr || (compute::kIsArm64 && !fills_vector) ||
      !geometry.input.is_bytes() || geometry.input.channels != geometry.output.channels || !fits ||
      geometry.rows.filter > columns.filter || (columns.filter != 3 && columns.filter != 5) ||
      columns.stride > 2 || (columns.stride > 1 && columns.dilation > 1)) {
    return {};
  }
  auto layer = std::make_unique<ByteDepthwise>(kernels, node, geometry);
  if (!layer->scaling().only_shrinks()) return {};
  return layer;
}

}  // namespace gearbox::cpu
