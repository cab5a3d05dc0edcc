#include "runtime/kernels/arrays/converter.h"

#include <limits>
#include <type_traits>

#include "base/float8.h"
#include "base/half.h"
#include "runtime/kernels/arrays/elements.h"
#include "runtime/kernels/framework/quantization.h"

namespace gearbox::kernels {
namespace {

// Unlike a C++ bool, it may hold any byte.
struct StoredBool {
  uint8_t byte;
};

template <typename T>
T Load(T value) {
  return value;
}
int Load(StoredBool value) { return value.byte != 0 ? 1 : 0; }
float Load(TfLiteFloat16 value) { return HalfToFloat(value.data); }
float Load(TfLiteBFloat16 value) { return BFloat16ToFloat(value.data); }
template <int kMantissaBits>
[[gnu::noinline]] float Load(Float8<kMantissaBits> value) {
  return static_cast<float>(value);
}
float Load(TfLiteComplex64 value) { return value.re; }

template <typename To, typename Real>
To Truncate(Real value) {
  using Limits = std::numeric_limits<To>;
  // The highest value may round up as a Real, so reaching it already saturates.
  if (!(value < static_cast<Real>(Limits::max()))) return Limits::max();
  return value <= static_cast<Real>(Limits::min()) ? Limits::min() : static_cast<To>(value);
}

// Too long to repeat in each loop.
template <typename To>
[[gnu::noinline]] To ToFloat8(float value) {
  return To(value);
}

template <typename To, typename From>
To Store(From value) {
  if constexpr (std::is_same_v<To, StoredBool>) {
    return {static_cast<uint8_t>(value != 0)};
  } else if constexpr (std::is_same_v<To, TfLiteFloat16>) {
    return {FloatToHalf(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<To, TfLiteBFloat16>) {
    return {FloatToBFloat16(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<To, Float8E4M3FN> || std::is_same_v<To, Float8E5M2>) {
    return ToFloat8<To>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, TfLiteComplex64>) {
    return {static_cast<float>(value), 0};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return Truncate<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <typename From, typename To>
void CastRow(const void* from, void* to, int64_t count, float /*scale*/, int32_t /*zero_point*/) {
  const auto* __restrict source = static_cast<const From*>(from);
  auto* __restrict target = static_cast<To*>(to);
  for (int64_t i = 0; i < count; ++i) target[i] = Store<To>(Load(source[i]));
}

template <typename T>
void DequantizeRow(const void* from, void* to, int64_t count, float scale, int32_t zero_point) {
  const auto* __restrict source = static_cast<const T*>(from);
  auto* __restrict target = static_cast<float*>(to);
  for (int64_t i = 0; i < count; ++i)
    target[i] = static_cast<float>(source[i] - zero_point) * scale;
}

template <typename T>
void QuantizeRow(const void* from, void* to, int64_t count, float scale, int32_t zero_point) {
  const auto* __restrict source = static_cast<const float*>(from);
  auto* __restrict target = static_cast<T*>(to);
  for (int64_t i = 0; i < count; ++i)
    target[i] = RoundToQuantized<T>(source[i] / scale, zero_point);
}

// The casts between one type and the few that Converter::Cast pairs with any.
struct Casts {
  Converter::Row to_float;
  Converter::Row to_int64;
  Converter::Row from_float;
  Converter::Row from_double;
  Converter::Row from_int64;
};

template <typename T>
Casts CastsOf() {
  Casts casts = {CastRow<T, float>, nullptr, CastRow<float, T>, CastRow<double, T>,
                 CastRow<int64_t, T>};
  if constexpr (std::is_integral_v<decltype(Load(T()))>) casts.to_int64 = CastRow<T, int64_t>;
  return casts;
}

Casts CastsOf(TfLiteType type) {
  switch (type) {
    case kTfLiteFloat16:
      return CastsOf<TfLiteFloat16>();
    case kTfLiteBFloat16:
      return CastsOf<TfLiteBFloat16>();
    case kTfLiteFloat8E4M3FN:
      return CastsOf<Float8E4M3FN>();
    case kTfLiteFloat8E5M2:
      return CastsOf<Float8E5M2>();
    case kTfLiteFloat64:
      return CastsOf<double>();
    case kTfLiteComplex64:
      return CastsOf<TfLiteComplex64>();
    case kTfLiteBool:
      return CastsOf<StoredBool>();
    case kTfLiteInt8:
      return CastsOf<int8_t>();
    case kTfLiteInt16:
      return CastsOf<int16_t>();
    case kTfLiteInt32:
      return CastsOf<int32_t>();
    case kTfLiteInt64:
      return CastsOf<int64_t>();
    case kTfLiteUInt8:
      return CastsOf<uint8_t>();
    case kTfLiteUInt16:
      return CastsOf<uint16_t>();
    case kTfLiteUInt32:
      return CastsOf<uint32_t>();
    default:
      return CastsOf<float>();
  }
}

Converter::Row CastRowFor(TfLiteType from, TfLiteType to) {
  if (from == to) return nullptr;
  if (from == kTfLiteFloat32) return CastsOf(to).from_float;
  if (from == kTfLiteFloat64) return CastsOf(to).from_double;
  if (from == kTfLiteInt64) return CastsOf(to).from_int64;
  return to == kTfLiteFloat32 ? CastsOf(from).to_float : CastsOf(from).to_int64;
}

}  // namespace

Converter::Converter(Row row, TfLiteType from, TfLiteType to, float scale, int32_t zero_point)
    : row_(row),
      from_width_(ElementWidth(from)),
      to_width_(ElementWidth(to)),
      scale_(scale),
      zero_point_(zero_point) {}

Converter Converter::Cast(TfLiteType from, TfLiteType to) {
  return {CastRowFor(from, to), from, to};
}

Converter Converter::Dequantize(TfLiteType from, float scale, int32_t zero_point) {
  Row row = DequantizeRow<int16_t>;
  if (from == kTfLiteInt8) row = DequantizeRow<int8_t>;
  if (from == kTfLiteUInt8) row = DequantizeRow<uint8_t>;
  return {row, from, kTfLiteFloat32, scale, zero_point};
}

Converter Converter::Quantize(TfLiteType to, float scale, int32_t zero_point) {
  Row row = QuantizeRow<int16_t>;
  if (to == kTfLiteInt8) row = QuantizeRow<int8_t>;
  if (to == kTfLiteUInt8) row = QuantizeRow<uint8_t>;
  return {row, kTfLiteFloat32, to, scale, zero_point};
}

void Converter::Run(const void* from, int64_t from_index, void* to, int64_t to_index,
                    int64_t count) const {
  const char* source = static_cast<const char*>(from) + from_index * from_width_;
  char* target = static_cast<char*>(to) + to_index * to_width_;
  if (row_ == nullptr) {
    std::copy_n(source, count * from_width_, target);
  } else {
    row_(source, target, count, scale_, zero_point_);
  }
}

}  // namespace gearbox::kernels
