#include "tools/text.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace gearbox::tools {
namespace {

std::FILE*& Output() {
  static std::FILE* output = stdout;
  return output;
}

bool IsContinuation(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

bool IsPrintable(uint32_t code) {
  const auto within = [code](uint32_t low, uint32_t high) { return code >= low && code <= high; };
  const bool control = code < 0x20 || within(0x7F, 0x9F);
  const bool reorders = within(0x2028, 0x202E) || within(0x2066, 0x2069);
  return !control && !reorders && !within(0xD800, 0xDFFF) && code <= 0x10FFFF;
}

// The bytes in the first character, or 0 if it is malformed or not printable.
size_t PrintableLength(absl::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return IsPrintable(lead) ? 1 : 0;
  if (lead < 0xC0 || lead >= 0xF8) return 0;
  const size_t length = 2 + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  if (text.size() < length) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    if (!IsContinuation(text[i])) return 0;
    code = code << 6 | (text[i] & 0x3FU);
  }
  constexpr uint32_t kLowestCode[] = {0, 0, 0x80, 0x800, 0x10000};
  return code >= kLowestCode[length] && IsPrintable(code) ? length : 0;
}

size_t Characters(absl::string_view text) {
  return text.size() - std::count_if(text.begin(), text.end(), IsContinuation);
}

}  // namespace

std::string Printable(absl::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    if (length == 0) {
      absl::StrAppend(&result, "\\x", absl::Hex(static_cast<uint8_t>(text[0]), absl::kZeroPad2));
    } else {
      absl::StrAppend(&result, text.substr(0, length));
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

void Print(absl::string_view text) {
  if (!text.empty()) std::fwrite(text.data(), 1, text.size(), Output());
}

bool FlushOutput() { return std::fflush(Output()) == 0 && std::ferror(Output()) == 0; }

void ReserveOutput() {
  if (Output() != stdout) return;
  std::FILE* const copy = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
  if (copy == nullptr) return;
  FlushOutput();
  Output() = copy;
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

void PrintMessage(absl::string_view kind, absl::string_view message) {
  std::string text = absl::StrCat(kind, ": ");
  for (const absl::string_view line : absl::StrSplit(message, '\n')) {
    absl::StrAppend(&text, Printable(line), "\n");
  }
  FlushOutput();
  std::fputs(text.c_str(), stderr);
}

std::string Counted(int64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string Table(const std::vector<std::vector<std::string>>& rows) {
  // One very long cell should not push every row off the screen.
  constexpr size_t kWidestColumn = 60;
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::clamp(Characters(Printable(row[i])), widths[i], kWidestColumn);
    }
  }
  std::string table;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = Printable(row[i]);
      absl::StrAppend(&line, "  ", cell);
      line.append(widths[i] - std::min(widths[i], Characters(cell)), ' ');
    }
    absl::StrAppend(&table, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return table;
}

}  // namespace gearbox::tools
