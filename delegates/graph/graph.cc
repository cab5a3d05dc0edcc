#include "delegates/graph/graph.h"

#include <algorithm>

#include "base/half.h"
#include "base/status_macros.h"
#include "runtime/c/views/sparse_tensor.h"

namespace gearbox::graph {
namespace {

bool CanDequantize(TensorView source) {
  return source.type() == kTfLiteFloat16 ||
         (TypeSet{kTfLiteInt8, kTfLiteUInt8, kTfLiteInt16, kTfLiteInt4}.contains(source.type()) &&
          source.is_quantized());
}

int StoredInteger(TfLiteType type, const void* data, int64_t index) {
  switch (type) {
    case kTfLiteInt8:
      return static_cast<const int8_t*>(data)[index];
    case kTfLiteUInt8:
      return static_cast<const uint8_t*>(data)[index];
    case kTfLiteInt16:
      return static_cast<const int16_t*>(data)[index];
    default:
      return Int4At(data, index);
  }
}

void Dequantize(TensorView source, const void* dense, float* result) {
  const int64_t count = source.elements();
  if (source.type() == kTfLiteFloat16) {
    const auto* halves = static_cast<const uint16_t*>(dense);
    std::transform(halves, halves + count, result, HalfToFloat);
    return;
  }
  const Shape shape = source.shape();
  const auto channels = static_cast<int64_t>(source.scales().size());
  const int64_t run =
      channels == 1 ? count : shape.Product(source.quantized_axis() + 1, shape.rank());
  for (int64_t start = 0; start < count; start += run) {
    const int64_t channel = start / run % channels;
    const float scale = source.scale(channel);
    const int32_t zero_point = source.zero_point(channel);
    for (int64_t index = start; index < start + run; ++index) {
      result[index] =
          scale * static_cast<float>(StoredInteger(source.type(), dense, index) - zero_point);
    }
  }
}

}  // namespace

const void* Value::stored_data() const {
  return source_.is_sparse() || source_.type() != type() ? nullptr : source_.data<const void>();
}

void Value::ReadConstant(void* dense) const {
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
  Dequantize(source_, source_.is_sparse() ? densified.data() : source_.data<const void>(),
             static_cast<float*>(dense));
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
  const TensorView tensor(&context_->tensors[tensor_index]);
  if (tensor.is_constant()) return {tensor, tensor_index, tensor};
  const auto folded = folded_sources_.find(tensor_index);
  if (folded == folded_sources_.end()) return {tensor, tensor_index, {}};
  return {tensor, tensor_index, TensorView(&context_->tensors[folded->second])};
}

absl::Status Graph::ReadPlan() {
  TfLiteIntArray* plan = nullptr;
  if (context_->GetExecutionPlan(context_, &plan) != kTfLiteOk) {
    return absl::InternalError("the host did not give its execution plan");
  }
  for (const int index : AsSpan(plan)) {
    TfLiteNode* source = nullptr;
    TfLiteRegistration* registration = nullptr;
    if (context_->GetNodeAndRegistration(context_, index, &source, &registration) != kTfLiteOk) {
      return absl::InternalError(absl::StrCat("the host did not give node ", index));
    }
    if (source->delegate != nullptr) continue;
    positions_[index] = nodes_.size();
    Node& node = nodes_.emplace_back();
    node.graph_ = this;
    node.index_ = index;
    node.code_ = registration->builtin_code;
    node.inputs_.assign(AsSpan(source->inputs).begin(), AsSpan(source->inputs).end());
    node.outputs_.assign(AsSpan(source->outputs).begin(), AsSpan(source->outputs).end());
    node.options_ = source->builtin_data;
    if (node.code_ == kTfLiteBuiltinCustom && registration->custom_name != nullptr) {
      node.custom_name_ = registration->custom_name;
      node.custom_options_ = {static_cast<const char*>(source->custom_initial_data),
                              static_cast<size_t>(source->custom_initial_data_size)};
    }
    node.known_to_host_ = registration->prepare != nullptr;
    node.folded_ = node.known_to_host_ && TryToFold(node);
  }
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
  const bool dequantizes = node.code() == kTfLiteBuiltinDequantize &&
                           output.type() == kTfLiteFloat32 && CanDequantize(source) &&
                           SameTypeAndQuantization(input, source);
  if (!densifies && !dequantizes) return false;
  folded_sources_[output.index()] = static_cast<int>(source.raw() - context_->tensors);
  return true;
}

}  // namespace gearbox::graph
