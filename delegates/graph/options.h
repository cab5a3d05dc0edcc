// Options that several kinds of node have, or that are not stored as a C struct.

#pragma once

#include <cstdint>
#include <cstring>

#include "absl/status/statusor.h"
#include "base/status_macros.h"
#include "delegates/graph/graph.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::graph {

// Calls `visit` with the options of a node that has a fused activation, and returns whether it has.
template <typename Visitor>
bool VisitOptions(const Node& node, Visitor visit) {
  if (!node.has_options()) return false;
  switch (node.code()) {
    case kTfLiteBuiltinAdd:
      return visit(node.options<TfLiteAddParams>());
    case kTfLiteBuiltinSub:
      return visit(node.options<TfLiteSubParams>());
    case kTfLiteBuiltinMul:
      return visit(node.options<TfLiteMulParams>());
    case kTfLiteBuiltinDiv:
      return visit(node.options<TfLiteDivParams>());
    case kTfLiteBuiltinConv2d:
      return visit(node.options<TfLiteConvParams>());
    case kTfLiteBuiltinDepthwiseConv2d:
      return visit(node.options<TfLiteDepthwiseConvParams>());
    case kTfLiteBuiltinTransposeConv:
      return visit(node.options<TfLiteTransposeConvParams>());
    case kTfLiteBuiltinFullyConnected:
      return visit(node.options<TfLiteFullyConnectedParams>());
    case kTfLiteBuiltinAveragePool2d:
    case kTfLiteBuiltinMaxPool2d:
      return visit(node.options<TfLitePoolParams>());
    default:
      return false;
  }
}

// kTfLiteActNone for an op that cannot have one.
inline TfLiteFusedActivation ActivationOf(const Node& node) {
  TfLiteFusedActivation activation = kTfLiteActNone;
  VisitOptions(node, [&activation](const auto& options) {
    activation = options.activation;
    return true;
  });
  return activation;
}

// For MediaPipe's op, whose custom options are the first three members of the C struct.
inline absl::StatusOr<TfLiteTransposeConvParams> TransposeConvWithBiasOptions(const Node& node) {
  int32_t numbers[3];
  if (node.custom_options().size() < sizeof(numbers))
    return Unsupported("its options are too short");
  std::memcpy(numbers, node.custom_options().data(), sizeof(numbers));
  if (numbers[0] != kTfLitePaddingSame && numbers[0] != kTfLitePaddingValid) {
    return Unsupported("its padding is unknown");
  }
  return TfLiteTransposeConvParams{static_cast<TfLitePadding>(numbers[0]), numbers[1], numbers[2]};
}

}  // namespace gearbox::graph
