#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/shape.h"
#include "runtime/c/tensor.h"
#include "runtime/c/views/element_type.h"
#include "runtime/c/views/int_array.h"

namespace gearbox {

// A handle to a TfLiteTensor, or to an omitted optional one, for which only present() may be
// called. Do not keep one between calls from the runtime: tensors can move.
class TensorView {
 public:
  TensorView() = default;
  explicit TensorView(TfLiteTensor* tensor) : tensor_(tensor) {}

  bool present() const { return tensor_ != nullptr; }
  TfLiteTensor* raw() const { return tensor_; }
  absl::string_view name() const { return tensor_->name == nullptr ? "" : tensor_->name; }
  TfLiteType type() const { return tensor_->type; }

  Shape shape() const { return Shape(AsSpan(tensor_->dims)); }
  int rank() const { return static_cast<int>(AsSpan(tensor_->dims).size()); }
  int dim(int axis) const { return tensor_->dims->data[axis]; }
  int64_t elements() const {
    int64_t product = 1;
    for (const int dim : AsSpan(tensor_->dims)) product *= dim;
    return product;
  }

  // May be null when there are no bytes, so copy with std::copy_n rather than memcpy.
  template <typename T>
  T* data() const {
    return static_cast<T*>(tensor_->data.data);
  }
  size_t bytes() const { return tensor_->bytes; }

  // The values are the model's own and never change.
  bool is_constant() const { return tensor_->allocation_type == kTfLiteMmapRo; }
  // The values can be read while preparing: they are constant, or were computed from shapes.
  bool is_known_early() const {
    return is_constant() || tensor_->allocation_type == kTfLitePersistentRo;
  }
  // The shape is known only during a run.
  bool is_dynamic() const { return tensor_->allocation_type == kTfLiteDynamic; }
  bool is_variable() const { return tensor_->is_variable; }
  bool is_sparse() const { return tensor_->sparsity != nullptr; }

  // Affine quantisation. Gearbox's runtime admits only finite scales that are not negative, zero
  // points within the type's range, and one scale or as many as dim(quantized_axis()).
  bool is_quantized() const { return !scales().empty(); }
  bool is_per_channel() const { return scales().size() > 1; }
  bool has_unequal_scales() const;
  absl::Span<const float> scales() const;
  // For a tensor with one scale, any channel gives that one. Both are 0 without quantisation.
  float scale(int64_t channel = 0) const;
  int32_t zero_point(int64_t channel = 0) const;
  int quantized_axis() const { return affine() == nullptr ? 0 : affine()->quantized_dimension; }

  // Null unless quantised in blocks along the last axis. Gearbox's runtime admits only a block size
  // that divides that axis, and constant float16 or float32 scales, one for each block.
  const TfLiteBlockwiseQuantization* blockwise() const {
    if (tensor_->quantization.type != kTfLiteBlockwiseQuantization) return nullptr;
    return static_cast<const TfLiteBlockwiseQuantization*>(tensor_->quantization.params);
  }

  // Its scales are in another tensor: it is quantised in blocks of any shape, or along several
  // axes. BlockQuantization reads all of these.
  bool has_scale_tensor() const { return tensor_->quantization.type > kTfLiteAffineQuantization; }

  // The values of an int8, int16, int32 or int64 tensor, widened; empty for other types.
  std::vector<int64_t> ReadIntegers() const;

 private:
  const TfLiteAffineQuantization* affine() const {
    if (tensor_->quantization.type != kTfLiteAffineQuantization) return nullptr;
    return static_cast<const TfLiteAffineQuantization*>(tensor_->quantization.params);
  }

  TfLiteTensor* tensor_ = nullptr;
};

// Whether equal stored values mean equal real values in the two.
bool SameTypeAndQuantization(TensorView a, TensorView b);

}  // namespace gearbox
