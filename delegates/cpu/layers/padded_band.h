#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "delegates/cpu/layers/layers.h"

namespace gearbox::cpu {

// A copy of the input under a band of output rows, with its padding written out, so that every
// window is alike. Bytes are recoded on the way: once, rather than once for each tap.
class PaddedBand {
 public:
  // Windows are provided for an output that is rounded up to whole squares of `tile` pixels a side.
  PaddedBand(const Geometry& geometry, compute::Encoding encoding, int tile = 1);

  // Whether the copy for one row of tiles is small enough to be worth making.
  bool is_modest() const;
  int64_t row_elements() const { return width_ * channels_; }
  size_t Bytes(int output_rows) const {
    return BytesOf(encoding_, InputRows(output_rows) * row_elements());
  }
  // The offsets of evenly spaced pixels.
  std::vector<int32_t> Grid(int rows, int64_t row_step, int columns, int64_t column_step) const;
  // How many rows to compute from one copy: enough for `pixels`, and more while it stays small.
  int ChooseRows(int pixels) const;

  // Calls visit(rows) for each band of a job, after copying its input to `band`. Bands have at most
  // `most_rows` rows, of one image, that are contiguous in the output.
  void ForEach(const compute::Kernels& kernels, compute::Format input_format, const Job& job,
               int most_rows, char* band, absl::FunctionRef<void(Range rows)> visit) const;

 private:
  int64_t InputRows(int output_rows) const;

  WindowAxis rows_;
  WindowAxis columns_;
  int channels_;
  compute::Encoding encoding_;
  int tile_;
  int64_t width_;
};

}  // namespace gearbox::cpu
