// A layer's precision is the type of its filter. So lowering it only replaces the filter with a
// narrower constant, and the planner then sees what a converter might have written:
//
//   int8      A dynamic-range op, with a scale for each channel. Either the engine or the provider
//             runs it. A 1x1 convolution becomes a fully connected op, which quantises each pixel
//             by its own range: that is more exact, and needs no pass over the whole image first.
//   int16     The same in the engine alone, for products that treat each pixel alone. On x86 it has
//             the rate of bfloat16 and a tenth of its error, and needs no special instruction.
//   bfloat16  A product of the engine's that rounds its input too. Attention has this form alone.
//   float16   A product of the engine's that computes in float16 on Arm. Elsewhere it widens its
//             weights, and computes in floats.
//
// The narrow values are computed only when they are packed, so a launch that finds them in the
// weight cache never reads the floats. A product of a few rows packs nothing, and is bound by
// memory. Its narrow values go into the store as they are, and are streamed from there.

#include "delegates/cpu/plan/lower_precision.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <vector>

#include "delegates/cpu/layers/weights.h"
#include "delegates/cpu/stages/attention.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::cpu {
namespace {

using compute::Encoding;

constexpr int kMostStreamedRows = 4;
// Beyond this, sums could overflow.
constexpr int64_t kMostIntegerDepth = 1 << 16;
// Its inverse is finite, and it counts as a normal number in any product.
constexpr float kLeastScale = 0x1p-100F;
// Float16 is for memory, so it may cost this much time.
constexpr double kFloat16Slowdown = 1.25;

// For the estimates, in cycles.
constexpr double kWeightBytesPerCycle = 8;
constexpr double kToQuantizeVector = 4;
constexpr double kToQuantizeRow = 24;
constexpr double kToConvertVector = 1;
constexpr double kRowsPerWidening = 72;

bool IsInteger(Precision precision) { return precision >= Precision::kInt16; }

// Calls visit(channel, values, depth) for each output channel of a float filter.
void ForEachChannel(graph::Value filter,
                    absl::FunctionRef<void(int64_t, const float*, int64_t)> visit) {
  const auto* values = static_cast<const float*>(filter.stored_data());
  std::vector<float> dense(values == nullptr ? filter.elements() : 0);
  if (values == nullptr) {
    filter.ReadConstant(dense.data());
    values = dense.data();
  }
  const int64_t depth = filter.elements() / filter.dim(0);
  for (int64_t channel = 0; channel < filter.dim(0); ++channel) {
    visit(channel, values + channel * depth, depth);
  }
  graph::ReleaseFromModel(filter);
}

// Returns their scale.
float ToWords(const compute::Kernels& kernels, const float* values, int64_t count, int16_t* words) {
  compute::RowScale scale = {};
  kernels.quantize_by_norm(values, 1, static_cast<int>(count), words, &scale);
  return scale.step;
}

// Empty if a weight is not finite, or if memory runs out.
absl::Span<const float> ScalesOf(const compute::Kernels& kernels, graph::Value filter,
                                 Precision precision, graph::WeightStore& store) {
  const size_t channels = filter.dim(0);
  const auto fill = [&](void* out) {
    std::vector<int16_t> words(filter.elements() / channels);
    ForEachChannel(filter, [&](int64_t channel, const float* values, int64_t depth) {
      float& scale = static_cast<float*>(out)[channel];
      if (precision == Precision::kInt16) {
        scale = ToWords(kernels, values, depth, words.data());
        return;
      }
      const compute::Limits range = kernels.find_extremes(values, depth);
      const float size = std::max(range.max, -range.min);
      scale = size < compute::kLargestQuantized ? std::max(size / 127, kLeastScale) : NAN;
    });
    return true;
  };
  const auto* scales = static_cast<const float*>(store.Get(
      KeyFor(filter, "scales", static_cast<int>(precision)), sizeof(float) * channels, fill));
  const auto is_nan = [](float scale) { return std::isnan(scale); };
  if (scales == nullptr || std::any_of(scales, scales + channels, is_nan)) return {};
  return {scales, channels};
}

void Narrow(const compute::Kernels& kernels, graph::Value filter, Precision precision,
            const float* scales, void* out) {
  ForEachChannel(filter, [&](int64_t channel, const float* values, int64_t depth) {
    if (precision == Precision::kInt8) {
      uint8_t* bytes = static_cast<uint8_t*>(out) + channel * depth;
      kernels.quantize(values, depth, {{scales[channel], 128}, 1 / scales[channel]},
                       Encoding::kInt8, bytes);
      for (int64_t at = 0; at < depth; ++at) bytes[at] ^= 0x80 ^ compute::kProductFlip;
      return;
    }
    if (precision == Precision::kInt16) {
      ToWords(kernels, values, depth, static_cast<int16_t*>(out) + channel * depth);
      return;
    }
    uint16_t* halves = static_cast<uint16_t*>(out) + channel * depth;
    if (precision == Precision::kBFloat16) return kernels.bfloat16->narrow(values, depth, halves);
    kernels.narrow_to_halves(values, depth, halves);
  });
}

// A convolution or a fully connected op on floats.
class FilterLowering {
 public:
  FilterLowering(graph::Editor& editor, graph::Node& node, const Environment& environment,
                 graph::WeightStore& store)
      : editor_(editor),
        node_(node),
        environment_(environment),
        store_(store),
        filter_(node.input(1)),
        rows_(node.output().elements() / filter_.dim(0)),
        depth_(filter_.elements() / filter_.dim(0)) {}

