#include "delegates/cpu/layers/padded_band.h"

#include <algorithm>
#include <cstring>

namespace gearbox::cpu {
namespace {

constexpr double kMostBytes = 2 << 20;
constexpr size_t kSmallBytes = 24 << 10;

// How many positions lie under the windows of `outputs` positions.
int64_t Reach(const WindowAxis& axis, int64_t outputs, int tile) {
  return (DivideUp(outputs, tile) * tile - 1) * axis.stride +
         int64_t{axis.filter - 1} * axis.dilation + 1;
}

}  // namespace

PaddedBand::PaddedBand(const Geometry& geometry, compute::Encoding encoding, int tile)
    : rows_(geometry.rows),
      columns_(geometry.columns),
      channels_(geometry.input.channels),
      encoding_(encoding),
      tile_(tile),
      width_(std::max(Reach(columns_, columns_.output, tile),
                      int64_t{columns_.pad_before} + columns_.input)) {}

int64_t PaddedBand::InputRows(int output_rows) const { return Reach(rows_, output_rows, tile_); }

bool PaddedBand::is_modest() const {
  const bool is_mostly_padding = width_ > 4 * (int64_t{columns_.input} + columns_.filter);
  if (is_mostly_padding) return false;
  const int64_t rows = std::max<int64_t>(InputRows(1), rows_.stride);
  return static_cast<double>(rows) * static_cast<double>(width_) * channels_ *
             static_cast<double>(BytesOf(encoding_)) <=
         kMostBytes;
}

std::vector<int32_t> PaddedBand::Grid(int rows, int64_t row_step, int columns,
                                      int64_t column_step) const {
  std::vector<int32_t> offsets;
  offsets.reserve(size_t{1} * rows * columns);
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < columns; ++x) {
      offsets.push_back(
          static_cast<int32_t>(y * row_step * row_elements() + x * column_step * channels_));
    }
  }
  return offsets;
}

int PaddedBand::ChooseRows(int pixels) const {
  const int wanted = std::max(pixels / columns_.output, 1);
  int rows = tile_;
  while (rows < rows_.output &&
         static_cast<double>(Bytes(rows + tile_)) <= (rows < wanted ? kMostBytes : kSmallBytes)) {
    rows += tile_;
  }
  return rows;
}

void PaddedBand::ForEach(const compute::Kernels& kernels, compute::Format input_format,
                         const Job& job, int most_rows, char* band,
                         absl::FunctionRef<void(Range rows)> visit) const {
  const size_t pixel_bytes = BytesOf(encoding_, channels_);
  const size_t before = columns_.pad_before * pixel_bytes;
  const size_t within = columns_.input * pixel_bytes;
  const size_t row_bytes = width_ * pixel_bytes;
  const int zero_point =
      job.quantization != nullptr ? job.quantization->scale.zero_point : input_format.zero_point;
  const int zero = encoding_ == compute::Encoding::kInt8 ? zero_point ^ compute::kProductFlip : 0;
  int64_t last_top = 0;
  int64_t last_bottom = 0;
  for (int row = job.rows.begin; row < job.rows.end;) {
    const int image = row / rows_.output;
    const int y = row % rows_.output;
    const int left = std::min({job.rows.end - row, rows_.output - y, job.output.RunFrom(row)});
    const auto tiles = static_cast<int>(EvenShare(DivideUp(left, tile_), most_rows / tile_));
    const int count = std::min(left, tiles * tile_);
    const int64_t top = rows_.InputAt(y);
    const int64_t bottom = top + InputRows(count);
    // Moving the rows that two bands share is cheaper than quantising them again.
    const bool reuses = job.quantization != nullptr && row > job.rows.begin && top < last_bottom;
    const int64_t kept = reuses ? last_bottom - top : 0;
    if (reuses) std::memmove(band, band + (top - last_top) * row_bytes, kept * row_bytes);
    last_top = top;
    last_bottom = bottom;
    char* to = band + kept * row_bytes;
    for (int64_t source = top + kept; source < bottom; ++source, to += row_bytes) {
      if (source < 0 || source >= rows_.input) {
        std::memset(to, zero, row_bytes);
        continue;
      }
      const char* from = job.input.At(image * rows_.input + static_cast<int>(source));
      std::memset(to, zero, before);
      if (input_format.Suits(encoding_)) {
        std::memcpy(to + before, from, within);
      } else {
        ConvertInput(kernels, job, input_format, from, int64_t{columns_.input} * channels_,
                     encoding_, to + before);
      }
      std::memset(to + before + within, zero, row_bytes - before - within);
    }
    // A last step of bfloat16 may reach past the band, and zero times what lay there could be NaN.
    if (encoding_ == compute::Encoding::kBFloat16) std::memset(to, 0, BytesOf(encoding_));
    visit({row, row + count});
    row += count;
  }
}

}  // namespace gearbox::cpu
