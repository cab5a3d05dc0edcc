#include "tools/npy_header.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"

namespace gearbox::tools {
namespace {

constexpr absl::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxDictionaryBytes = 65535;

// Parses {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class DictionaryParser {
 public:
  explicit DictionaryParser(absl::string_view text) : text_(text), size_(text.size()) {}

  absl::StatusOr<NpyHeader> Parse() {
    if (!Take("{")) return Expected("'{'");
    while (!Take("}")) {
      GEARBOX_RETURN_IF_ERROR(ParseEntry());
      if (!Take(",") && !absl::StartsWith(text_, "}")) return Expected("',' or '}'");
    }
    if (!absl::StripAsciiWhitespace(text_).empty()) return Expected("only spaces");
    if (header_.dtype.empty() || !has_order_ || !has_shape_) {
      return Invalid("the .npy header is damaged: it lacks 'descr', 'fortran_order' or 'shape'");
    }
    GEARBOX_RETURN_IF_ERROR(header_.shape.Check());
    return header_;
  }

 private:
  bool Take(absl::string_view token) {
    text_ = absl::StripLeadingAsciiWhitespace(text_);
    return absl::ConsumePrefix(&text_, token);
  }

  absl::Status Expected(absl::string_view what) const {
    return Invalid("the .npy header is damaged: expected ", what, " at its character ",
                   size_ - text_.size() + 1);
  }

  absl::StatusOr<std::string> ParseString() {
    for (const absl::string_view quote : {"'", "\""}) {
      if (!Take(quote)) continue;
      const size_t end = text_.find(quote);
      if (end == absl::string_view::npos) break;
      std::string value(text_.substr(0, end));
      text_.remove_prefix(end + 1);
      return value;
    }
    return Expected("a quoted string");
  }

  absl::Status ParseShape() {
    if (!Take("(")) return Expected("'('");
    header_.shape = {};
    while (!Take(")")) {
      const absl::string_view digits = text_.substr(0, text_.find_first_not_of("0123456789"));
      int64_t dim = 0;
      if (!absl::SimpleAtoi(digits, &dim)) return Expected("a dimension");
      header_.shape.Append(dim);
      text_.remove_prefix(digits.size());
      Take("L");  // Python 2's long integers.
      if (!Take(",") && !absl::StartsWith(text_, ")")) return Expected("',' or ')'");
    }
    has_shape_ = true;
    return absl::OkStatus();
  }

  absl::Status ParseEntry() {
    GEARBOX_ASSIGN_OR_RETURN(const std::string key, ParseString());
    if (!Take(":")) return Expected("':'");
    if (key == "shape") return ParseShape();
    if (key == "fortran_order") {
      header_.fortran_order = Take("True");
      has_order_ = header_.fortran_order || Take("False");
      return has_order_ ? absl::OkStatus() : Expected("True or False");
    }
    if (key != "descr") return Invalid("the .npy header has the unknown key '", key, "'");
    if (Take("[")) return Unsupported("this is a structured array; save one of its fields");
    GEARBOX_ASSIGN_OR_RETURN(header_.dtype, ParseString());
    return absl::OkStatus();
  }

  absl::string_view text_;
  size_t size_;
  NpyHeader header_;
  bool has_order_ = false;
  bool has_shape_ = false;
};

absl::Status NotNpy(absl::string_view file) {
  if (file.empty()) return Invalid("the file is empty");
  if (absl::StartsWith(file, "\x1f\x8b")) return Invalid("the file is compressed; gunzip it first");
  if (absl::StartsWith(file, "PK")) {
    return Invalid("this is an archive, such as .npz; give it without an input's name");
  }
  return Invalid("not a .npy, PNG or JPEG file; save arrays with numpy.save");
}

}  // namespace

absl::StatusOr<NpyHeader> ConsumeNpyHeader(absl::string_view& file) {
  if (!absl::ConsumePrefix(&file, kMagic)) return NotNpy(file);
  const auto byte = [&file](size_t index) -> size_t { return static_cast<uint8_t>(file[index]); };
  const auto cut_short = [] { return Invalid("the file is cut short inside its .npy header"); };
  if (file.size() < 2) return cut_short();
  if (byte(0) < 1 || byte(0) > 3 || byte(1) != 0) {
    return Unsupported(".npy version ", byte(0), ".", byte(1), " is not one of 1.0, 2.0 and 3.0");
  }
  const size_t start = byte(0) == 1 ? 4 : 6;
  if (file.size() < start) return cut_short();
  size_t length = 0;
  for (size_t i = start - 1; i >= 2; --i) length = length << 8 | byte(i);
  if (length > kMaxDictionaryBytes) {
    return OverLimit("the .npy header is over the limit of ", kMaxDictionaryBytes, " bytes");
  }
  if (file.size() < start + length) return cut_short();
  const absl::string_view dictionary = file.substr(start, length);
  file.remove_prefix(start + length);
  return DictionaryParser(dictionary).Parse();
}

std::string FormatNpyHeader(absl::string_view dtype, const Shape& shape) {
  constexpr size_t kPreambleBytes = kMagic.size() + 4;
  constexpr size_t kAlignment = 64;
  std::string text = absl::StrCat("{'descr': '", dtype, "', 'fortran_order': False, 'shape': (");
  for (const int64_t dim : shape) absl::StrAppend(&text, dim, ", ");
  text += "), }";
  text.append(kAlignment - 1 - (kPreambleBytes + text.size()) % kAlignment, ' ');
  text += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(text.size() & 0xFF),
                                          static_cast<char>(text.size() >> 8)};
  return absl::StrCat(kMagic, version_and_length, text);
}

}  // namespace gearbox::tools
