#include "configuration/encoding/json_syntax.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "base/utf8.h"
#include "configuration/encoding/text.h"

namespace gearbox::encoding {
namespace {

bool IsWordCharacter(char c) {
  return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '+' || c == '.';
}

class Parser {
 public:
  Parser(absl::string_view text, int max_depth, TextPosition origin = {})
      : text_(text), max_depth_(max_depth), origin_(origin) {}

  size_t position() const { return position_; }

  absl::StatusOr<JsonNode> ParseDocument(absl::string_view subject) {
    GEARBOX_RETURN_IF_ERROR(SkipBlanks());
    if (!Sees("{")) return Expected(absl::StrCat("the \"{\" that starts ", subject));
    JsonNode root;
    GEARBOX_RETURN_IF_ERROR(ParseValue(1, root));
    if (position_ < text_.size()) return Expected("nothing more after the last \"}\"");
    return root;
  }

  // Takes one step through a stream, which gives an object or changes the place.
  absl::Status ParseNext(absl::string_view subject, JsonObjectStream::Place& place,
                         std::optional<JsonNode>& object) {
    using Place = JsonObjectStream::Place;
    GEARBOX_RETURN_IF_ERROR(SkipBlanks());
    if (place == Place::kStart) {
      place = Take("[") ? Place::kInList : Place::kInLines;
    } else if (place == Place::kInList && Take("]")) {
      place = Place::kAfterList;
    } else if (place != Place::kInList && position_ == text_.size()) {
      place = Place::kEnd;
    } else if (place == Place::kAfterList) {
      return Expected("nothing more after the last \"]\"");
    } else {
      Take("\xEF\xBB\xBF");  // Files that were joined keep their byte order marks.
      if (!Sees("{")) return Expected(absl::StrCat("the \"{\" that starts ", subject));
      GEARBOX_RETURN_IF_ERROR(ParseValue(1, object.emplace()));
      Take(",");
    }
    return absl::OkStatus();
  }

 private:
  bool Sees(absl::string_view what) const {
    return absl::StartsWith(text_.substr(position_), what);
  }

  bool Take(absl::string_view what) {
    if (!Sees(what)) return false;
    position_ += what.size();
    return true;
  }

  absl::Status Error(size_t offset, absl::string_view message) const {
    return InvalidAt(text_, offset,
                     last_key_.empty() ? std::string(message)
                                       : absl::StrCat("near ", Quoted(last_key_), ": ", message),
                     origin_);
  }

  absl::Status Expected(absl::string_view what) const {
    const absl::string_view rest = text_.substr(position_);
    std::string found = Quoted(rest.substr(0, std::max<size_t>(Utf8Length(rest), 1)));
    if (rest.empty()) found = "the end of the file";
    if (Sees("\"")) found = "a string";
    if (Sees("\u201C") || Sees("\u201D") || Sees("\u2018") || Sees("\u2019")) {
      found = "a curly quotation mark; use the straight one (\")";
    }
    return Error(position_, absl::StrCat("expected ", what, ", found ", found));
  }

  absl::Status SkipBlanks() {
    while (position_ < text_.size()) {
      if (absl::ascii_isspace(text_[position_])) {
        ++position_;
      } else if (Sees("//") || Sees("#")) {
        position_ = std::min(text_.find('\n', position_), text_.size());
      } else if (Sees("/*")) {
        const size_t end = text_.find("*/", position_ + 2);
        if (end == absl::string_view::npos) {
          return Error(std::exchange(position_, text_.size()), "this comment has no \"*/\"");
        }
        position_ = end + 2;
      } else if (!Take("\u00A0")) {  // Text pasted from a web page is indented with these.
        break;
      }
    }
    return absl::OkStatus();
  }

  // Also skips the blanks after the value.
  absl::Status ParseValue(int depth, JsonNode& node) {
    if (depth == 1) values_ = 0;
    if (++values_ > kMaxJsonValues) {
      return OverLimit(
          Error(position_, absl::StrCat("more than the limit of ", kMaxJsonValues, " values"))
              .message());
    }
    if (Sees("{") || Sees("[")) {
      GEARBOX_RETURN_IF_ERROR(ParseContainer(depth, node));
      return SkipBlanks();
    }
    return ParseScalar("a value", node);
  }

  absl::Status ParseScalar(absl::string_view role, JsonNode& node) {
    node.offset = position_;
    if (Sees("\"") || Sees("'")) {
      node.kind = JsonNode::Kind::kString;
      GEARBOX_RETURN_IF_ERROR(ParseString(node.text));
    } else {
      while (position_ < text_.size() && IsWordCharacter(text_[position_])) {
        node.text += text_[position_++];
      }
      if (node.text.empty()) return Expected(role);
    }
    return SkipBlanks();
  }

  absl::Status ParseKey(JsonNode& key) {
    GEARBOX_RETURN_IF_ERROR(ParseScalar("a field's name or \"}\"", key));
    last_key_ = key.text;
    return Take(":") ? SkipBlanks() : Expected("\":\"");
  }