  static bool Suits(const graph::Node& node) {
    if (node.code() != kTfLiteBuiltinConv2d && node.code() != kTfLiteBuiltinFullyConnected)
      return false;
    const graph::Value input = node.input(0);
    const graph::Value filter = node.input(1);
    return input.type() == kTfLiteFloat32 && !input.is_constant() && filter.is_constant() &&
           filter.type() == kTfLiteFloat32 &&
           (!node.input(2).present() || node.input(2).is_constant());
  }

  // Returns the cycles that it saves, or nothing if it leaves the node as it is.
  std::optional<double> Lower(Precision precision) {
    if (kernels_ == nullptr || !HasKernel(precision)) return std::nullopt;
    if (IsInteger(precision)) {
      scales_ = ScalesOf(*kernels_, filter_, precision, store_);
      if (scales_.empty()) return std::nullopt;
    }
    graph::Node trial = node_;
    editor_.SetInput(trial, 1, NarrowFilter(precision, filter_.shape(), /*is_stored=*/false));
    const std::unique_ptr<Layer> layer = environment_.selector.MakeLayer(trial);
    const bool can_run =
        precision == Precision::kInt8 ? environment_.Check(trial).ok() : layer != nullptr;
    if (!can_run) return std::nullopt;
    const double before = Cycles(environment_.selector.MakeLayer(node_).get(), sizeof(float));
    const double after = Cycles(layer.get(), 1) + ConversionCycles(precision);
    if (after >= before * (precision == Precision::kFloat16 ? kFloat16Slowdown : 1) ||
        !Replace(precision)) {
      return std::nullopt;
    }
    return before - after;
  }

 private:
  bool IsPointwise() const {
    if (node_.code() == kTfLiteBuiltinFullyConnected) return true;
    const auto& options = node_.options<TfLiteConvParams>();
    return depth_ == filter_.dim(3) && depth_ == node_.input(0).dim(3) &&
           options.stride_height == 1 && options.stride_width == 1 && node_.extra_padding().empty();
  }

  bool IsStreamed(Precision precision) const {
    return (precision == Precision::kInt8 || precision == Precision::kFloat16) &&
           rows_ <= kMostStreamedRows && IsPointwise();
  }

  bool HasKernel(Precision precision) const {
    if (precision == Precision::kInt8) return depth_ <= kMostIntegerDepth;
    if (precision == Precision::kInt16) {
      return kernels_->multiply_words != nullptr && depth_ <= kMostIntegerDepth && IsPointwise();
    }
    // A last step would reach into the next row, which may hold an infinity.
    if (precision == Precision::kBFloat16) {
      return kernels_->bfloat16 != nullptr && !(IsPointwise() && depth_ % 2 != 0);
    }
    const bool is_narrow = filter_.source().present() && filter_.source().type() != kTfLiteFloat32;
    return !(is_narrow && IsStreamed(precision));
  }

  // `layer` is null for the provider's, whose weights take `weight_bytes` each.
  double Cycles(const Layer* layer, int weight_bytes) const {
    if (layer != nullptr) {
      const Layer::Traits& traits = layer->traits;
      const auto fetched = static_cast<double>(traits.is_streamed ? 0 : traits.weight_bytes);
      return static_cast<double>(traits.cycles) + fetched / kWeightBytesPerCycle;
    }
    const double cycles_per_byte =
        1 / kWeightBytesPerCycle + static_cast<double>(rows_) / (8 * kernels_->lanes);
    return static_cast<double>(filter_.elements() * weight_bytes) * cycles_per_byte;
  }

