#include "delegates/cpu/layers/kernel_selector.h"

#include <algorithm>

#include "delegates/cpu/layers/layers.h"
#include "delegates/cpu/layers/streamed.h"
#include "delegates/cpu/stages/attention.h"
#include "delegates/cpu/stages/reduction.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::cpu {
namespace {

constexpr int64_t kLeastStreamedBytes = 128 << 10;
// Weights of this size come from memory in each run, and a packed copy would be felt.
constexpr size_t kLargeWeightBytes = 32 << 20;
// Those of a language model, whose signatures should share them.
constexpr size_t kHugeWeightBytes = 128 << 20;

// Arranging a row and its results weighs more in a shallow product, and with narrow vectors.
int LeastRowsToPack(const compute::Kernels& kernels, int depth) {
  return kernels.lanes < compute::kMaxLanes && depth <= 256 ? 128 : 512;
}

bool HasPlainWeights(const graph::Node& node) {
  constexpr TypeSet kTypes = {kTfLiteFloat32, kTfLiteInt8, kTfLiteUInt8};
  const graph::Value filter = node.input(1);
  const graph::Value bias = graph::BiasOf(node);
  return !graph::MainOperand(node).is_constant() && filter.is_constant() &&
         (kTypes.contains(filter.type()) || HasHalvedFilter(node)) &&
         filter.blockwise() == nullptr && (!bias.present() || bias.is_constant());
}

// One tap, which moves one pixel at a time and never meets padding.
bool IsPointwise(const WindowAxis& axis) {
  return axis.filter == 1 && axis.stride == 1 && axis.input == axis.output;
}

}  // namespace

bool KernelSelector::TakesProductsOf(const graph::Node& node) const {
  return preferences_.provider_is_faster == nullptr || !preferences_.provider_is_faster(node) ||
         MustTake(node);
}

const compute::Kernels& KernelSelector::KernelsFor(const graph::Node& node) const {
  return compute::KernelsForRows(*kernels_, node.output().shape().last());
}

KernelSelector KernelSelector::ForWeights(size_t bytes) const {
  KernelSelector selector = *this;
  selector.weight_bytes_ = bytes;
  return selector;
}

std::unique_ptr<Layer> KernelSelector::MakeStreamed(const graph::Node& node) const {
  if (kernels_ == nullptr) return {};
  std::unique_ptr<StreamedLayer> layer = StreamedLayer::Make(*kernels_, node);
  if (layer == nullptr || !TakesProductsOf(node)) return {};
  if (!HasPlainWeights(node)) return layer;
  // The others could be packed. That pays if they are small, if the rows leave vectors partly
  // empty, or if there are so many rows that arranging them costs more.
  const int rows = layer->rows().rows();
  if (rows >= LeastRowsToPack(*kernels_, layer->input.channels) && weight_bytes_ < kHugeWeightBytes)
    return {};
  if (weight_bytes_ >= kLargeWeightBytes) return layer;
  const int padded = compute::VectorsFor(rows, kernels_->lanes) * kernels_->lanes;
  // Packing would widen weights that a DEQUANTIZE unpacks.
  const int most_idle = node.input(1).stored_data() == nullptr ? rows / 8 : std::min(rows / 8, 6);
  const bool fills_vectors = !layer->rows().has_panels() || padded - rows <= most_idle;
  if (!fills_vectors || layer->traits.weight_bytes < kLeastStreamedBytes) return {};
  return layer;
}

bool KernelSelector::TakesAttention(const graph::Node& node) const {
  return kernels_ != nullptr && node.fusion() == graph::Fusion::kAttention && CanAttend(node);
}

std::unique_ptr<Layer> KernelSelector::MakeLayer(const graph::Node& node) const {
  if (kernels_ == nullptr) return {};
  if (node.fusion() == graph::Fusion::kLayerNorm && !node.input(0).is_constant()) {
    return MakeLayerNorm(KernelsFor(node), node);
  }
  if (std::unique_ptr<Layer> streamed = MakeStreamed(node)) return streamed;
  if (node.code() == kTfLiteBuiltinFullyConnected && HasPlainWeights(node) &&
      TakesProductsOf(node)) {
    return MakePointwise(*kernels_, node);
  }
  if (IsTransposedConvolution(node) && HasPlainWeights(node) && TakesProductsOf(node)) {
    return MakeTransposedConvolution(*kernels_, node);
  }
  const bool is_windowed =
      node.code() == kTfLiteBuiltinConv2d || node.code() == kTfLiteBuiltinDepthwiseConv2d;
  if (is_windowed && HasPlainWeights(node)) return MakeWindowed(node);
  return MakeWeightless(node);
}

std::unique_ptr<Layer> KernelSelector::MakeWeightless(const graph::Node& node) const {
  const graph::Value input = node.input(0);
  if (!input.present() || input.is_constant() || !IsFloatsOrBytes(input) ||
      !IsFloatsOrBytes(node.output()) || input.type() != node.output().type()) {
    return {};
  }
  switch (node.code()) {
    case kTfLiteBuiltinAveragePool2d:
    case kTfLiteBuiltinMaxPool2d:
      return CanReduce(node) ? nullptr : MakePooling(*kernels_, node);
    case kTfLiteBuiltinResizeBilinear:
    case kTfLiteBuiltinResizeNearestNeighbor:
      return MakeResize(*kernels_, node);
    case kTfLiteBuiltinMirrorPad:
    case kTfLiteBuiltinPad:
    case kTfLiteBuiltinPadv2:
      return MakePadding(*kernels_, node);
    case kTfLiteBuiltinSoftmax:
      return MakeSoftmax(*kernels_, node);
    default:
      return {};
  }
}

std::unique_ptr<Layer> KernelSelector::MakeWindowed(const graph::Node& node) const {
  const auto windows = graph::ConvolutionWindow(node);
  if (!windows.ok()) return {};
  Geometry geometry = {ImageOf(node.input(0)), ImageOf(node.output()), (*windows)[0],
                       (*windows)[1]};
  const bool is_depthwise = node.code() == kTfLiteBuiltinDepthwiseConv2d;
  const bool is_dense = !is_depthwise && node.input(1).dim(3) == geometry.input.channels;
  if (is_dense) {
    if (auto winograd = MakeWinograd(*kernels_, node, geometry)) return winograd;
  }
  if (!TakesProductsOf(node)) return {};
  // On a single channel, a depthwise convolution is a dense one.
  if (is_depthwise && geometry.input.channels > 1) {
    if (auto layer = MakeByteDepthwise(*kernels_, node, geometry)) return layer;
    // Fewer channels than a vector holds are slow.
    if (geometry.output.channels < KernelsFor(node).lanes && !MustTake(node)) return {};
    return MakeDepthwise(KernelsFor(node), node, geometry);
  }
  if (is_dense && IsPointwise(geometry.rows) && IsPointwise(geometry.columns) &&
      (geometry.input.channels > 32 || geometry.input.height == 1 ||
       PixelsToJoin(*kernels_, node, geometry) == 1)) {
    return MakePointwise(*kernels_, node);
  }
  // A single row is turned on end, so that it has bands.
  if (geometry.input.height == 1 && IsPointwise(geometry.rows)) geometry = geometry.Transposed();
  return MakeConvolution(*kernels_, node, geometry);
}

}  // namespace gearbox::cpu