  absl::Status ParseContainer(int depth, JsonNode& node) {
    if (depth > max_depth_) {
      return OverLimit(
          Error(position_, absl::StrCat("nested deeper than the limit of ", max_depth_)).message());
    }
    const bool is_object = Sees("{");
    const absl::string_view closer = is_object ? "}" : "]";
    node.kind = is_object ? JsonNode::Kind::kObject : JsonNode::Kind::kList;
    node.offset = position_++;
    GEARBOX_RETURN_IF_ERROR(SkipBlanks());
    while (!Take(closer)) {
      if (is_object) GEARBOX_RETURN_IF_ERROR(ParseKey(node.children.emplace_back()));
      GEARBOX_RETURN_IF_ERROR(ParseValue(depth + 1, node.children.emplace_back()));
      if (!Take(",") && !Sees(closer)) return Expected(absl::StrCat("\",\" or ", Quoted(closer)));
      GEARBOX_RETURN_IF_ERROR(SkipBlanks());
    }
    return absl::OkStatus();
  }

  absl::Status ParseString(std::string& out) {
    const size_t start = position_++;
    while (!Take(text_.substr(start, 1))) {
      if (position_ == text_.size() || Sees("\n")) {
        return Error(start, "this string has no closing quotation mark on its line");
      }
      if (Sees("\\")) {
        GEARBOX_RETURN_IF_ERROR(ParseEscape(out));
        continue;
      }
      const size_t length = Utf8Length(text_.substr(position_));
      if (length == 0 || text_[position_] == 0) return Error(position_, kNotUtf8);
      out.append(text_.data() + position_, length);
      position_ += length;
    }
    return absl::OkStatus();
  }

  // Takes `prefix` and so many hexadecimal digits, or nothing.
  std::optional<uint32_t> TakeHex(absl::string_view prefix, size_t digits) {
    if (!Sees(prefix) || text_.size() - position_ < prefix.size() + digits) return std::nullopt;
    const char* first = text_.data() + position_ + prefix.size();
    uint32_t value = 0;
    if (std::from_chars(first, first + digits, value, 16).ptr != first + digits)
      return std::nullopt;
    position_ += prefix.size() + digits;
    return value;
  }

  absl::Status ParseEscape(std::string& out) {
    constexpr absl::string_view kWritten = "\"'\\/bfnrt";
    constexpr absl::string_view kMeant = "\"'\\/\b\f\n\r\t";
    const size_t start = position_;
    if (const std::optional<uint32_t> code = TakeHex("\\u", 4)) {
      if (AppendUtf16(*code, out)) return absl::OkStatus();
      return Error(start, "this is half of a UTF-16 surrogate pair");
    }
    if (const std::optional<uint32_t> byte = TakeHex("\\x", 2)) {
      out += static_cast<char>(*byte);
      return absl::OkStatus();
    }
    const size_t index = kWritten.find(start + 1 < text_.size() ? text_[start + 1] : '\0');
    if (index == absl::string_view::npos) {
      return Error(start, R"(unknown escape; a backslash, as in a path, is written \\)");
    }
    out += kMeant[index];
    position_ += 2;
    return absl::OkStatus();
  }

  bool AppendUtf16(uint32_t code, std::string& out) {
    if (code >= 0xDC80 && code <= 0xDCFF) {  // A byte that is not UTF-8, as WriteJson spells it.
      out += static_cast<char>(code & 0xFF);
      return true;
    }
    if ((code & 0xF800) == 0xD800) {
      const uint32_t low = TakeHex("\\u", 4).value_or(0);
      if (code >= 0xDC00 || (low & 0xFC00) != 0xDC00) return false;
      code = 0x10000 + ((code & 0x3FF) << 10) + (low & 0x3FF);
    }
    AppendUtf8(code, out);
    return true;
  }

  absl::string_view text_;
  int max_depth_;
  TextPosition origin_;
  size_t position_ = 0;
  size_t values_ = 0;
  std::string last_key_;
};

}  // namespace

absl::StatusOr<JsonNode> ParseJsonSyntax(absl::string_view text, absl::string_view subject,
                                         int max_depth) {
  return Parser(text, max_depth).ParseDocument(subject);
}

absl::Status JsonObjectStream::Feed(absl::string_view piece, bool is_last, Take take) {
  // The parser never looks this far ahead. If it stops any nearer to the end of what has come, then
  // what it found, good or bad, may change with more text.
  constexpr size_t kLookAhead = 16;
  pending_.append(piece.data(), piece.size());
  if (!is_last && pending_.size() < retry_size_) return absl::OkStatus();
  absl::string_view rest = pending_;
  while (place_ != Place::kEnd) {
    Parser parser(rest, kMaxJsonDepth, origin_);
    Place next = place_;
    std::optional<JsonNode> object;
    const absl::Status status = parser.ParseNext(subject_, next, object);
    if (!is_last && parser.position() + kLookAhead > rest.size()) break;
    GEARBOX_RETURN_IF_ERROR(status);
    if (object) GEARBOX_RETURN_IF_ERROR(take(*object, rest, origin_));
    place_ = next;
    origin_ = origin_.After(rest.substr(0, parser.position()));
    rest.remove_prefix(parser.position());
  }
  pending_.erase(0, pending_.size() - rest.size());
  retry_size_ = 2 * pending_.size();  // Keeps the time for a long object linear.
  return absl::OkStatus();
}

}  // namespace gearbox::encoding
