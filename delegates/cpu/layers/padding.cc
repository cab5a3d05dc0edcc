// Padding of an image or a sequence, with a constant or by mirroring. As a layer, it hands its rows
// to the pooling or the convolution after it while they are in the cache.

#include <algorithm>
#include <cstring>
#include <vector>

#include "delegates/cpu/layers/copy_run.h"
#include "delegates/cpu/layers/layers.h"

namespace gearbox::cpu {
namespace {

struct PaddedAxis {
  // The position that `at` of the output copies, or -1 for the constant.
  int SourceOf(int at) const {
    at -= before;
    if (at >= 0 && at < size) return at;
    if (!mirrors) return -1;
    return at < 0 ? -at - 1 + skipped : 2 * size - 1 - skipped - at;
  }

  int size = 1;
  int before = 0;
  int after = 0;
  bool mirrors = false;
  int skipped = 0;  // 1 if a mirror does not repeat the edge.
};

class Padding : public Layer {
 public:
  Padding(const compute::Kernels& kernels, const Image& from, const Image& to,
          const PaddedAxis& rows, const PaddedAxis& columns, int channels_before, const char* fill)
      : Layer(kernels, from, to),
        rows_(rows),
        columns_(columns),
        bytes_before_(from.format.Bytes(channels_before)) {
    traits.name = "Padding";
    traits.cycles = static_cast<int64_t>(to.bytes() / 32);
    std::memcpy(fill_, fill, sizeof(fill_));
  }

  // A mirror walks backwards, but a chain counts on ranges that never do.
  Range InputRows(Range rows) const override {
    const int most = rows_.mirrors ? rows_.size - rows_.after - rows_.skipped : rows_.size;
    const int least = rows_.mirrors ? rows_.before + rows_.skipped : 0;
    const auto edge = [&](int row, int past, int low, int high) {
      return row / output.height * input.height +
             std::clamp(row % output.height - rows_.before + past, low, high);
    };
    return {edge(rows.begin, 0, 0, most), edge(rows.end - 1, 1, least, rows_.size)};
  }

  bool Prepare(graph::WeightStore& /*store*/) override {
    filled_row_.resize(output.row_bytes());
    for (size_t at = 0; at < filled_row_.size(); ++at)
      filled_row_[at] = fill_[input.is_bytes() ? 0 : at % sizeof(float)];
    return true;
  }

  void Run(const Job& job) const override {
    for (int row = job.rows.begin; row < job.rows.end;) {
      const int y = row % output.height;
      const int source = rows_.SourceOf(y);
      const int from = row / output.height * input.height + source;
      char* out = job.output.At(row);
      int count = 1;
      if (source < 0) {
        CopyRun(filled_row_.data(), out, filled_row_.size());
      } else if (input.row_bytes() == output.row_bytes()) {
        if (source == y - rows_.before) {
          count = std::min({job.rows.end - row, rows_.size - source, job.input.RunFrom(from),
                            job.output.RunFrom(row)});
        }
        std::memcpy(out, job.input.At(from), count * input.row_bytes());
      } else {
        PadRow(job.input.At(from), out);
      }
      epilogue.RunInPlace(out, int64_t{row} * output.width, int64_t{count} * output.width,
                          job.channels);
      row += count;
    }
  }

 private:
  void PadRow(const char* in, char* out) const {
    const size_t pixel = input.pixel_bytes();
    const size_t pitch = output.pixel_bytes();
    if (pixel != pitch) std::memcpy(out, filled_row_.data(), filled_row_.size());
    for (int x = 0; x < output.width; ++x) {
      const int source = columns_.SourceOf(x);
      if (pixel == pitch && x == columns_.before) {
        std::memcpy(out + x * pitch, in, input.row_bytes());
        x += input.width - 1;
      } else {
        CopyRun(source < 0 ? filled_row_.data() : in + source * pixel,
                out + x * pitch + bytes_before_, pixel);
      }
    }
  }

  PaddedAxis rows_;
  PaddedAxis columns_;
  size_t bytes_before_;  // In each pixel.
  char fill_[sizeof(float)];
  std::vector<char> filled_row_;
};

}  // namespace

std::unique_ptr<Layer> MakePadding(const compute::Kernels& kernels, const graph::Node& node) {
  const graph::Value input = node.input(0);
  const graph::Value output = node.output();
  const graph::Value constant = node.input(2);
  const int rank = input.rank();
  const auto amounts = node.input(1).Integers();
  if ((rank != 3 && rank != 4) || output.rank() != rank || !amounts.ok() ||
      static_cast<int>(amounts->size()) != 2 * rank || !SameTypeAndQuantization(input, output) ||
      (constant.present() &&
       (!constant.is_constant() || constant.elements() != 1 || constant.type() != input.type()))) {
    return {};
  }
  const bool mirrors = node.code() == kTfLiteBuiltinMirrorPad;
  const int skipped =
      mirrors && node.options<TfLiteMirrorPaddingParams>().mode == kTfLiteMirrorPaddingReflect ? 1
                                                                                               : 0;
  PaddedAxis axes[4];
  for (int axis = 0; axis < rank; ++axis) {
    const auto [least, most] = std::minmax((*amounts)[size_t{2} * axis], (*amounts)[2 * axis + 1]);
    const bool is_last = axis == rank - 1;
    if (least < 0 || most > output.dim(axis) ||
        input.dim(axis) + least + most != output.dim(axis) ||
        (most > 0 && (axis == 0 || (mirrors && (is_last || most > input.dim(axis) - skipped))))) {
      return {};
    }
    axes[is_last ? 3 : axis] = {input.dim(axis), static_cast<int>((*amounts)[size_t{2} * axis]),
                                static_cast<int>((*amounts)[2 * axis + 1]), mirrors, skipped};
  }
  char fill[sizeof(float)] = {
      static_cast<char>(input.type() == kTfLiteFloat32 ? 0 : input.zero_point())};
  if (constant.present()) constant.ReadConstant(fill);
  const auto image_of = [rank](graph::Value value) {
    return rank == 4 ? ImageOf(value)
                     : Image{value.dim(0), value.dim(1), 1, value.dim(2), FormatOf(value)};
  };
  return std::make_unique<Padding>(kernels, image_of(input), image_of(output), axes[1], axes[2],
                                   axes[3].before, fill);
}

}  // namespace gearbox::cpu
