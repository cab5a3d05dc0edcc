#include "configuration/encoding/text.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "base/utf8.h"
#include "rapidjson/encodedstream.h"

namespace gearbox::encoding {
namespace {

bool IsContinuation(char byte) { return (byte & 0xC0) == 0x80; }

// RapidJSON's input stream, over blocks of which the last is empty. Its own streams do not tell
// their end from a null byte.
struct Blocks {
  using Ch = char;

  char Take() {
    if (rest.empty() && !has_ended) rest = next();
    has_ended = rest.empty();
    if (has_ended) return 0;
    return std::exchange(rest, rest.substr(1)).front();
  }
  const char* Peek4() {
    rest.copy(start, sizeof start);
    return start;
  }

  absl::FunctionRef<absl::string_view()> next;
  absl::string_view rest = next();
  bool has_ended = false;
  char start[4] = {' ', ' ', ' ', ' '};  // A file may hold a byte order mark and nothing else.
};

absl::Status DecodeBlocks(absl::FunctionRef<absl::string_view()> next, TakeText take) {
  Blocks bytes{next};
  rapidjson::AutoUTFInputStream<unsigned, Blocks> units(bytes);
  TextPosition position;
  std::string piece;
  for (bool is_last = false; !is_last;) {
    bool is_valid = true;
    if (!bytes.has_ended && units.GetType() == rapidjson::kUTF8) {
      // `units` is one byte ahead. The rest of its block needs no work.
      piece += static_cast<char>(units.Peek());
      piece += std::exchange(bytes.rest, {});
      units.Take();
    } else {
      for (unsigned code = 0; is_valid && !bytes.has_ended && piece.size() < (1 << 16);) {
        is_valid = rapidjson::AutoUTF<unsigned>::Decode(units, &code);
        if (is_valid) AppendUtf8(code, piece);
      }
    }
    is_last = bytes.has_ended;
    // A "\r" at the end waits for the "\n" that may follow.
    const bool waits = is_valid && !is_last && absl::EndsWith(piece, "\r");
    if (waits) piece.pop_back();
    const std::string text = absl::StrReplaceAll(piece, {{"\r\n", "\n"}, {"\r", "\n"}});
    piece = waits ? "\r" : "";
    position = position.After(text);
    if (!is_valid) return InvalidAt("", 0, "this is neither UTF-8 nor UTF-16 text", position);
    GEARBOX_RETURN_IF_ERROR(take(text, is_last));
  }
  return absl::OkStatus();
}

}  // namespace

TextPosition TextPosition::After(absl::string_view text) const {
  const size_t breaks = std::count(text.begin(), text.end(), '\n');
  const absl::string_view last = text.substr(text.rfind('\n') + 1);
  const size_t characters = last.size() - std::count_if(last.begin(), last.end(), IsContinuation);
  return {line + breaks, (breaks > 0 ? 1 : column) + characters};
}

absl::StatusOr<std::string> DecodeText(absl::string_view bytes) {
  std::string text;
  GEARBOX_RETURN_IF_ERROR(DecodeBlocks([&] { return std::exchange(bytes, {}); },
                                       [&](absl::string_view piece, bool /*is_last*/) {
                                         text += piece;
                                         return absl::OkStatus();
                                       }));
  return text;
}

absl::Status DecodeFile(const std::string& name, std::FILE* file, size_t block_bytes,
                        TakeText take) {
  std::string block(block_bytes, '\0');
  absl::Status stopped;  // By the file or by `take`.
  const absl::Status decoded = DecodeBlocks(
      [&]() -> absl::string_view {
        const size_t size = std::fread(block.data(), 1, block.size(), file);
        if (std::ferror(file) == 0) return {block.data(), size};
        stopped = FileError(name, "read");
        return {};
      },
      [&](absl::string_view text, bool is_last) {
        if (stopped.ok()) stopped = take(text, is_last);
        return stopped;
      });
  return decoded.ok() || !stopped.ok() ? stopped : InFile(name, decoded);
}

absl::StatusOr<Reading> ReadText(absl::string_view bytes, std::optional<SettingsType> stated,
                                 SettingsType (*detect)(absl::string_view text), Reader read) {
  GEARBOX_RETURN_IF_ERROR(CheckSize(bytes));
  GEARBOX_ASSIGN_OR_RETURN(const std::string text, DecodeText(bytes));
  const SettingsType type = stated ? *stated : detect(text);
  GEARBOX_ASSIGN_OR_RETURN(Reading reading, read(text, TableTypeOf(type)));
  reading.type = type;
  return reading;
}

absl::Status InvalidAt(absl::string_view text, size_t offset, absl::string_view message,
                       TextPosition origin) {
  const TextPosition position = origin.After(text.substr(0, offset));
  return Invalid(position.line, ":", position.column, ": ", message);
}

absl::Status InFile(const std::string& path, const absl::Status& error) {
  const absl::string_view message = error.message();
  const size_t digits = message.find_first_not_of("0123456789");
  const bool has_line = digits > 0 && digits < message.size() && message[digits] == ':';
  return {error.code(), absl::StrCat(path, has_line ? ":" : ": ", message)};
}

}  // namespace gearbox::encoding
