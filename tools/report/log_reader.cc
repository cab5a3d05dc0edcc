#include "tools/report/log_reader.h"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "acceleration/experiments/event_schema.h"
#include "base/status_macros.h"
#include "rapidjson/encodings.h"

namespace gearbox::report {
namespace {

constexpr size_t kBlockBytes = 1 << 18;
constexpr size_t kMaxLineBytes = 1 << 20;

// What Windows PowerShell's > writes.
class Utf16Decoder {
 public:
  explicit Utf16Decoder(bool big_endian) : big_endian_(big_endian) {}

  // Every block but the last has an even size.
  std::string_view Decode(std::string_view block) {
    text_.bytes.clear();
    for (size_t at = 0; at + 1 < block.size(); at += 2) {
      const unsigned unit = static_cast<uint8_t>(block[at + !big_endian_]) << 8 |
                            static_cast<uint8_t>(block[at + big_endian_]);
      const bool is_high = unit >> 10 == 0xD800 >> 10, is_low = unit >> 10 == 0xDC00 >> 10;
      if (is_low && high_ != 0) {
        rapidjson::UTF8<>::Encode(text_, 0x10000 + ((high_ & 0x3FF) << 10) + (unit & 0x3FF));
      } else if (!is_high) {
        rapidjson::UTF8<>::Encode(text_, unit);
      }
      high_ = is_high ? unit : 0;
    }
    return text_.bytes;
  }

 private:
  struct Sink {
    void Put(char byte) { bytes += byte; }
    std::string bytes;
  };

  bool big_endian_;
  unsigned high_ = 0;
  Sink text_;
};

std::string_view Trim(std::string_view text) {
  do {
    text = absl::StripAsciiWhitespace(text);
  } while (absl::ConsumePrefix(&text, "\xEF\xBB\xBF") ||
           absl::ConsumeSuffix(&text, "\xEF\xBB\xBF"));
  return text;
}

class LineReader {
 public:
  LineReader(std::string name, Fleet& fleet, InputSummary& summary)
      : name_(std::move(name)), fleet_(fleet), summary_(summary) {}

  void Feed(std::string_view text) {
    // Each search resumes where it last stopped, so text with only one kind of ending stays linear.
    size_t feed = text.find('\n'), carriage = text.find('\r');
    for (size_t start = 0; start < text.size();) {
      if (feed < start) feed = text.find('\n', start);
      if (carriage < start) carriage = text.find('\r', start);
      const size_t end = std::min({feed, carriage, text.size()});
      if (line_.size() <= kMaxLineBytes) line_ += text.substr(start, end - start);
      const bool second_of_pair = after_carriage_ && end == start && end == feed;
      if (end < text.size() && !second_of_pair) EndLine();
      after_carriage_ = end == carriage;
      start = end + 1;
    }
  }

  void EndLine() {
    ++line_number_;
    if (line_.size() > kMaxLineBytes) {
      Skip(OverLimit("longer than the limit of ", kMaxLineBytes, " bytes"));
    } else if (const absl::Status status = Take(line_); !status.ok()) {
      Salvage(status);
    }
    line_.clear();
  }

 private:
  absl::Status Take(std::string_view text) {
    scratch_ = Trim(text);
    if (scratch_.empty()) return absl::OkStatus();
    GEARBOX_RETURN_IF_ERROR(ParseRecord(scratch_, record_));
    GEARBOX_ASSIGN_OR_RETURN(const bool is_new, fleet_.Add(record_));
    ++(is_new ? summary_.records : summary_.duplicates);
    return absl::OkStatus();
  }

  // Joining a file that lacks its last line break to another leaves several events on one line.
  void Salvage(const absl::Status& whole) {
    if (line_.find(experiments::kEventStart, 1) == std::string::npos) return Skip(whole);
    absl::Status first_error;
    for (std::string_view rest = line_; !rest.empty();) {
      const std::string_view piece = rest.substr(0, rest.find(experiments::kEventStart, 1));
      first_error.Update(Take(piece));
      rest.remove_prefix(piece.size());
    }
    if (!first_error.ok()) Skip(first_error);
  }

  void Skip(const absl::Status& status) {
    ++summary_.skipped;
    if (summary_.bad_lines.size() == InputSummary::kMaxNamed) return;
    summary_.bad_lines.push_back({name_, line_number_, std::string(status.message())});
  }

  std::string name_;
  Fleet& fleet_;
  InputSummary& summary_;
  std::string line_;
  std::string scratch_;
  Record record_;
  int64_t line_number_ = 0;
  bool after_carriage_ = false;
};

}  // namespace

absl::Status ReadLog(const std::string& path, Fleet& fleet, InputSummary& summary,
                     const std::function<void(size_t)>& on_progress) {
  const bool is_input = path == "-";
  const std::string name = is_input ? "standard input" : path;
  const auto error = [&](const char* action) {
    const int number = errno;
    return absl::ErrnoToStatus(number, absl::StrCat(name, ": cannot ", action));
  };
  const std::unique_ptr<FILE, int (*)(FILE*)> owned(
      is_input ? nullptr : std::fopen(path.c_str(), "rb"), &std::fclose);
  FILE* file = is_input ? stdin : owned.get();
  if (file == nullptr) return error("open");

  LineReader lines(name, fleet, summary);
  std::optional<Utf16Decoder> utf16;
  std::string buffer(kBlockBytes, '\0');
  for (bool first = true; std::feof(file) == 0; first = false) {
    const std::string_view block(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), file));
    if (std::ferror(file) != 0) return error("read");
    if (first && absl::StartsWith(block, "\x1F\x8B")) {
      return Invalid(name, ": compressed; pipe it through zcat, and give - as the log");
    }
    if (first && (absl::StartsWith(block, "\xFF\xFE") || absl::StartsWith(block, "\xFE\xFF"))) {
      utf16.emplace(/*big_endian=*/block[0] == '\xFE');
    }
    lines.Feed(utf16 ? utf16->Decode(block) : block);
    on_progress(block.size());
  }
  lines.EndLine();
  return absl::OkStatus();
}

}  // namespace gearbox::report
