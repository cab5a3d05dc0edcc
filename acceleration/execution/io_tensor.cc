#include "acceleration/execution/io_tensor.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "base/pages.h"
#include "base/status_macros.h"
#include "runtime/c/views/string_tensor.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox {
namespace {

constexpr size_t kAlignment = 64;  // A cache line, as in an interpreter's own memory.
constexpr uint64_t kMaxBytes = std::min<uint64_t>(uint64_t{1} << 32, SIZE_MAX / 2);
constexpr size_t kMaxPrefaultedBytes = size_t{16} << 20;
constexpr size_t kLeastMappedBytes = size_t{64} << 10;

TfLiteQuantization CopyOf(const TfLiteQuantization& quantization) {
  if (quantization.type != kTfLiteAffineQuantization) return {};
  const auto& from = *static_cast<const TfLiteAffineQuantization*>(quantization.params);
  auto* copy = static_cast<TfLiteAffineQuantization*>(std::malloc(sizeof from));
  *copy = {TfLiteFloatArrayCopy(from.scale), TfLiteIntArrayCopy(from.zero_point),
           from.quantized_dimension};
  return {kTfLiteAffineQuantization, copy};
}

// The heap would clear, and so touch, a block that it has given out before.
std::shared_ptr<void> AllocateZeros(size_t bytes, IoTensor::Use use) {
  if (use == IoTensor::Use::kWhole || bytes < kLeastMappedBytes) {
    return MallocPtr<void>(std::calloc(bytes, 1));
  }
  const auto pages = std::make_shared<Pages>(bytes, /*dense_bytes=*/0);
  return {pages, pages->data()};
}

}  // namespace

IoTensor::IoTensor(const TfLiteTensor& like, Use use)
    : name_(like.name == nullptr ? "" : like.name), use_(use) {
  tensor_.type = like.type;
  tensor_.name = name_.c_str();
  tensor_.dims = MakeIntArray(AsSpan(like.dims)).release();
  tensor_.dims_signature = TfLiteIntArrayCopy(like.dims_signature);
  tensor_.params = like.params;
  tensor_.quantization = CopyOf(like.quantization);
  tensor_.allocation_type = like.type == kTfLiteString ? kTfLiteDynamic : kTfLiteCustom;
  tensor_.is_variable = like.is_variable;
  tensor_.buffer_handle = kTfLiteNullBufferHandle;
}

absl::Status IoTensor::Reshape(absl::Span<const int> dims) {
  if (tensor_.data.raw != nullptr && AsSpan(tensor_.dims) == dims) return absl::OkStatus();
  const Shape shape(dims);
  GEARBOX_RETURN_IF_ERROR(shape.Check());
  if (tensor_.type == kTfLiteString) {
    if (shape.elements() > kMaxStrings)
      return OverLimit("over the limit of ", kMaxStrings, " strings");
    const std::vector<absl::string_view> blanks(shape.elements());
    GEARBOX_RETURN_IF_ERROR(WriteStrings(blanks, TensorView(&tensor_)));
  } else {
    const uint64_t bytes = (shape.elements() * BitsPerElement(tensor_.type) + 7) / 8;
    if (bytes > kMaxBytes) {
      return OverLimit("shape ", shape, " is over the limit of ", kMaxBytes, " bytes");
    }
    GEARBOX_RETURN_IF_ERROR(Reserve(bytes));
  }
  SetDims(dims);
  return absl::OkStatus();
}

absl::Status IoTensor::CopyFrom(const TfLiteTensor& source) {
  const size_t bytes = source.data.raw == nullptr ? 0 : source.bytes;
  GEARBOX_RETURN_IF_ERROR(Reserve(source.bytes));
  SetDims(AsSpan(source.dims));
  if (source.data.raw != tensor_.data.raw) std::copy_n(source.data.raw, bytes, tensor_.data.raw);
  return absl::OkStatus();
}

