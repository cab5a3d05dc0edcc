#include "tools/random_input.h"

#include <cmath>
#include <random>

#include "base/status_macros.h"
#include "runtime/c/views/numbers.h"

namespace gearbox::tools {
namespace {

constexpr TypeSet kFloats = {kTfLiteFloat16, kTfLiteFloat32, kTfLiteFloat64};
constexpr TypeSet kSigned = {kTfLiteInt8, kTfLiteInt16};

// The standard distributions differ between libraries; the engine does not.
double Uniform(std::mt19937& engine) { return std::ldexp(engine() >> 8, -24); }

void FillFloats(std::mt19937& engine, Array& array) {
  const auto count = static_cast<int64_t>(array.bytes.size() / BytesFor(array.type, 1));
  for (int64_t i = 0; i < count; ++i) array.Set(i, Uniform(engine));
}

void FillIntegers(std::mt19937& engine, int bits, Array& array) {
  const int lowest = kSigned.contains(array.type) ? -(1 << (bits - 1)) : 0;
  for (int64_t i = 0; i < array.shape.elements(); ++i) {
    array.Set(i, lowest + static_cast<int>(engine() >> (32 - bits)));
  }
}

absl::Status FillRange(std::mt19937& engine, ValueRange range, Array& array) {
  if (!array.is_real()) return Invalid("a range of values does not suit ", TypeName(array.type));
  const Numbers numbers(array.type, array.bytes.data(), array.bytes.size());
  const auto low = static_cast<double>(range.low);
  const auto high = static_cast<double>(range.high);
  if (!numbers.is_float() && (low < numbers.lowest() || high > numbers.highest())) {
    return Invalid(TypeName(array.type), " cannot hold ", range.low, " to ", range.high);
  }
  for (int64_t i = 0; i < array.shape.elements(); ++i) {
    const double fraction = Uniform(engine);
    array.Set(i, low + (numbers.is_float() ? fraction * (high - low)
                                           : std::floor(fraction * (high - low + 1))));
  }
  return absl::OkStatus();
}

void FillWords(std::mt19937& engine, Array& array) {
  for (std::string& word : array.strings) {
    word.resize(1 + engine() % 8);
    for (char& letter : word) letter = static_cast<char>('a' + engine() % 26);
  }
}

}  // namespace

absl::StatusOr<Array> RandomInput(TensorView tensor, const Shape& shape, uint32_t seed,
                                  std::optional<ValueRange> range) {
  GEARBOX_ASSIGN_OR_RETURN(const TfLiteType type, ArrayTypeFor(tensor.type()));
  GEARBOX_ASSIGN_OR_RETURN(Array array, Array::Make(type, shape));
  std::mt19937 engine(seed);
  const int bits = type == kTfLiteBool ? 1 : BitsPerElement(tensor.type());
  if (range) {
    GEARBOX_RETURN_IF_ERROR(FillRange(engine, *range, array));
  } else if (type == kTfLiteString) {
    FillWords(engine, array);
  } else if (kFloats.contains(type)) {
    FillFloats(engine, array);
  } else if (type == kTfLiteComplex64 || type == kTfLiteComplex128) {
    array.type = type == kTfLiteComplex64 ? kTfLiteFloat32 : kTfLiteFloat64;
    FillFloats(engine, array);
    array.type = type;
  } else if (bits <= 8 || (bits == 16 && tensor.is_quantized())) {
    FillIntegers(engine, bits, array);
  }
  return array;
}

}  // namespace gearbox::tools
