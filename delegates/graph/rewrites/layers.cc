// Folds the nodes around a convolution or matrix product into it.

#include <algorithm>
#include <cmath>
#include <utility>

#include "delegates/graph/rewrites/rules.h"

namespace gearbox::graph {
namespace {

// A factor beyond this, or its inverse, might take weights out of their type's range.
constexpr float kLargestFactor = 0x1p40F;
constexpr float kLargestHalfFactor = 0x1p5F;
// What every back end takes.
constexpr int64_t kLargestDilation = 64;

// Where a node keeps what scales and shifts its output channels.
struct Slots {
  int weights;
  int bias;
  int channel_axis;  // Of the weights.
};

std::optional<Slots> SlotsOf(const Node& node) {
  if (node.fusion() == Fusion::kLayerNorm) return Slots{1, 2, 0};
  switch (node.code()) {
    case kTfLiteBuiltinConv2d:
    case kTfLiteBuiltinFullyConnected:
      return Slots{1, 2, 0};
    case kTfLiteBuiltinDepthwiseConv2d:
      return Slots{1, 2, 3};
    case kTfLiteBuiltinTransposeConv:
      return Slots{1, 3, 0};
    default:
      return std::nullopt;
  }
}

// The node that computes a tensor for one reader alone, perhaps through a reshape.
struct Origin {
  Origin(const Editor& editor, int tensor) : last(editor.PrivateProducer(tensor)), node(last) {
    if (IsReshape(last)) node = editor.PrivateProducer(InputOf(*last));
  }