void IoTensor::Share(const IoTensor& other) {
  if (memory_ != other.memory_) memory_ = other.memory_;
  capacity_ = other.capacity_;
  tensor_.data.data = own_data_ = other.own_data_;
  buffer_ = nullptr;
  is_shared_ = true;
  tensor_.bytes = other.tensor_.bytes;
  SetDims(AsSpan(other.tensor_.dims));
}

void IoTensor::Clear() {
  const bool is_byte = tensor_.type == kTfLiteInt8 || tensor_.type == kTfLiteUInt8;
  const auto zero = static_cast<uint8_t>(is_byte ? tensor_.params.zero_point : 0);
  // Reading a page that has never been written does not make it resident.
  for (size_t done = 0; done < tensor_.bytes; done += PageBytes()) {
    uint8_t* const page = tensor_.data.uint8 + done;
    const size_t bytes = std::min(PageBytes(), tensor_.bytes - done);
    if (*page != zero || std::memcmp(page, page + 1, bytes - 1) != 0)
      std::fill_n(page, bytes, zero);
  }
}

void IoTensor::SetAllocator(Allocator allocator, bool replaces_memory) {
  if (std::exchange(allocator_, allocator) == allocator || !replaces_memory) return;
  std::shared_ptr<void> old = std::move(memory_);
  if (old != nullptr && !Reserve(tensor_.bytes).ok()) memory_ = std::move(old);
}

absl::Status IoTensor::Bind(void* buffer, size_t capacity) {
  if (buffer == nullptr && buffer_ == nullptr) return absl::OkStatus();
  const size_t bits = BitsPerElement(tensor_.type);
  if (bits == 0 || tensor_.type == kTfLiteResource || tensor_.is_variable || is_shared_) {
    return Invalid("a buffer cannot be bound to strings, to a variable or to what is carried over");
  }
  const bool is_complex = tensor_.type == kTfLiteComplex64 || tensor_.type == kTfLiteComplex128;
  const size_t alignment = std::max<size_t>(bits / (is_complex ? 16 : 8), 1);
  if (reinterpret_cast<uintptr_t>(buffer) % alignment != 0) {
    return Invalid("a buffer of ", TfLiteTypeGetName(tensor_.type), " must be aligned to ",
                   alignment, " bytes");
  }
  const auto before =
      std::pair(std::exchange(buffer_, buffer), std::exchange(buffer_capacity_, capacity));
  // A tensor that has no data yet gets it with its shape.
  absl::Status status = tensor_.data.raw == nullptr ? absl::OkStatus() : Reserve(tensor_.bytes);
  if (!status.ok()) std::tie(buffer_, buffer_capacity_) = before;
  return status;
}

absl::Status IoTensor::Reserve(size_t bytes) {
  const auto refused = [bytes] {
    return OverLimit("the system could not provide ", bytes, " bytes of memory");
  };
  if (tensor_.type == kTfLiteString) {
    return TfLiteTensorRealloc(bytes, &tensor_) == kTfLiteOk ? absl::OkStatus() : refused();
  }
  const bool fits_buffer = buffer_ != nullptr && bytes <= buffer_capacity_;
  if (!fits_buffer && (memory_ == nullptr || bytes > capacity_)) {
    size_t space = bytes + kAlignment + kPadding;
    std::shared_ptr<void> memory = allocator_ != nullptr ? allocator_(space) : nullptr;
    if (memory == nullptr) memory = AllocateZeros(space, use_);
    void* start = memory.get();
    if (start == nullptr) return refused();
    memory_ = std::move(memory);
    own_data_ = std::align(kAlignment, bytes, start, space);
    capacity_ = bytes;
    // A larger one may be a mistake that is about to be refused.
    if (use_ == Use::kWhole && bytes <= kMaxPrefaultedBytes) Prefault(own_data_, bytes);
  }
  tensor_.data.data = fits_buffer ? buffer_ : own_data_;
  tensor_.bytes = bytes;
  return absl::OkStatus();
}

void IoTensor::SetDims(absl::Span<const int> dims) {
  if (AsSpan(tensor_.dims) == dims) return;
  TfLiteIntArrayFree(std::exchange(tensor_.dims, MakeIntArray(dims).release()));
}

}  // namespace gearbox
