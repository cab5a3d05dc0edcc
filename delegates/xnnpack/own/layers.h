// Each function gives a layer for a node that has passed CheckNode's dry run, or null if the node's
// shapes suit XNNPACK's kernels better. Filters are constant, and float32, int8 or uint8.

#pragma once

#include <memory>

#include "delegates/graph/graph.h"
#include "delegates/xnnpack/own/layer.h"
#include "runtime/c/views/window.h"

namespace gearbox::xnnpack::own {

// A convolution's images and windows.
struct Geometry {
  Geometry Transposed() const { return {input.Transposed(), output.Transposed(), columns, rows}; }

  Image input;
  Image output;
  WindowAxis rows;
  WindowAxis columns;
};

// For a convolution or a fully connected op.
inline ImageQuantizing ImageQuantizingOf(const graph::Node& node) {
  const graph::Value filter = node.input(1);
  if (node.code() == kTfLiteBuiltinFullyConnected || node.input(0).type() != kTfLiteFloat32 ||
      filter.type() == kTfLiteFloat32) {
    return ImageQuantizing::kNone;
  }
  const bool has_one_scale = node.code() == kTfLiteBuiltinConv2d && !filter.has_unequal_scales();
  return has_one_scale ? ImageQuantizing::kSymmetric : ImageQuantizing::kAsymmetric;
}

// Whether XNNPACK would fill out the window of a float convolution with zero weights, under which
// it reads the next pixel's inputs. An infinity there would become NaN. It does so when each
// channel is filtered alone, but for the sizes of its kernels.
bool XnnpackPadsWindow(const graph::Node& node);

// A fully connected op, or a convolution that treats each pixel alone.
std::unique_ptr<Layer> MakePointwise(const simd::Kernels& kernels, const graph::Node& node,
                                     TfLiteFusedActivation activation);
std::unique_ptr<Layer> MakeConvolution(const simd::Kernels& kernels, const graph::Node& node,
                                       const Geometry& geometry, TfLiteFusedActivation activation);
std::unique_ptr<Layer> MakeWinograd(const simd::Kernels& kernels, const graph::Node& node,
                                    const Geometry& geometry, TfLiteFusedActivation activation);
std::unique_ptr<Layer> MakeDepthwise(const simd::Kernels& kernels, const graph::Node& node,
                                     const Geometry& geometry, TfLiteFusedActivation activation);
// For float32 with at least a vector of channels.
std::unique_ptr<Layer> MakeMaxPool(const simd::Kernels& kernels, const graph::Node& node);
std::unique_ptr<Layer> MakeLayerNorm(const simd::Kernels& kernels, const graph::Node& node);
// For float32.
std::unique_ptr<Layer> MakeBilinear(const simd::Kernels& kernels, const graph::Node& node);
// Does nothing but its epilogue, which must not stay empty.
std::unique_ptr<Layer> MakeElementwise(const simd::Kernels& kernels, TensorView input);

}  // namespace gearbox::xnnpack::own
