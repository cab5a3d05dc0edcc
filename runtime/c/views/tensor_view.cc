#include "runtime/c/views/tensor_view.h"

#include <algorithm>

namespace gearbox {

bool TensorView::has_unequal_scales() const {
  const absl::Span<const float> all = scales();
  return std::any_of(all.begin(), all.end(), [all](float scale) { return scale != all.front(); });
}

absl::Span<const float> TensorView::scales() const {
  if (affine() != nullptr && affine()->scale != nullptr) {
    return {affine()->scale->data, static_cast<size_t>(affine()->scale->size)};
  }
  if (tensor_->params.scale != 0) return {&tensor_->params.scale, 1};
  return {};
}

float TensorView::scale(int64_t channel) const {
  const absl::Span<const float> all = scales();
  return all.empty() ? 0 : all[all.size() == 1 ? 0 : channel];
}

int32_t TensorView::zero_point(int64_t channel) const {
  if (affine() == nullptr) return tensor_->params.zero_point;
  const absl::Span<const int> all = AsSpan(affine()->zero_point);
  return all.empty() ? 0 : all[all.size() == 1 ? 0 : channel];
}

std::vector<int64_t> TensorView::ReadIntegers() const {
  switch (type()) {
    case kTfLiteInt8:
      return {data<int8_t>(), data<int8_t>() + elements()};
    case kTfLiteInt16:
      return {data<int16_t>(), data<int16_t>() + elements()};
    case kTfLiteInt32:
      return {data<int32_t>(), data<int32_t>() + elements()};
    case kTfLiteInt64:
      return {data<int64_t>(), data<int64_t>() + elements()};
    default:
      return {};
  }
}

bool SameTypeAndQuantization(TensorView a, TensorView b) {
  return a.type() == b.type() && a.scales() == b.scales() && a.zero_point() == b.zero_point();
}

}  // namespace gearbox