  double ConversionCycles(Precision precision) const {
    const auto rows = static_cast<double>(rows_);
    const double input_vectors = static_cast<double>(node_.input(0).elements()) / kernels_->lanes;
    if (precision == Precision::kBFloat16 ||
        (precision == Precision::kFloat16 && kernels_->multiply_halves != nullptr)) {
      return kToConvertVector * input_vectors;
    }
    if (IsInteger(precision)) {
      return kToQuantizeVector * input_vectors + (IsPointwise() ? kToQuantizeRow * rows : 0);
    }
    const double weight_vectors = static_cast<double>(filter_.elements()) / kernels_->lanes;
    return kToConvertVector * weight_vectors * std::max(rows / kRowsPerWidening, 1.0);
  }

  // kOmitted if memory runs out.
  int NarrowFilter(Precision precision, const Shape& shape, bool is_stored) {
    constexpr TfLiteType kTypes[] = {kTfLiteFloat32, kTfLiteFloat16, kTfLiteBFloat16, kTfLiteInt16,
                                     kTfLiteInt8};
    const TfLiteType type = kTypes[static_cast<int>(precision)];
    const auto narrow = [kernels = kernels_, filter = filter_, precision, scales = scales_.data()](
                            void* out) { Narrow(*kernels, filter, precision, scales, out); };
    if (!is_stored) return editor_.Narrowed(filter_.index(), type, shape, scales_, nullptr, narrow);
    const void* stored = store_.Get(KeyFor(filter_, NameOf(precision)),
                                    BytesFor(type, filter_.elements()), [&narrow](void* out) {
                                      narrow(out);
                                      return true;
                                    });
    if (stored == nullptr) return graph::kOmitted;
    const int constant = editor_.Narrowed(filter_.index(), type, shape, scales_, stored, nullptr);
    return type == kTfLiteFloat16 ? editor_.Widened(constant) : constant;
  }

  bool Replace(Precision precision) {
    const bool is_streamed = IsStreamed(precision);
    const bool becomes_fully_connected = node_.code() == kTfLiteBuiltinConv2d && IsPointwise() &&
                                         (precision == Precision::kInt8 || is_streamed);
    const int filter = NarrowFilter(
        precision, becomes_fully_connected ? Shape{filter_.dim(0), depth_} : filter_.shape(),
        is_streamed);
    if (filter == graph::kOmitted) return false;
    editor_.SetInput(node_, 1, filter);
    if (!becomes_fully_connected) return true;
    TfLiteFullyConnectedParams options = {};
    options.activation = node_.options<TfLiteConvParams>().activation;
    options.keep_num_dims = true;
    editor_.Become(node_, kTfLiteBuiltinFullyConnected, node_.input_indices());
    editor_.SetOptions(node_, options);
    return true;
  }

  graph::Editor& editor_;
  graph::Node& node_;
  const Environment& environment_;
  graph::WeightStore& store_;
  // These convert weights even if the engine is turned off.
  const compute::Kernels* const kernels_ = compute::BestKernels();
  const graph::Value filter_;
  const int64_t rows_;
  const int64_t depth_;
  absl::Span<const float> scales_;
};

// Attention goes by the index of its softmax.
int IndexOf(const graph::Node& node) {
  for (const graph::Node& part : node.parts()) {
    if (part.code() == kTfLiteBuiltinSoftmax) return part.index();
  }
  return node.index();
}

std::optional<double> LowerAttention(graph::Editor& editor, graph::Node& node,
                                     const compute::Kernels& kernels) {
  auto sizes = node.options<graph::AttentionOptions>();
  if (!CanAttendInBFloat16(kernels, sizes)) return std::nullopt;
  sizes.multiplies_in_bfloat16 = true;
  editor.SetOptions(node, sizes);
  const auto rows = static_cast<double>(sizes.batch * sizes.heads * sizes.group * sizes.queries);
  return rows * static_cast<double>(sizes.keys * (sizes.depth + sizes.value_depth)) /
         (4 * kernels.lanes);
}

}  // namespace

void LowerPrecision(graph::Editor& editor, graph::Node& node, const Environment& environment,
                    graph::WeightStore& store) {
  const int index = IndexOf(node);
  Precision precision = environment.precisions.OfNode(index);
  if (precision == Precision::kFloat32) return;
  std::optional<double> saved;
  if ((precision == Precision::kBFloat16 || precision == Precision::kInt8) &&
      environment.selector.TakesAttention(node)) {
    precision = Precision::kBFloat16;
    saved = LowerAttention(editor, node, *environment.selector.kernels());
  } else if (FilterLowering::Suits(node) && environment.Check(node).ok()) {
    saved = FilterLowering(editor, node, environment, store).Lower(precision);
  }
  if (saved && environment.options.observer != nullptr) {
    environment.options.observer->OnLayerLowered(node.graph().context(), index, NameOf(precision),
                                                 *saved);
  }
}

}  // namespace gearbox::cpu
