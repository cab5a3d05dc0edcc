// Depthwise convolution of 8-bit numbers with VNNI, for the usual windows. It goes by blocks of one
// vector of bytes, and by passes over four rows of the window. A uint8 weight less its zero point
// may not fit a signed byte. A block that has such a weight multiplies a second time, by the rest.

#include <algorithm>
#include <array>
#include <vector>

#include "delegates/cpu/layers/layers.h"
#include "delegates/cpu/layers/weights.h"

namespace gearbox::cpu {
namespace {

constexpr int kBlock = 4 * compute::kMaxLanes;

// Where a block's channel lies once the kernel has interleaved it.
int PlaceOf(int channel) { return channel % 16 / 4 * 16 + channel / 16 * 4 + channel % 4; }

class ByteDepthwise : public Layer {
 public:
  ByteDepthwise(const compute::Kernels& kernels, const graph::Node& node, const Geometry& geometry)
      : Layer(kernels, geometry.input, geometry.output),
        filter_(node.input(1)),
        rows_(geometry.rows),
        columns_(geometry.columns),
        scaling_(node),
        passes_(static_cast<int>(DivideUp(columns_.filter, 4))) {
    const int64_t blocks = DivideUp(output.channels, kBlock);
    traits.name = "Depthwise";
    traits.weight_bytes = blocks * (PassBytes() * passes_ + int64_t{8} * kBlock);
    traits.cycles =
        output.pixels() * blocks * (passes_ * 2 * (columns_.filter + columns_.stride) + 6);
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
    compute::ByteDepthwiseRun run = {{},
                                     input.format,
                                     input.width,
                                     output.channels,
                                     columns_.filter,
                                     columns_.stride,
                                     columns_.dilation,
                                     std::min(output.channels, kBlock)};
    run.rescaling = {nullptr, scaling_.limits, output.format};
    for (int row = job.rows.begin; row < job.rows.end; ++row) {
      const int y = row % output.height;
      const int top = row / output.height * input.height;
      for (int tap = 0; tap < columns_.filter; ++tap) {
        const int64_t source = rows_.InputAt(y, std::min(tap, rows_.filter - 1));
        run.rows[tap] =
            source < 0 || source >= input.height
                ? padding_.data()
                : reinterpret_cast<const uint8_t*>(job.input.At(top + static_cast<int>(source)));
      }
      char* const out = job.output.At(row);
      for (const Block& block : blocks_) {
        run.first_channel = block.first;
        run.rounds = block.rounds;
        run.weights = block.weights[0].bytes;
        run.bias = block.bias.data();
        run.rescaling.scales = block.scales.data();
        // Under a dilation, every step-th pixel forms a row of its own, on which the window is
        // dense.
        for (int phase = 0; phase < std::min(run.step, output.width); ++phase) {
          run.start = phase - columns_.pad_before;
          run.out =
              reinterpret_cast<uint8_t*>(out) + ptrdiff_t{phase} * output.channels + block.first;
          run.out_pixels = run.step == 1
                               ? output.width
                               : static_cast<int>(DivideUp(output.width - phase, run.step));
          kernels_.depthwise_bytes(run);
        }
      }
      epilogue.RunInPlace(out, int64_t{row} * output.width, output.width, job.channels);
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
  };

  int64_t PassBytes() const { return int64_t{sizeof(Tap)} * columns_.filter; }

  void Pack(const uint8_t* filter, Block& block) const {
    const compute::Format format = FormatOf(filter_);
    const int taps_in_round = passes_ * columns_.filter;
    block.weights.resize(taps_in_round);
    for (int at = 0; at < std::min(output.channels, kBlock); ++at) {
      const int channel = block.first + at;
      const int place = PlaceOf(at);
      const uint8_t* stored = filter + channel;
      int sum = 0;
      for (int y = 0; y < rows_.filter; ++y) {
        for (int x = 0; x < columns_.filter; ++x, stored += output.channels) {
          int weight = (*stored ^ format.flip) - format.zero_point;
          sum += weight;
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
      block.bias[place] = scaling_.integer_bias[channel] - sum * input.format.zero_point;
      block.scales[place] = scaling_.scales[channel];
    }
  }

  graph::Value filter_;  // Valid until Prepare returns.
  WindowAxis rows_;
  WindowAxis columns_;
  OutputScaling scaling_;
  int passes_;  // In a round.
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
  if (kernels.depthwise_bytes == nullptr || !geometry.input.is_bytes() ||
      geometry.input.channels != geometry.output.channels || !fits ||
      geometry.rows.filter > columns.filter || (columns.filter != 3 && columns.filter != 5) ||
      columns.stride > 2 || (columns.stride > 1 && columns.dilation > 1)) {
    return {};
  }
  auto layer = std::make_unique<ByteDepthwise>(kernels, node, geometry);
  if (!layer->scaling().only_shrinks()) return {};
  return layer;
}

}  // namespace gearbox::cpu
