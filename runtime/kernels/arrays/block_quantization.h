#pragma once

#include <array>
#include <cstdint>

#include "absl/status/statusor.h"
#include "base/shape.h"
#include "runtime/c/views/tensor_view.h"
#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/framework/op.h"

namespace gearbox::kernels {

// The scales and zero points of a tensor that has_scale_tensor(). All three forms of that are a
// grid of blocks: quantising along an axis is the same as blocks of size 1 along it.
class BlockQuantization {
 public:
  // Checks everything, for the tensor's present shape. The result lasts for one call from the
  // runtime.
  static absl::StatusOr<BlockQuantization> Of(const Op& op, TensorView tensor);

  // Turns `count` stored values, from element `first` on and given as floats, into real ones.
  void Apply(int64_t first, int64_t count, float* values) const;

 private:
  using Strides = std::array<int64_t, kMaxRank>;

  // A tensor with a value for each block.
  struct Table {
    float At(int64_t index) const;

    const void* data = nullptr;  // Null if all are 0.
    Converter reader;
    Strides strides{};
  };

  struct Grid;
  static absl::StatusOr<Grid> GridOf(TensorView tensor);
  absl::StatusOr<Table> FindTable(const Op& op, int index, const Grid& grid) const;

  Shape shape_;
  Shape block_;
  Table scales_;
  Table zero_points_;
};

}  // namespace gearbox::kernels
