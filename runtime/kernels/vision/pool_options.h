// The options of pooling ops, from each of the forms in which models hold them.

#pragma once

#include <array>

#include "absl/status/statusor.h"
#include "runtime/c/builtin_op_data.h"
#include "runtime/kernels/framework/op.h"

namespace gearbox::kernels {

struct PoolOptions {
  int axes;  // 2 for images, and 3 for volumes. The lists have that many items, outermost first.
  std::array<int, 3> filter;
  std::array<int, 3> stride;
  TfLitePadding padding;
  TfLiteFusedActivation activation;
};

absl::StatusOr<PoolOptions> BuiltinPoolOptions(const Op& op);
// From TensorFlow's attributes as a FlexBuffer map, which is how converters write a custom op.
absl::StatusOr<PoolOptions> CustomPool3DOptions(const Op& op);
// From the same attributes in a Flex op: a FlexBuffer vector of the op's name and its NodeDef.
absl::StatusOr<PoolOptions> FlexPool3DOptions(const Op& op);

}  // namespace gearbox::kernels
