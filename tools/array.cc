#include "tools/array.h"

#include <algorithm>
#include <cmath>

#include "base/status_macros.h"
#include "base/unaligned.h"
#include "runtime/c/views/numbers.h"
#include "runtime/c/views/string_tensor.h"

namespace gearbox::tools {
namespace {

// NumPy has no such types.
constexpr TypeSet kHeldAsFloat32 = {kTfLiteBFloat16, kTfLiteFloat8E4M3FN, kTfLiteFloat8E5M2};

constexpr TypeSet kRealTypes = {kTfLiteFloat16, kTfLiteFloat32, kTfLiteFloat64, kTfLiteInt8,
                                kTfLiteInt16,   kTfLiteInt32,   kTfLiteInt64,   kTfLiteBool,
                                kTfLiteUInt8,   kTfLiteUInt16,  kTfLiteUInt32,  kTfLiteUInt64};

// How integers narrower than a byte are packed: low bits first.
struct Packing {
  explicit Packing(TfLiteType type)
      : bits(BitsPerElement(type)),
        mask((1 << bits) - 1),
        lowest(type == kTfLiteUInt4 ? 0 : -(1 << (bits - 1))) {}

  int bits;
  int mask;
  int lowest;
};

void Unpack(TfLiteType type, const char* data, int bits, Array& array) {
  const Packing packing(type);
  for (int64_t i = 0; i < array.shape.elements(); ++i) {
    const int64_t bit = i * bits;
    const int field = LoadElement<uint8_t>(data, bit / 8) >> (bit % 8);
    array.Set(i, ((field - packing.lowest) & packing.mask) + packing.lowest);
  }
}

absl::Status Pack(const Array& array, TensorView tensor) {
  const Packing packing(tensor.type());
  std::fill_n(tensor.data<uint8_t>(), tensor.bytes(), 0);
  for (int64_t i = 0; i < array.shape.elements(); ++i) {
    const auto value = static_cast<int>(array.Get(i));
    if (value < packing.lowest || value > packing.lowest + packing.mask) {
      return Invalid("element ", i, " is ", value, ", which ", TypeName(tensor.type()),
                     " cannot hold");
    }
    const int64_t bit = i * packing.bits;
    tensor.data<uint8_t>()[bit / 8] |= (value & packing.mask) << (bit % 8);
  }
  return absl::OkStatus();
}

absl::Status CheckAllocated(TensorView tensor) {
  const size_t bytes = BytesFor(tensor.type(), tensor.elements());
  if (bytes == 0 || (tensor.data<void>() != nullptr && tensor.bytes() >= bytes)) {
    return absl::OkStatus();
  }
  return Invalid("tensor '", tensor.name(), "' holds no data");
}

}  // namespace

absl::StatusOr<Array> Array::Make(TfLiteType type, const Shape& shape) {
  GEARBOX_RETURN_IF_ERROR(shape.Check());
  Array array{type, shape};
  if (type == kTfLiteString) {
    if (shape.elements() > kMaxStrings) {
      return OverLimit(shape.elements(), " strings are over the limit of ", kMaxStrings);
    }
    array.strings.resize(shape.elements());
    return array;
  }
  const size_t size = BytesFor(type, shape.elements());
  if (size > kMaxArrayBytes) {
    return OverLimit(TypeAndShape(type, shape), " is over the limit of ", kMaxArrayGiB, " GiB");
  }
  array.bytes.resize(size);
  return array;
}

bool Array::is_real() const { return kRealTypes.contains(type); }

double Array::Get(int64_t index) const {
  return Numbers(type, bytes.data(), bytes.size()).Get(index);
}

void Array::Set(int64_t index, double value) {
  const Numbers numbers(type, bytes.data(), bytes.size());
  numbers.Set(index, numbers.is_float() ? value : std::round(value));
}

absl::StatusOr<TfLiteType> ArrayTypeFor(TfLiteType tensor_type) {
  if (kHeldAsFloat32.contains(tensor_type)) return kTfLiteFloat32;
  if (tensor_type == kTfLiteInt2 || tensor_type == kTfLiteInt4) return kTfLiteInt8;
  if (tensor_type == kTfLiteUInt4) return kTfLiteUInt8;
  constexpr TypeSet kNotReal = {kTfLiteString, kTfLiteComplex64, kTfLiteComplex128};
  if (kRealTypes.contains(tensor_type) || kNotReal.contains(tensor_type)) return tensor_type;
  return Unsupported("a tensor of type ", TypeName(tensor_type), " cannot be held in an array");
}

absl::StatusOr<Array> DecodeElements(TfLiteType tensor_type, const Shape& shape, const char* data,
                                     int bits) {
  GEARBOX_ASSIGN_OR_RETURN(const TfLiteType type, ArrayTypeFor(tensor_type));
  GEARBOX_ASSIGN_OR_RETURN(Array array, Array::Make(type, shape));
  if (type == tensor_type) {
    std::copy_n(data, array.bytes.size(), array.bytes.data());
  } else if (kHeldAsFloat32.contains(tensor_type)) {
    const Numbers values(tensor_type, data, BytesFor(tensor_type, shape.elements()));
    for (int64_t i = 0; i < shape.elements(); ++i) array.Set(i, values.Get(i));
  } else {
    Unpack(tensor_type, data, bits, array);
  }
  if (type == kTfLiteBool) {
    for (char& item : array.bytes) item = static_cast<char>(item != 0);
  }
  return array;
}

absl::StatusOr<Array> CopyFromTensor(TensorView tensor) {
  const TfLiteType type = tensor.type();
  GEARBOX_RETURN_IF_ERROR(ArrayTypeFor(type).status());
  if (tensor.is_sparse()) return Unsupported("a sparse tensor cannot be held in an array");
  GEARBOX_RETURN_IF_ERROR(CheckAllocated(tensor));
  if (type != kTfLiteString) {
    return DecodeElements(type, tensor.shape(), tensor.data<char>(), BitsPerElement(type));
  }
  GEARBOX_ASSIGN_OR_RETURN(Array array, Array::Make(type, tensor.shape()));
  GEARBOX_ASSIGN_OR_RETURN(const auto strings, ReadStrings(tensor));
  for (size_t i = 0; i < strings.size(); ++i) array.strings[i] = std::string(strings[i]);
  return array;
}

absl::Status CopyToTensor(const Array& array, TensorView tensor) {
  if (tensor.is_constant()) return Invalid("tensor '", tensor.name(), "' is a constant");
  if (tensor.shape() != array.shape) {
    return Invalid("tensor '", tensor.name(), "' has shape ", tensor.shape(), ", not ",
                   array.shape);
  }
  if (array.type == kTfLiteString) {
    const std::vector<absl::string_view> strings(array.strings.begin(), array.strings.end());
    return WriteStrings(strings, tensor);
  }
  GEARBOX_RETURN_IF_ERROR(CheckAllocated(tensor));
  if (array.type == tensor.type()) {
    std::copy(array.bytes.begin(), array.bytes.end(), tensor.data<char>());
  } else if (kHeldAsFloat32.contains(tensor.type())) {
    const Numbers values(tensor.type(), tensor.data<void>(), tensor.bytes());
    for (int64_t i = 0; i < array.shape.elements(); ++i) values.Set(i, array.Get(i));
  } else {
    return Pack(array, tensor);
  }
  return absl::OkStatus();
}

std::string TypeAndShape(TfLiteType type, const Shape& shape) {
  return absl::StrCat(TypeName(type), " ", shape);
}

}  // namespace gearbox::tools
