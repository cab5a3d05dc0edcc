#include "delegates/xnnpack/own/repertoire.h"

#include <cpuinfo.h>

#include "delegates/xnnpack/own/attention.h"
#include "delegates/xnnpack/own/layers.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::xnnpack::own {
namespace {

// On Arm, XNNPACK has assembly tuned for each kind of core, and ours has never been timed. There we
// take only what needs less arithmetic or less memory traffic.
constexpr bool kProductsWin = CPUINFO_ARCH_X86_64 != 0;

// Dot products without AVX-512, and matrix units. XNNPACK uses them for signed weights only.
bool HasInstructionsThatWeLack(const simd::Kernels& kernels) {
  if (kernels.left_integers == simd::Format::kBytes) return cpuinfo_has_x86_amx_int8();
  return cpuinfo_has_x86_avxvnni();
}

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

bool XnnpackLacks(const graph::Node& node) {
  const bool is_depthwise = node.code() == kTfLiteBuiltinDepthwiseConv2d;
  if (!is_depthwise && node.code() != kTfLiteBuiltinConv2d) return false;
  const ImageQuantizing how = ImageQuantizingOf(node);
  return how == ImageQuantizing::kSymmetric || (is_depthwise && how != ImageQuantizing::kNone);
}

Repertoire::Repertoire(const Options& options) {
  if (options.own_kernels == OwnKernels::kOff || options.Has(kForceFloat16)) return;
  kernels_ = simd::BestKernels();
  if (kernels_ == nullptr) return;
  const bool all = options.own_kernels == OwnKernels::kAll;
  takes_products_ = all || kProductsWin;
  takes_signed_products_ = all || (kProductsWin && !HasInstructionsThatWeLack(*kernels_));
}

bool Repertoire::TakesProductsOf(const graph::Node& node) const {
  if (XnnpackLacks(node) || XnnpackPadsWindow(node)) return true;
  return node.input(1).type() == kTfLiteInt8 ? takes_signed_products_ : takes_products_;
}

// It pays among our other layers, so it follows the products.
bool Repertoire::TakesPoolingOf(const graph::Node& node) const {
  return takes_products_ && IsComputedFloat(node.input(0)) &&
         node.output().shape().last() >= KernelsFor(node).lanes;
}

// Products can store part of a wide vector, which beats narrow ones unless the row fills exactly
// one of those.
const simd::Kernels& Repertoire::KernelsForProduct(const graph::Node& node) const {
  const simd::Kernels& narrow = KernelsFor(node);
  const bool is_float = node.input(1).type() == kTfLiteFloat32;
  return is_float && node.output().shape().last() == narrow.lanes ? narrow : *kernels_;
}

const simd::Kernels& Repertoire::KernelsFor(const graph::Node& node) const {
  return simd::KernelsForRows(*kernels_, node.output().shape().last());
}

bool Repertoire::TakesAttention(const graph::Node& node) const {
  return kernels_ != nullptr && node.fusion() == graph::Fusion::kAttention &&
         CanAttend(*kernels_, node);
}

std::unique_ptr<Layer> Repertoire::MakeLayer(const graph::Node& node) const {
  if (kernels_ == nullptr) return {};
  if (node.fusion() == graph::Fusion::kLayerNorm && !node.input(0).is_constant()) {
    return MakeLayerNorm(KernelsFor(node), node);
  }
  if (node.code() == kTfLiteBuiltinFullyConnected && HasPlainWeights(node) &&
      TakesProductsOf(node)) {
    return MakePointwise(KernelsForProduct(node), node,
                         node.options<TfLiteFullyConnectedParams>().activation);
  }
  if (node.code() == kTfLiteBuiltinMaxPool2d && TakesPoolingOf(node)) {
    return MakeMaxPool(KernelsFor(node), node);
  }
  // XNNPACK's kernel turns an infinity into NaN.
  if (node.code() == kTfLiteBuiltinResizeBilinear && IsComputedFloat(node.input(0))) {
    return MakeBilinear(KernelsFor(node), node);
  }
  const bool is_windowed =
      node.code() == kTfLiteBuiltinConv2d || node.code() == kTfLiteBuiltinDepthwiseConv2d;
  if (is_windowed && HasPlainWeights(node)) return MakeWindowed(node);
  return {};
}

std::unique_ptr<Layer> Repertoire::MakeWindowed(const graph::Node& node) const {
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
    return MakeDepthwise(KernelsFor(node), node, geometry, activation);
  }
  if (!is_depthwise && IsPointwise(geometry.rows) && IsPointwise(geometry.columns)) {
    return MakePointwise(KernelsForProduct(node), node, activation);
  }
  // A single row is turned on end, so that it has bands.
  if (geometry.input.height == 1 && IsPointwise(geometry.rows)) geometry = geometry.Transposed();
  return MakeConvolution(KernelsForProduct(node), node, geometry, activation);
}

}  // namespace gearbox::xnnpack::own
