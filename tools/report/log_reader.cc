#include "tools/report/log_reader.h"

#include <algorithm>
#include <cstdio>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "acceleration/experiments/event_schema.h"
#include "base/console.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "configuration/encoding/text.h"

namespace gearbox::report {
namespace {

constexpr size_t kBlockBytes = 1 << 18;
constexpr size_t kMaxLineBytes = 1 << 20;

// Files that were joined keep their byte order marks.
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
    for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      end = std::min(text.find('\n', start), text.size());
      if (line_.size() <= kMaxLineBytes) line_ += text.substr(start, end - start);
      if (end < text.size()) EndLine();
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
    GEARBOX_ASSIGN_OR_RETURN(const Fleet::Added added, fleet_.Add(record_));
    ++(added == Fleet::Added::kDuplicate ? summary_.duplicates : summary_.records);
    summary_.outside_period += added == Fleet::Added::kOutsidePeriod;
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
};

}  // namespace

absl::Status ReadLog(const std::string& path, Fleet& fleet, InputSummary& summary,
                     const std::function<void(size_t)>& on_progress) {
  const bool is_input = path == "-";
  const std::string name = is_input ? "standard input" : path;
  const Stream owned = ReadAsStream(is_input ? File() : File::Open(path, File::Mode::kReadStream));
  FILE* file = is_input ? stdin : owned.get();
  if (file == nullptr) return FileError(name, "open");

  LineReader lines(name, fleet, summary);
  bool is_first = true;
  int64_t position = 0;
  return encoding::DecodeFile(name, file, kBlockBytes, [&](std::string_view text, bool is_last) {
    if (std::exchange(is_first, false) && absl::StartsWith(text, "\x1F\x8B")) {
      return Invalid(name, ": compressed; pipe it through zcat, and give - as the log");
    }
    lines.Feed(text);
    if (is_last) lines.EndLine();
    const int64_t now = std::ftell(file);  // A pipe has no position.
    on_progress(now < 0 ? text.size() : now - std::exchange(position, now));
    return absl::OkStatus();
  });
}

}  // namespace gearbox::report
