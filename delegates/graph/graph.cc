#include "delegates/graph/graph.h"

#include <algorithm>

#include "base/avx2.h"
#include "base/half.h"
#include "base/status_macros.h"
#include "runtime/c/views/host_link.h"
#include "runtime/c/views/sparse_tensor.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace gearbox::graph {
namespace {

#if defined(__x86_64__)
__attribute__((target("avx,f16c"))) void WidenOctets(const uint16_t* halves, int64_t count,
                                                     float* result) {
  for (int64_t index = 0; index < count; index += 8) {
    const __m128i octet = _mm_loadu_si128(reinterpret_cast<const __m128i*>(halves + index));
    _mm256_storeu_ps(result + index, _mm256_cvtph_ps(octet));
  }
}
#endif

void Widen(const uint16_t* halves, int64_t count, float* result) {
  int64_t done = 0;
#if defined(__x86_64__)
  // Every processor with AVX2 has F16C.
  if (HasAvx2()) {
    done = count - count % 8;
    WidenOctets(halves, done, result);
  }
#endif
  for (int64_t index = done; index < count; ++index) result[index] = HalfToFloat(halves[index]);
}

bool CanDequantize(TensorView source) {
  return source.type() == kTfLiteFloat16 ||
         (TypeSet{kTfLiteInt8, kTfLiteUInt8, kTfLiteInt16, kTfLiteInt4}.contains(source.type()) &&
          source.is_quantized());
}

template <typename T>
void DequantizeRun(const void* dense, int64_t start, int64_t end, float scale, int32_t zero_point,
                   float* result) {
  const T* steps = static_cast<const T*>(dense);
  for (int64_t index = start; index < end; ++index) {
    result[index - start] = scale * static_cast<float>(steps[index] - zero_point);
  }
}

void Dequantize(TensorView source, const void* dense, int64_t first, int64_t count, float* result) {
  const TfLiteType type = source.type();
  if (type == kTfLiteFloat16)
    return Widen(static_cast<const uint16_t*>(dense) + first, count, result);
  const Shape shape = source.shape();
  const auto channels = static_cast<int64_t>(source.scales().size());
  const int64_t run =
      channels == 1 ? shape.elements() : shape.Product(source.quantized_axis() + 1, shape.rank());
  for (int64_t start = first, end = 0; start < first + count; result += end - start, start = end) {
    const int64_t channel = start / run % channels;
    end = std::min(start - start % run + run, first + count);
    const float scale = source.scale(channel);
    const int32_t zero_point = source.zero_point(channel);
    if (type == kTfLiteInt4) {
      for (int64_t index = start; index < end; ++index) {
        result[index - start] = scale * static_cast<float>(Int4At(dense, index) - zero_point);
      }
      continue;
    }
    const auto dequantize = type == kTfLiteInt8    ? DequantizeRun<int8_t>
                            : type == kTfLiteUInt8 ? DequantizeRun<uint8_t>
                                                   : DequantizeRun<int16_t>;
    dequantize(dense, start, end, scale, zero_point, result);
  }
}

template <typename Params>
absl::StatusOr<std::array<WindowAxis, 2>> SlideOverPadded(const Node& node) {
  const auto& options = node.options<Params>();
  const ExtraPadding& extra = node.extra_padding();
  const auto slide = [&](int axis, int before, int after, int stride, int dilation) {
    absl::StatusOr<WindowAxis> window =
        SlideWindow(options.padding, node.input(0).dim(axis) + before + after,
                    node.input(1).dim(axis), stride, dilation);
    if (window.ok()) {
      window->input -= before + after;
      window->pad_before += before;
      window->pad_after += after;
    }
    return window;
  };
  GEARBOX_ASSIGN_OR_RETURN(
      const WindowAxis rows,
      slide(1, extra.top, extra.bottom, options.stride_height, options.dilation_height_factor));
  GEARBOX_ASSIGN_OR_RETURN(
      const WindowAxis columns,
      slide(2, extra.left, extra.right, options.stride_width, options.dilation_width_factor));
  return std::array<WindowAxis, 2>{rows, columns};
}

}  // namespace

absl::StatusOr<std::array<WindowAxis, 2>> ConvolutionWindow(const Node& node) {
  const auto is_4d = [](Value value) { return value.present() && value.rank() == 4; };
  if (node.has_options() && is_4d(node.input(0)) && is_4d(node.input(1))) {
    if (node.code() == kTfLiteBuiltinConv2d) return SlideOverPadded<TfLiteConvParams>(node);
    if (node.code() == kTfLiteBuiltinDepthwiseConv2d) {
      return SlideOverPadded<TfLiteDepthwiseConvParams>(node);
    }
  }
  return Invalid("it is not a convolution with a 4-D input and filter");
}

const void* Value::stored_data() const {
  if (!source_.present()) return nullptr;
  return source_.is_sparse() || source_.type() != type() ? nullptr : source_.data<const void>();
}

const uint16_t* Value::stored_halves() const {
  const bool is_widened = source_.present() && source_.type() == kTfLiteFloat16 &&
                          type() == kTfLiteFloat32 && !source_.is_sparse();
  return is_widened ? source_.data<const uint16_t>() : nullptr;
}

