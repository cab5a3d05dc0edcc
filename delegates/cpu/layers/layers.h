// Each function gives a layer for a node whose operands have been checked, or null if the layer
// cannot take the node's shapes. Filters are constant, and float32, int8 or uint8.

#pragma once

#include <memory>

#include "delegates/cpu/layers/layer.h"
#include "delegates/graph/graph.h"
#include "delegates/graph/op_requirements.h"
#include "runtime/c/views/window.h"

namespace gearbox::cpu {

// A convolution's images and windows.
struct Geometry {
  Geometry Transposed() const { return {input.Transposed(), output.Transposed(), columns, rows}; }

  Image input;
  Image output;
  WindowAxis rows;
  WindowAxis columns;
};

inline bool IsTransposedConvolution(const graph::Node& node) {
  return node.code() == kTfLiteBuiltinTransposeConv ||
         node.custom_name() == "Convolution2DTransposeBias";
}

// Whether LowerPrecision has given the node a filter of 16 bits. Only a Product takes
// one.
inline bool HasHalvedFilter(const graph::Node& node) {
  const graph::Value filter = node.input(1);
  return filter.is_constant() && !filter.source().present() && BitsPerElement(filter.type()) == 16;
}

// For a convolution or a fully connected op.
inline ImageQuantizing ImageQuantizingOf(const graph::Node& node) {
  const graph::Value filter = node.input(1);
  if (node.code() == kTfLiteBuiltinFullyConnected ||
      graph::MainOperand(node).type() != kTfLiteFloat32 || filter.type() == kTfLiteFloat32 ||
      HasHalvedFilter(node)) {
    return ImageQuantizing::kNone;
  }
  const bool has_one_scale = node.code() == kTfLiteBuiltinConv2d && !filter.has_unequal_scales();
  return has_one_scale ? ImageQuantizing::kSymmetric : ImageQuantizing::kAsymmetric;
}

// A fully connected op, or a convolution that treats each pixel alone.
std::unique_ptr<Layer> MakePointwise(const compute::Kernels& kernels, const graph::Node& node);
// How many neighbouring pixels MakeConvolution would compute in one vector.
int PixelsToJoin(const compute::Kernels& kernels, const graph::Node& node,
                 const Geometry& geometry);
std::unique_ptr<Layer> MakeConvolution(const compute::Kernels& kernels, const graph::Node& node,
                                       const Geometry& geometry);
// For TRANSPOSE_CONV, and for MediaPipe's op of that kind. It checks the windows itself.
std::unique_ptr<Layer> MakeTransposedConvolution(const compute::Kernels& kernels,
                                                 const graph::Node& node);
std::unique_ptr<Layer> MakeWinograd(const compute::Kernels& kernels, const graph::Node& node,
                                    const Geometry& geometry);
std::unique_ptr<Layer> MakeByteDepthwise(const compute::Kernels& kernels, const graph::Node& node,
                                         const Geometry& geometry);
std::unique_ptr<Layer> MakeDepthwise(const compute::Kernels& kernels, const graph::Node& node,
                                     const Geometry& geometry);
// These are for floats and for bytes. They check their shapes and quantisation themselves.
std::unique_ptr<Layer> MakePooling(const compute::Kernels& kernels, const graph::Node& node);
std::unique_ptr<Layer> MakeResize(const compute::Kernels& kernels, const graph::Node& node);
std::unique_ptr<Layer> MakePadding(const compute::Kernels& kernels, const graph::Node& node);
std::unique_ptr<Layer> MakeSoftmax(const compute::Kernels& kernels, const graph::Node& node);

std::unique_ptr<Layer> MakeLayerNorm(const compute::Kernels& kernels, const graph::Node& node);
// Does nothing but its epilogue, which must not stay empty.
std::unique_ptr<Layer> MakeElementwise(const compute::Kernels& kernels, TensorView input);

}  // namespace gearbox::cpu
