// Tensors as rows of pixels, and where those rows lie.

#pragma once

#include <cstddef>
#include <cstdint>

#include "compute/kernels.h"
#include "runtime/c/views/tensor_view.h"
#include "runtime/c/views/window.h"

namespace gearbox::cpu {

struct Range {
  int size() const { return end - begin; }

  int begin;
  int end;
};

inline int64_t DivideUp(int64_t count, int64_t by) { return (count + by - 1) / by; }

// The size of the first of the fewest equal parts of `total` that are no larger than `most`.
inline int64_t EvenShare(int64_t total, int64_t most) {
  return DivideUp(total, DivideUp(total, most));
}

// Whole cache lines, and one more. Kernels may read a little past the end, and equal powers of two
// would compete for the same sets of the cache.
inline size_t AlignedWithSlack(size_t bytes) { return (bytes + 63) / 64 * 64 + 64; }

struct Image {
  // Rows are counted through the whole batch.
  int rows() const { return batch * height; }
  int64_t pixels() const { return int64_t{rows()} * width; }
  int64_t elements() const { return pixels() * channels; }
  size_t pixel_bytes() const { return format.Bytes(channels); }
  size_t row_bytes() const { return width * pixel_bytes(); }
  size_t bytes() const { return rows() * row_bytes(); }
  bool is_bytes() const { return format.encoding == compute::Encoding::kInt8; }
  Image Transposed() const { return {batch, width, height, channels, format}; }

  int batch;
  int height;
  int width;
  int channels;
  compute::Format format;
};

// Whether it is float32, or int8 or uint8 with one positive scale, and is not empty.
bool IsFloatsOrBytes(TensorView tensor);

// For floats, int8 and uint8.
compute::Format FormatOf(TensorView tensor);

// A 4-D tensor as it stands. Any other is one column of pixels.
Image ImageOf(TensorView tensor);

// For layers that treat each pixel alone. A single row is turned on end, so that it has bands.
Image PixelsOf(TensorView tensor);

// The same, but axes of size 1 at the end do not make pixels of one channel.
Image ElementwiseImage(TensorView tensor);

// The rows of `input` under the windows of some rows of its output.
Range RowsUnder(const WindowAxis& window, Range output_rows);

// A whole image, or a ring that holds its latest `capacity` rows.
struct Rows {
  char* At(int row) const { return base + (row < capacity ? row : row % capacity) * row_bytes; }
  // How many rows from this one on are contiguous.
  int RunFrom(int row) const { return capacity - row % capacity; }

  char* base;
  size_t row_bytes;
  int capacity;
};

}  // namespace gearbox::cpu
