#include "runtime/c/views/element_type.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace gearbox {

int BitsPerElement(TfLiteType type) {
  switch (type) {
    case kTfLiteInt2:
      return 2;
    case kTfLiteInt4:
    case kTfLiteUInt4:
      return 4;
    case kTfLiteBool:
    case kTfLiteInt8:
    case kTfLiteUInt8:
    case kTfLiteFloat8E4M3FN:
    case kTfLiteFloat8E5M2:
      return 8;
    case kTfLiteInt16:
    case kTfLiteUInt16:
    case kTfLiteFloat16:
    case kTfLiteBFloat16:
      return 16;
    case kTfLiteInt32:
    case kTfLiteUInt32:
    case kTfLiteFloat32:
    case kTfLiteResource:
      return 32;
    case kTfLiteInt64:
    case kTfLiteUInt64:
    case kTfLiteFloat64:
    case kTfLiteComplex64:
      return 64;
    case kTfLiteComplex128:
      return 128;
    case kTfLiteNoType:
    case kTfLiteString:
    case kTfLiteVariant:
      break;
  }
  return 0;
}

std::string TypeName(TfLiteType type) { return absl::AsciiStrToLower(TfLiteTypeGetName(type)); }

std::string TypeSet::ToString() const {
  std::string names;
  for (int code = 0; code <= kTfLiteFloat8E5M2; ++code) {
    const auto type = static_cast<TfLiteType>(code);
    if (contains(type)) absl::StrAppend(&names, names.empty() ? "" : ", ", TypeName(type));
  }
  return names;
}

}  // namespace gearbox
