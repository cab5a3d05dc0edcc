#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "runtime/c/views/numbers.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox {

// A tensor's value, owned.
//
// A large tensor is *packed* if most of it is the same as what came kPeriod bytes earlier: those
// parts are left out. That holds for a language model's caches, which are mostly zeros in an app
// and are seeded with that period. Nothing is lost, and equal tensors are packed alike.
struct TensorCopy {
  static constexpr size_t kBlock = 16;
  // A prime number of blocks, so that the rows of a tensor differ from each other.
  static constexpr size_t kPeriod = 1021 * kBlock;
  static constexpr size_t kLeastPacked = 8 * kPeriod;

  static TensorCopy Of(TfLiteTensor& tensor);

  // The same, in the memory that this copy already has.
  void ReadFrom(TfLiteTensor& tensor);
  // Fails unless the tensor has this type and shape.
  absl::Status WriteTo(TfLiteTensor& tensor) const;

  // Takes bytes that are not packed.
  void Assign(std::string whole);
  // Makes a packed tensor of `size` bytes, at least kLeastPacked, that is zeros. What is then set
  // in numbers() repeats all through it.
  void AssignPeriodic(size_t size);
  // Of the whole tensor.
  size_t size() const;
  // All its bytes, which are put in `buffer` if it is packed.
  std::string_view Unpack(std::string& buffer) const;
  bool HasSameBytes(const TensorCopy& other) const {
    return bytes == other.bytes && runs == other.runs;
  }
  // For `runs` that came from another process.
  bool HasSoundRuns() const;

  // Whether it holds floats or quantised numbers, which may be a little off.
  bool is_real() const { return scale > 0 || (numbers().size() > 0 && numbers().is_float()); }
  // Each of its values at least once. They are in their places unless it is packed.
  Numbers numbers() const { return {type, bytes.data(), bytes.size()}; }

  TfLiteType type = kTfLiteNoType;
  std::vector<int> shape;
  float scale = 0;  // 0 unless it is quantised.
  int32_t zero_point = 0;
  std::string bytes;
  // Empty unless it is packed. By turns, how many blocks are in `bytes` and how many are left out.
  // The rest of `bytes` follows.
  std::vector<int> runs;
};

using TensorCopies = std::vector<TensorCopy>;

}  // namespace gearbox