  Node* last;
  Node* node;  // May be null.
};

bool AreModestFactors(const Editor& editor, Value constant, bool divides) {
  const float largest = editor.options().has_half_weights ? kLargestHalfFactor : kLargestFactor;
  std::vector<float> factors(constant.elements());
  constant.ReadConstant(factors.data());
  return std::all_of(factors.begin(), factors.end(), [=](float factor) {
    if (factor == 0) return !divides;
    return std::abs(factor) < largest && std::abs(factor) > 1 / largest;
  });
}

// `factors` is a vector.
void Scale(Editor& editor, Node& layer, const Slots& slots, int factors, int64_t channels) {
  const Value weights = layer.input(slots.weights);
  int scaled = kOmitted;
  if (weights.present()) {
    Shape along = Shape().Extended(weights.rank());
    along[slots.channel_axis] = editor.value(factors).elements();
    scaled = Combined(editor, kTfLiteBuiltinMul, weights.index(), Reshaped(editor, factors, along),
                      weights.shape());
  } else {
    scaled = Combined(editor, kTfLiteBuiltinMul, factors, NewScalar(editor, 1), {channels});
  }
  editor.SetInput(layer, slots.weights, scaled);
  if (const int bias = InputOf(layer, slots.bias); bias != kOmitted) {
    editor.SetInput(layer, slots.bias,
                    Combined(editor, kTfLiteBuiltinMul, Reshaped(editor, bias, {channels}), factors,
                             {channels}));
  }
}

void Shift(Editor& editor, Node& layer, const Slots& slots, int code, int terms, int64_t channels) {
  const int bias = InputOf(layer, slots.bias);
  const int start = bias == kOmitted ? NewScalar(editor, 0) : Reshaped(editor, bias, {channels});
  editor.SetInput(layer, slots.bias, Combined(editor, code, start, terms, {channels}));
}

// Whether it has one constant bias for each channel, or none, and weights that are constant.
bool HasConstantWeights(const Node& layer, const Slots& slots, int64_t channels) {
  const Value weights = layer.input(slots.weights);
  const Value bias = layer.input(slots.bias);
  return layer.output().shape().last() == channels &&
         (!weights.present() ||
          (weights.is_constant() && weights.dim(slots.channel_axis) == channels)) &&
         (!bias.present() || (IsFloatConstant(bias) && bias.elements() == channels));
}

// The limits that a node puts on its input at `position`, if that is all it does.
std::optional<Range> LimitsOf(const Node& node, int position) {
  const bool is_floor = node.code() == kTfLiteBuiltinMaximum;
  if (!is_floor && node.code() != kTfLiteBuiltinMinimum) return ClampRange(node);
  const std::optional<float> limit = ScalarOf(node.input(1 - position));
  if (!limit || std::isnan(*limit)) return std::nullopt;
  return is_floor ? Range{*limit, INFINITY} : Range{-INFINITY, *limit};
}

int VariableInput(const Node& node) {
  return IsBinary(node) && node.input(0).is_constant() ? 1 : 0;
}

Range Clamped(Range inner, Range outer) {
  return {std::clamp(inner.low, outer.low, outer.high),
          std::clamp(inner.high, outer.low, outer.high)};
}

// Has the origin of `input` give the output of `node`, which is `input` within `limits`.
bool ClampAtOrigin(Editor& editor, Node& node, Value input, Range limits) {
  const Origin origin(editor, input.index());
  if (origin.node == nullptr || input.shape() != node.output().shape() ||
      !TypeSet{kTfLiteFloat32, kTfLiteInt8, kTfLiteUInt8}.contains(input.type()) ||
      !SameTypeAndQuantization(input, node.output())) {
    return false;
  }
  const std::optional<Range> own = RangeOf(ActivationOf(*origin.node));
  if (!own) return false;
  const Range both = Clamped(*own, limits);
  for (const TfLiteFusedActivation activation :
       {kTfLiteActRelu, kTfLiteActRelu6, kTfLiteActReluN1To1}) {
    const Range range = *RangeOf(activation);
    if (range.low == both.low && range.high == both.high &&
        SetActivation(editor, *origin.node, activation)) {
      editor.Absorb(*origin.last, node);
      return true;
    }
  }
  return false;
}

bool IsConvolution(const Node* node) {
  return node != nullptr &&
         (node->code() == kTfLiteBuiltinConv2d || node->code() == kTfLiteBuiltinDepthwiseConv2d);
}

bool PadsWithZeros(const Node* node) {
  if (node == nullptr ||
      (node->code() != kTfLiteBuiltinPad && node->code() != kTfLiteBuiltinPadv2) ||
      !SameTypeAndQuantization(node->input(0), node->output())) {
    return false;
  }
  const Value fill = node->input(2);
  if (!fill.present() || IsFloat(fill)) return !fill.present() || ScalarOf(fill) == 0.0F;
  if (!fill.is_constant() || fill.elements() != 1 || BitsPerElement(fill.type()) != 8) return false;
  uint8_t stored = 0;
  fill.ReadConstant(&stored);
  return stored == static_cast<uint8_t>(node->output().zero_point());
}

// Whether each window would still reach past the padding, as kernels assume.
bool FitsWindow(const WindowAxis& axis, int64_t before, int64_t after) {
  const int64_t reach = int64_t{axis.filter - 1} * axis.dilation;
  return before >= 0 && after >= 0 && axis.pad_before + before <= reach &&
         axis.pad_after + after <= reach;
}

template <typename Params>
void Dilate(Editor& editor, Node& convolution, const std::array<WindowAxis, 2>& window) {
  auto options = convolution.options<Params>();
  options.padding = kTfLitePaddingValid;
  options.dilation_height_factor = window[0].dilation;
  options.dilation_width_factor = window[1].dilation;
  editor.SetOptions(convolution, options);
}

}  // namespace

void MatMulToFullyConnected(Editor& editor, Node& node) {
  if (node.code() != kTfLiteBuiltinBatchMatmul) return;
  const auto& options = node.options<TfLiteBatchMatMulParams>();
  const Value left = node.input(0);
  const Value right = node.input(1);
  if (options.adj_x || !IsFloat(left) || !IsFloatConstant(right) || right.rank() > left.rank() ||
      !editor.MayDeriveFrom({right.index()})) {
    return;
  }
  const Shape matrix = {right.dim(right.rank() - 2), right.dim(right.rank() - 1)};
  if (matrix.elements() != right.elements()) return;
  int weights = Reshaped(editor, right.index(), matrix);
  if (!options.adj_y) weights = Transposed(editor, weights, {1, 0});
  editor.Become(node, kTfLiteBuiltinFullyConnected, {left.index(), weights, kOmitted});
  TfLiteFullyConnectedParams layer{};
  layer.keep_num_dims = true;
  editor.SetOptions(node, layer);
}

void FoldScaleOrShift(Editor& editor, Node& node) {
  const int code = node.code();
  const bool scales = code == kTfLiteBuiltinMul || code == kTfLiteBuiltinDiv;
  if (!scales && code != kTfLiteBuiltinAdd && code != kTfLiteBuiltinSub) return;
  const int position = VariableInput(node);
  const Value input = node.input(position);
  const Value constant = node.input(1 - position);
  if (!IsFloatConstant(constant) || (code == kTfLiteBuiltinDiv && position == 1)) return;
  const Origin origin(editor, input.index());
  const int64_t channels = input.shape().last();
  if (origin.node == nullptr || !IsPerChannel(constant, channels) ||
      input.shape() != node.output().shape()) {
    return;
  }
  Node& layer = *origin.node;
  const std::optional<Slots> slots = SlotsOf(layer);
  if (!slots || ActivationOf(layer) != kTfLiteActNone ||
      !HasConstantWeights(layer, *slots, channels) ||
      !editor.MayDeriveFrom(
          {InputOf(layer, slots->weights), InputOf(layer, slots->bias), constant.index()})) {
    return;
  }
  const bool negates = code == kTfLiteBuiltinSub && position == 1;
  const Value weights = layer.input(slots->weights);
  if ((scales || negates) && weights.present() && !IsFloat(weights)) return;
  if (scales && !AreModestFactors(editor, constant, code == kTfLiteBuiltinDiv)) return;
  const TfLiteFusedActivation activation = ActivationOf(node);
  if (activation != kTfLiteActNone && !SetActivation(editor, layer, activation)) return;

  const Shape shape = {constant.elements()};
  int vector = Reshaped(editor, constant.index(), shape);
  if (code == kTfLiteBuiltinDiv)
    vector = Combined(editor, code, NewScalar(editor, 1), vector, shape);
  if (negates) Scale(editor, layer, *slots, NewScalar(editor, -1), channels);
  if (scales) {
    Scale(editor, layer, *slots, vector, channels);
  } else {
    Shift(editor, layer, *slots, negates ? kTfLiteBuiltinAdd : code, vector, channels);
  }
  editor.Absorb(*origin.last, node);
}

void FoldClamp(Editor& editor, Node& node) {
  const int position = VariableInput(node);
  const std::optional<Range> limits = LimitsOf(node, position);
  if (!limits || ClampAtOrigin(editor, node, node.input(position), *limits)) return;
  // Of a MINIMUM and a MAXIMUM, the first may be no fused activation by itself.
  const Node* first = editor.PrivateProducer(InputOf(node, position));
  if (first == nullptr || !IsFloat(node.output())) return;
  const int first_position = VariableInput(*first);
  if (const std::optional<Range> inner = LimitsOf(*first, first_position)) {
    ClampAtOrigin(editor, node, first->input(first_position), Clamped(*inner, *limits));
  }
}

void FoldPad(Editor& editor, Node& node) {
  if (!IsConvolution(&node)) return;
  const Node* pad = editor.Producer(InputOf(node));
  if (!PadsWithZeros(pad)) return;
  const std::vector<int64_t> amounts = IntegersOf(pad->input(1));
  const auto window = ConvolutionWindow(node);
  if (!window.ok() || amounts.size() != 8 || pad->input(0).dim(0) != pad->output().dim(0) ||
      pad->input(0).dim(3) != pad->output().dim(3) ||
      !FitsWindow((*window)[0], amounts[2], amounts[3]) ||
      !FitsWindow((*window)[1], amounts[4], amounts[5])) {
    return;
  }
  const auto at = [&amounts](int index) { return static_cast<int>(amounts[index]); };
  Editor::SetExtraPadding(node, {at(2), at(3), at(4), at(5)});
  editor.SetInput(node, 0, InputOf(*pad));
}

// SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND are how TensorFlow spells a dilated one.
void FoldSpaceToBatch(Editor& editor, Node& node) {
  if (node.code() != kTfLiteBuiltinBatchToSpaceNd) return;
  Node* convolution = editor.PrivateProducer(InputOf(node));
  if (!IsConvolution(convolution)) return;
  const Node* split = editor.Producer(InputOf(*convolution));
  if (split == nullptr || split->code() != kTfLiteBuiltinSpaceToBatchNd ||
      !SameTypeAndQuantization(split->input(0), split->output()) ||
      !SameTypeAndQuantization(node.input(0), node.output())) {
    return;
  }
  // A dynamic-range convolution quantises each image by itself.
  if (IsFloat(node.output()) && !IsFloat(convolution->input(1))) return;
  const std::vector<int64_t> block = IntegersOf(node.input(1));
  const std::vector<int64_t> crops = IntegersOf(node.input(2));
  std::vector<int64_t> pads = IntegersOf(split->input(2));
  auto window = ConvolutionWindow(*convolution);
  if (!window.ok() || block.size() != 2 || block != IntegersOf(split->input(1)) ||
      crops.size() != 4 || pads.size() != 4) {
    return;
  }
  for (size_t side = 0; side < 4; ++side) pads[side] -= crops[side];
  for (size_t index = 0; index < 2; ++index) {
    WindowAxis& axis = (*window)[index];
    if (axis.stride != 1 || axis.dilation != 1 || axis.pad_before + axis.pad_after != 0 ||
        block[index] > kLargestDilation) {
      return;
    }
    axis.dilation = static_cast<int>(block[index]);
    if (!FitsWindow(axis, pads[2 * index], pads[2 * index + 1])) return;
  }
  if (convolution->code() == kTfLiteBuiltinConv2d) {
    Dilate<TfLiteConvParams>(editor, *convolution, *window);
  } else {
    Dilate<TfLiteDepthwiseConvParams>(editor, *convolution, *window);
  }
  const auto at = [&pads](int index) { return static_cast<int>(pads[index]); };
  Editor::SetExtraPadding(*convolution, {at(0), at(1), at(2), at(3)});
  editor.SetInput(*convolution, 0, InputOf(*split));
  editor.Absorb(*convolution, node);
}

}  // namespace gearbox::graph
