#include "tools/npy.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/status_macros.h"
#include "base/utf8.h"
#include "tools/npy_header.h"

namespace gearbox::tools {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

constexpr std::pair<absl::string_view, TfLiteType> kNumberCodes[] = {
    {"b1", kTfLiteBool},      {"i1", kTfLiteInt8},        {"i2", kTfLiteInt16},
    {"i4", kTfLiteInt32},     {"i8", kTfLiteInt64},       {"u1", kTfLiteUInt8},
    {"u2", kTfLiteUInt16},    {"u4", kTfLiteUInt32},      {"u8", kTfLiteUInt64},
    {"f2", kTfLiteFloat16},   {"f4", kTfLiteFloat32},     {"f8", kTfLiteFloat64},
    {"c8", kTfLiteComplex64}, {"c16", kTfLiteComplex128},
};

struct Dtype {
  TfLiteType type;
  size_t item_bytes;
  size_t word_bytes;  // The unit that byte order applies to.
  bool big_endian;
};

absl::StatusOr<Dtype> ParseDtype(absl::string_view text, TfLiteType tensor_type) {
  absl::string_view code = text;
  const bool big_endian = code[0] == '>';
  if (absl::StrContains("<>|=", code[0])) code.remove_prefix(1);
  for (const auto& [known, type] : kNumberCodes) {
    if (code != known) continue;
    const size_t bytes = BytesFor(type, 1);
    return Dtype{type, bytes, code[0] == 'c' ? bytes / 2 : bytes, big_endian};
  }
  uint32_t length = 0;
  if (code.size() > 1 && absl::StrContains("SU", code[0]) &&
      absl::SimpleAtoi(code.substr(1), &length)) {
    const size_t word_bytes = code[0] == 'U' ? 4 : 1;
    return Dtype{kTfLiteString, length * word_bytes, word_bytes, big_endian};
  }
  if (ArrayTypeFor(tensor_type).value_or(tensor_type) != tensor_type) {
    const size_t bytes = BytesFor(tensor_type, 1);
    const bool is_e5m2 = code == "f1" && tensor_type == kTfLiteFloat8E5M2;
    if (is_e5m2 || code == absl::StrCat("V", bytes))
      return Dtype{tensor_type, bytes, bytes, big_endian};
  }
  if (absl::StartsWith(code, "O")) {
    return Unsupported("this array holds Python objects; convert it first, as with .astype(str)");
  }
  return Unsupported("dtype '", text, "' matches no tensor type; convert it with .astype()");
}

// Copies the items to `out`, little-endian and in row-major order.
void CopyItems(absl::string_view data, const NpyHeader& header, const Dtype& dtype, char* out) {
  if (header.fortran_order) {
    const Shape& shape = header.shape;
    for (int64_t from = 0; from < shape.elements(); ++from) {
      int64_t to = 0;
      int64_t rest = from;
      for (const int64_t dim : shape) {
        to = to * dim + rest % dim;
        rest /= dim;
      }
      std::copy_n(data.data() + from * dtype.item_bytes, dtype.item_bytes,
                  out + to * dtype.item_bytes);
    }
  } else {
    std::copy(data.begin(), data.end(), out);
  }
  if (!dtype.big_endian) return;
  for (size_t at = 0; at < data.size(); at += dtype.word_bytes) {
    std::reverse(out + at, out + at + dtype.word_bytes);
  }
}

absl::StatusOr<std::string> Utf32ToUtf8(absl::string_view item) {
  std::string text;
  for (size_t at = 0; at < item.size(); at += 4) {
    uint32_t code = 0;
    std::memcpy(&code, item.data() + at, sizeof(code));
    if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) {
      return Invalid("U+", absl::Hex(code), " is not a Unicode character");
    }
    AppendUtf8(code, text);
  }
  return text;
}

absl::Status SplitStrings(absl::string_view items, const Dtype& dtype, Array& array) {
  for (size_t i = 0; i < array.strings.size(); ++i) {
    std::string& text = array.strings[i];
    text = std::string(items.substr(i * dtype.item_bytes, dtype.item_bytes));
    if (dtype.word_bytes > 1) {
      absl::StatusOr<std::string> utf8 = Utf32ToUtf8(text);
      if (!utf8.ok()) return At(absl::StrCat("string ", i), utf8.status());
      text = *std::move(utf8);
    }
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> FormatStrings(const Array& array) {
  size_t width = 1;
  for (const std::string& text : array.strings) width = std::max(width, text.size());
  if (uint64_t{width} * array.strings.size() > kMaxArrayBytes) {
    return OverLimit("the strings, padded to the longest, are over the limit of ", kMaxArrayGiB,
                     " GiB");
  }
  std::string file = FormatNpyHeader(absl::StrCat("|S", width), array.shape);
  for (const std::string& text : array.strings) file.append(text).append(width - text.size(), '\0');
  return file;
}

}  // namespace

absl::StatusOr<Array> ParseNpy(absl::string_view file, TfLiteType tensor_type) {
  GEARBOX_ASSIGN_OR_RETURN(const NpyHeader header, ConsumeNpyHeader(file));
  GEARBOX_ASSIGN_OR_RETURN(const Dtype dtype, ParseDtype(header.dtype, tensor_type));
  uint64_t size = 0;
  if (__builtin_mul_overflow(header.shape.elements(), dtype.item_bytes, &size)) {
    return OverLimit("the array is over the limit of ", kMaxArrayGiB, " GiB");
  }
  if (file.size() != size) {
    return Invalid(file.size() < size ? "the file is cut short" : "the file is too long", ": ",
                   TypeAndShape(dtype.type, header.shape), " takes ", size, " bytes, but ",
                   file.size(), " follow the header");
  }
  GEARBOX_ASSIGN_OR_RETURN(Array array, Array::Make(dtype.type, header.shape));
  std::string items = std::move(array.bytes);
  items.resize(size);
  CopyItems(file, header, dtype, items.data());
  if (ArrayTypeFor(dtype.type).value_or(dtype.type) != dtype.type) {
    return DecodeElements(dtype.type, header.shape, items.data(),
                          static_cast<int>(8 * dtype.item_bytes));
  }
  if (dtype.type == kTfLiteString) {
    GEARBOX_RETURN_IF_ERROR(SplitStrings(items, dtype, array));
    items.clear();
  } else if (dtype.type == kTfLiteBool) {
    for (char& item : items) item = static_cast<char>(item != 0);
  }
  array.bytes = std::move(items);
  return array;
}

absl::StatusOr<std::string> FormatNpy(const Array& array) {
  if (array.type == kTfLiteString) return FormatStrings(array);
  for (const auto& [code, type] : kNumberCodes) {
    if (type != array.type) continue;
    const std::string dtype = absl::StrCat(BytesFor(type, 1) == 1 ? "|" : "<", code);
    return FormatNpyHeader(dtype, array.shape) + array.bytes;
  }
  return Unsupported("NumPy has no dtype for ", TypeName(array.type));
}

}  // namespace gearbox::tools