void Value::ReadConstant(void* dense) const {
  if (!source_.present()) return added_->compute(dense);
  const size_t source_bytes = BytesFor(source_.type(), source_.elements());
  if (source_.type() == type()) {
    if (source_.is_sparse()) {
      Densify(source_, dense);
    } else {
      std::copy_n(source_.data<const char>(), source_bytes, static_cast<char*>(dense));
    }
    return;
  }
  std::vector<char> densified(source_.is_sparse() ? source_bytes : 0);
  if (source_.is_sparse()) Densify(source_, densified.data());
  Dequantize(source_, source_.is_sparse() ? densified.data() : source_.data<const void>(), 0,
             source_.elements(), static_cast<float*>(dense));
}

void Value::DequantizePart(int64_t first, int64_t count, float* values) const {
  Dequantize(source_, source_.data<const void>(), first, count, values);
}

absl::StatusOr<std::vector<int64_t>> Value::Integers() const {
  if (!present() || !TensorView::is_known_early() || is_sparse() ||
      (type() != kTfLiteInt32 && type() != kTfLiteInt64)) {
    return Unsupported("its axes, sizes or offsets are not constant integers");
  }
  return ReadIntegers();
}

Value Node::input(int position) const {
  return position < input_count() ? graph_->value(inputs_[position]) : Value();
}

Value Node::output(int position) const {
  return position < output_count() ? graph_->value(outputs_[position]) : Value();
}

Value Graph::value(int tensor_index) const {
  if (tensor_index == kTfLiteOptionalTensor) return {};
  if (original_ != nullptr) {
    if (tensor_index < first_added_) return original_->value(tensor_index);
    AddedTensor& added = *added_[tensor_index - first_added_];
    const TensorView tensor(&added.tensor);
    return {tensor, tensor_index, tensor.is_constant() ? tensor : value(added.widened).source_,
            &added};
  }
  const TensorView tensor(&context_->tensors[tensor_index]);
  if (tensor.is_constant()) return {tensor, tensor_index, tensor};
  if (static_cast<size_t>(tensor_index) >= folded_sources_.size() ||
      folded_sources_[tensor_index] == kTfLiteOptionalTensor) {
    return {tensor, tensor_index, {}};
  }
  return {tensor, tensor_index, TensorView(&context_->tensors[folded_sources_[tensor_index]])};
}

void Graph::IndexNodes() {
  int count = 0;
  for (const Node& node : nodes_) count = std::max(count, node.index() + 1);
  positions_.resize(count);
  for (size_t position = 0; position < nodes_.size(); ++position) {
    positions_[nodes_[position].index()] = static_cast<int>(position);
  }
}

absl::Status Graph::ReadPlan() {
  TfLiteIntArray* plan = nullptr;
  if (context_->GetExecutionPlan(context_, &plan) != kTfLiteOk) {
    return absl::InternalError("the host did not give its execution plan");
  }
  is_in_own_runtime_ = IsOwnRuntime(context_);
  return ReadNodes(AsSpan(plan));
}

absl::Status Graph::ReadNodes(absl::Span<const int> indices) {
  nodes_.reserve(indices.size());
  folded_sources_.assign(context_->tensors_size, kTfLiteOptionalTensor);
  for (const int index : indices) {
    TfLiteNode* source = nullptr;
    TfLiteRegistration* registration = nullptr;
    if (context_->GetNodeAndRegistration(context_, index, &source, &registration) != kTfLiteOk) {
      return absl::InternalError(absl::StrCat("the host did not give node ", index));
    }
    if (source->delegate != nullptr) continue;
    Node& node = nodes_.emplace_back();
    node.graph_ = this;
    node.index_ = index;
    node.code_ = registration->builtin_code;
    node.version_ = registration->version;
    node.inputs_.assign(AsSpan(source->inputs).begin(), AsSpan(source->inputs).end());
    node.outputs_.assign(AsSpan(source->outputs).begin(), AsSpan(source->outputs).end());
    node.options_ = source->builtin_data;
    if (node.code_ == kTfLiteBuiltinCustom && registration->custom_name != nullptr) {
      node.custom_name_ = registration->custom_name;
      node.custom_options_ = {static_cast<const char*>(source->custom_initial_data),
                              static_cast<size_t>(source->custom_initial_data_size)};
    }
    node.known_to_host_ = registration->prepare != nullptr;
    if (is_in_own_runtime_) node.host_ = {source, registration};
    node.folded_ = node.known_to_host_ && TryToFold(node);
  }
  IndexNodes();
  return absl::OkStatus();
}

bool Graph::TryToFold(const Node& node) {
  const Value input = node.input(0);
  const Value output = node.output();
  if (node.input_count() != 1 || node.output_count() != 1 || !input.present() ||
      !output.present() || !input.is_constant() || input.shape() != output.shape()) {
    return false;
  }
  const TensorView source = input.source_;
  const bool densifies = node.code() == kTfLiteBuiltinDensify && input.type() == output.type();
  const bool widens = node.code() == kTfLiteBuiltinCast && input.type() == kTfLiteFloat16;
  const bool dequantizes = (node.code() == kTfLiteBuiltinDequantize || widens) &&
                           output.type() == kTfLiteFloat32 && CanDequantize(source) &&
                           SameTypeAndQuantization(input, source);
  if (!densifies && !dequantizes) return false;
  folded_sources_[output.index()] = static_cast<int>(source.raw() - context_->tensors);
  return true;
}

}  // namespace gearbox::graph
