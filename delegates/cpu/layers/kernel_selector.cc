#include "delegates/cpu/layers/kernel_selector.h"

#include "delegates/cpu/layers/attention.h"
#include "delegates/cpu/layers/layers.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::cpu {
namespace {

bool HasPlainWeights(const graph::Node& node) {
  constexpr TypeSet kTypes = {kTfLiteFloat32, kTfLiteInt8, kTfLiteUInt8};
  const graph::Value filter = node.input(1);
  const graph::Value bias = node.input(2);
  return !node.input(0).is_constant() && filter.is_constant() && kTypes.contains(filter.type()) &&
         filter.blockwise() == nullptr && (!bias.present() || bias.is_constant());
}

bool IsComputedFloat(graph::Value value) {
  return value.type() == kTfLiteFloat32 && !value.is_constant();
}

// One tap, which moves one pixel at a time and never meets padding.
bool IsPointwise(const WindowAxis& axis) {
  return axis.filter == 1 && axis.stride == 1 && axis.input == axis.output;
}

}  // namespace

bool KernelSelector::TakesProductsOf(const graph::Node& node) const {
  if (MustTake(node)) return true;
  return node.input(1).type() == kTfLiteInt8 ? preferences_.takes_signed_products
                                             : preferences_.takes_products;
}

// It pays among our other layers, so it follows the products.
bool KernelSelector::TakesPoolingOf(const graph::Node& node) const {
  return preferences_.takes_products && IsComputedFloat(node.input(0)) &&
         node.output().shape().last() >= KernelsFor(node).lanes;
}

// Products can store part of a wide vector, which beats narrow ones unless the row fills exactly
// one of those.
const compute::Kernels& KernelSelector::KernelsForGemm(const graph::Node& node) const {
  const compute::Kernels& narrow = KernelsFor(node);
  const bool is_float = node.input(1).type() == kTfLiteFloat32;
  return is_float && node.output().shape().last() == narrow.lanes ? narrow : *kernels_;
}

const compute::Kernels& KernelSelector::KernelsFor(const graph::Node& node) const {
  return compute::KernelsForRows(*kernels_, node.output().shape().last());
}

bool KernelSelector::TakesAttention(const graph::Node& node) const {
  return kernels_ != nullptr && node.fusion() == graph::Fusion::kAttention &&
         CanAttend(*kernels_, node);
}

std::unique_ptr<Layer> KernelSelector::MakeLayer(const graph::Node& node) const {
  if (kernels_ == nullptr) return {};
  if (node.fusion() == graph::Fusion::kLayerNorm && !node.input(0).is_constant()) {
    return MakeLayerNorm(KernelsFor(node), node);
  }
  if (node.code() == kTfLiteBuiltinFullyConnected && HasPlainWeights(node) &&
      TakesProductsOf(node)) {
    return MakePointwise(KernelsForGemm(node), node,
                         node.options<TfLiteFullyConnectedParams>().activation);
  }
  if (node.code() == kTfLiteBuiltinMaxPool2d && TakesPoolingOf(node)) {
    return MakeMaxPool(KernelsFor(node), node);
  }
  // Always ours, since XNNPACK's kernel turns an infinity into NaN.
  if (node.code() == kTfLiteBuiltinResizeBilinear && IsComputedFloat(node.input(0))) {
    return MakeBilinear(KernelsFor(node), node);
  }
  const bool is_windowed =
      node.code() == kTfLiteBuiltinConv2d || node.code() == kTfLiteBuiltinDepthwiseConv2d;
  if (is_windowed && HasPlainWeights(node)) return MakeWindowed(node);
  return {};
}

std::unique_ptr<Layer> KernelSelector::MakeWindowed(const graph::Node& node) const {
  const auto windows = graph::ConvolutionWindow(node);
  if (!windows.ok()) return {};
  Geometry geometry = {ImageOf(node.input(0)), ImageOf(node.output()), (*windows)[0],
                       (*windows)[1]};
  const bool is_depthwise = node.code() == kTfLiteBuiltinDepthwiseConv2d;
  const TfLiteFusedActivation activation =
      is_depthwise ? node.options<TfLiteDepthwiseConvParams>().activation
                   : node.options<TfLiteConvParams>().activation;
  if (!is_depthwise) {
    const bool is_grouped = node.input(1).dim(3) != geometry.input.channels;
    if (is_grouped) return {};
    if (auto winograd = MakeWinograd(*kernels_, node, geometry, activation)) return winograd;
  }
  if (!TakesProductsOf(node)) return {};
  // On a single channel, a depthwise convolution is a dense one.
  if (is_depthwise && geometry.input.channels > 1) {
    // Fewer channels than a vector holds are slow.
    if (geometry.input.channels < KernelsFor(node).lanes && !MustTake(node)) return {};
    return MakeDepthwise(KernelsFor(node), node, geometry, activation);
  }
  if (!is_depthwise && IsPointwise(geometry.rows) && IsPointwise(geometry.columns)) {
    return MakePointwise(KernelsForGemm(node), node, activation);
  }
  // A single row is turned on end, so that it has bands.
  if (geometry.input.height == 1 && IsPointwise(geometry.rows)) geometry = geometry.Transposed();
  return MakeConvolution(KernelsForGemm(node), node, geometry, activation);
}

}  // namespace gearbox::cpu
