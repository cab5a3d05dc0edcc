#include "runtime/kernels/arrays/elements.h"

#include <algorithm>
#include <cstring>

#include "base/status_macros.h"
#include "runtime/c/views/string_tensor.h"

namespace gearbox::kernels {
namespace {

void PackIntegers(const std::vector<char>& values, TensorView tensor) {
  const size_t bits = BitsPerElement(tensor.type());
  auto* packed = tensor.data<uint8_t>();
  std::fill_n(packed, BytesFor(tensor.type(), tensor.elements()), 0);
  for (size_t i = 0; i < values.size(); ++i) {
    packed[i * bits / 8] |= (static_cast<uint8_t>(values[i]) & ((1U << bits) - 1)) << i * bits % 8;
  }
}

// `kSign` is the value of the sign bit, or 0.
template <int kBits, int kSign>
void Unpack(const uint8_t* __restrict packed, int64_t first, int64_t end,
            int8_t* __restrict values) {
  constexpr int kPerByte = 8 / kBits;
  const auto field = [](int byte, int64_t place) {
    return static_cast<int8_t>((((byte >> place * kBits) & ((1 << kBits) - 1)) ^ kSign) - kSign);
  };
  for (; first < end && first % kPerByte != 0; ++first) {
    *values++ = field(packed[first / kPerByte], first % kPerByte);
  }
  packed += first / kPerByte;
  const int64_t whole = (end - first) / kPerByte;
  for (int64_t i = 0; i < whole; ++i) {
    for (int place = 0; place < kPerByte; ++place) {
      values[i * kPerByte + place] = field(packed[i], place);
    }
  }
  for (int64_t place = 0; place < (end - first) % kPerByte; ++place) {
    values[whole * kPerByte + place] = field(packed[whole], place);
  }
}

}  // namespace

int ElementWidth(TfLiteType type) {
  if (type == kTfLiteString) return sizeof(absl::string_view);
  return std::max(BitsPerElement(type) / 8, 1);
}

TfLiteType UnpackedType(TfLiteType type) {
  if (!kPackedTypes.contains(type)) return type;
  return type == kTfLiteUInt4 ? kTfLiteUInt8 : kTfLiteInt8;
}

void UnpackIntegers(TfLiteType type, const void* packed, int64_t first, int64_t count,
                    void* bytes) {
  const auto unpack = type == kTfLiteInt2   ? Unpack<2, 2>
                      : type == kTfLiteInt4 ? Unpack<4, 8>
                                            : Unpack<4, 0>;
  unpack(static_cast<const uint8_t*>(packed), first, first + count, static_cast<int8_t*>(bytes));
}

AnyElement ZeroElement(TensorView tensor) {
  AnyElement element{};
  if (kQuantizedTypes.contains(UnpackedType(tensor.type()))) {
    // Narrower types read the low bytes, as models are little-endian.
    const int32_t zero_point = tensor.zero_point();
    std::memcpy(element.data(), &zero_point, sizeof(zero_point));
  }
  return element;
}

absl::Status ElementReader::Open(TensorView tensor) {
  data_ = tensor.data<const char>();
  if (tensor.type() == kTfLiteString) {
    GEARBOX_ASSIGN_OR_RETURN(strings_, ReadStrings(tensor));
    data_ = reinterpret_cast<const char*>(strings_.data());
  } else if (kPackedTypes.contains(tensor.type())) {
    unpacked_.resize(tensor.elements());
    UnpackIntegers(tensor.type(), data_, 0, tensor.elements(), unpacked_.data());
    data_ = unpacked_.data();
  }
  return absl::OkStatus();
}

absl::Status ElementWriter::Open(TensorView tensor) {
  tensor_ = tensor;
  data_ = tensor.data<char>();
  if (tensor.type() == kTfLiteString) {
    if (tensor.elements() > kMaxStrings) {
      return OverLimit("shape ", tensor.shape(), " is over the limit of ", kMaxStrings, " strings");
    }
    strings_.assign(tensor.elements(), {});
    data_ = reinterpret_cast<char*>(strings_.data());
  } else if (kPackedTypes.contains(tensor.type())) {
    unpacked_.resize(tensor.elements());
    data_ = unpacked_.data();
  }
  return absl::OkStatus();
}

absl::Status ElementWriter::Close() {
  if (tensor_.type() == kTfLiteString) return WriteStrings(strings_, tensor_);
  if (kPackedTypes.contains(tensor_.type())) PackIntegers(unpacked_, tensor_);
  return absl::OkStatus();
}

}  // namespace gearbox::kernels
