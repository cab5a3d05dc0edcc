// Text is cut into words, each word starts as one token for each byte, and neighbouring tokens are
// merged in the order that the file lists them. In the file, each byte is spelt as one printable
// character.

#include "examples/language_model/tokenizer.h"

#include <cstdint>
#include <fstream>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "rapidjson/document.h"
#include "rapidjson/error/en.h"
#include "rapidjson/memorystream.h"

namespace {

constexpr std::streamoff kMaxFileBytes = 64 << 20;
constexpr size_t kMaxTextBytes = 32 << 10;

using Json = rapidjson::Value;

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

struct Character {
  unsigned code;
  size_t offset;
};

std::optional<std::vector<Character>> CharactersOf(std::string_view text) {
  std::vector<Character> characters;
  rapidjson::MemoryStream stream(text.data(), text.size());
  while (stream.Tell() < text.size()) {
    Character& next = characters.emplace_back(Character{0, stream.Tell()});
    if (!rapidjson::UTF8<>::Decode(stream, &next.code)) return std::nullopt;
  }
  return characters;
}

// Reading the file.

// Null if there is no such member.
const Json& Member(const Json& object, const char* name) {
  static const Json kNull;
  return object.IsObject() && object.HasMember(name) ? object[name] : kNull;
}

std::string_view TextOf(const Json& value) {
  return value.IsString() ? std::string_view(value.GetString(), value.GetStringLength()) : "";
}

// A printable byte of Latin-1 stands for itself. The others take the codes from 256 on, in order.
std::optional<std::string> BytesOf(std::string_view spelling) {
  const auto characters = CharactersOf(spelling);
  if (!characters) return std::nullopt;
  std::string bytes;
  for (const auto& [code, offset] : *characters) {
    if (code > 323) return std::nullopt;
    const unsigned moved = code <= 288 ? code - 256 : code <= 322 ? code - 162 : 173;
    bytes += static_cast<char>(code < 256 ? code : moved);
  }
  return bytes;
}

bool IsByteLevel(const Json& step) {
  return TextOf(Member(step, "type")) == "ByteLevel" && !Member(step, "use_regex").IsFalse() &&
         !Member(step, "add_prefix_space").IsTrue();
}

bool IsDigitsThenByteLevel(const Json& sequence) {
  const Json& steps = Member(sequence, "pretokenizers");
  return steps.IsArray() && steps.Size() == 2 && IsByteLevel(steps[1]) &&
         Member(steps[0], "individual_digits").IsTrue();
}

// Either "a b" or ["a", "b"].
std::pair<std::string_view, std::string_view> HalvesOf(const Json& merge) {
  if (merge.IsArray() && merge.Size() == 2) return {TextOf(merge[0]), TextOf(merge[1])};
  const std::string_view text = TextOf(merge);
  const size_t space = text.find(' ');
  if (space == std::string_view::npos) return {};
  return {text.substr(0, space), text.substr(space + 1)};
}

// Cutting text into words.

enum class Kind : uint8_t { kLetter, kNumber, kSpace, kOther };

// In place of Unicode's tables, the common blocks that are not letters. A character of a wrong kind
// only moves the cut between two words, and the tokens still spell the same text.
Kind KindOf(unsigned code) {
  if (code < 128) {
    return absl::ascii_isalpha(code)   ? Kind::kLetter
           : absl::ascii_isdigit(code) ? Kind::kNumber
           : absl::ascii_isspace(code) ? Kind::kSpace
                                       : Kind::kOther;
  }
  struct Block {
    unsigned first;
    unsigned last;
    Kind kind;
  };
  static constexpr Block kBlocks[] = {
      {0xA0, 0xA0, Kind::kSpace},      {0x2000, 0x200A, Kind::kSpace},
      {0x3000, 0x3000, Kind::kSpace},  {0xB2, 0xB3, Kind::kNumber},
      {0xBC, 0xBE, Kind::kNumber},     {0xB5, 0xB5, Kind::kLetter},
      {0x80, 0xBF, Kind::kOther},      {0xD7, 0xD7, Kind::kOther},
      {0xF7, 0xF7, Kind::kOther},      {0x300, 0x36F, Kind::kOther},
      {0x2000, 0x2BFF, Kind::kOther},  {0x3000, 0x303F, Kind::kOther},
      {0xFE00, 0xFE6F, Kind::kOther},  {0xFF00, 0xFF20, Kind::kOther},
      {0x1F000, 0x1FAFF, Kind::kOther}};
  for (const Block& block : kBlocks) {
    if (code >= block.first && code <= block.last) return block.kind;
  }
  return Kind::kLetter;
}

// A word is an English contraction, or characters of one kind after at most one space, or white
// space. Gives the end of the one that starts at `first`, looking no further than `end`.
size_t EndOfWord(std::string_view text, const std::vector<Character>& characters, size_t first,
                 size_t end) {
  for (const std::string_view suffix : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
    if (text.substr(characters[first].offset, suffix.size()) == suffix)
      return first + suffix.size();
  }
  size_t next = characters[first].code == ' ' && first + 1 < end ? first + 1 : first;
  const Kind kind = KindOf(characters[next].code);
  while (next < end && KindOf(characters[next].code) == kind) ++next;
  const bool leaves_a_space = kind == Kind::kSpace && next < end && next - first > 1;
  return leaves_a_space ? next - 1 : next;
}

}  // namespace

absl::StatusOr<Tokenizer> Tokenizer::Load(const std::string& path) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const std::streamoff size = file.tellg();
  if (size < 0 || size > kMaxFileBytes) return Invalid(path, ": no readable file of up to 64 MiB");
  std::string json(static_cast<size_t>(size), '\0');
  if (!file.seekg(0).read(json.data(), size)) return Invalid(path, ": it cannot be read");
  Tokenizer tokenizer;
  const absl::Status status = tokenizer.Parse(json);
  if (!status.ok()) return Invalid(path, ": ", status.message());
  return tokenizer;
}

absl::Status Tokenizer::Parse(std::string_view json) {
  rapidjson::Document file;
  if (file.Parse<rapidjson::kParseIterativeFlag>(json.data(), json.size()).HasParseError()) {
    return Invalid("byte ", file.GetErrorOffset(), ": ", GetParseError_En(file.GetParseError()));
  }
  const Json& vocabulary = Member(Member(file, "model"), "vocab");
  const Json& merges = Member(Member(file, "model"), "merges");
  const Json& added = Member(file, "added_tokens");
  splits_digits_ = IsDigitsThenByteLevel(Member(file, "pre_tokenizer"));
  if (!vocabulary.IsObject() || !merges.IsArray() || !added.IsArray() ||
      !Member(file, "normalizer").IsNull() ||
      !(splits_digits_ || IsByteLevel(Member(file, "pre_tokenizer")))) {
    return Invalid("it is not a byte-level BPE of GPT-2's or SmolLM2's kind");
  }
  for (const Json& token : added.GetArray()) {
    if (!Member(token, "id").IsInt()) return Invalid("an added token has no id");
    specials_[std::string(TextOf(Member(token, "content")))] = Member(token, "id").GetInt();
  }
  for (auto entry = vocabulary.MemberBegin(); entry != vocabulary.MemberEnd(); ++entry) {
    const std::string spelling(TextOf(entry->name));
    if (specials_.count(spelling) != 0) continue;
    const std::optional<std::string> bytes = BytesOf(spelling);
    if (!bytes || !entry->value.IsInt()) return Invalid("the token '", spelling, "' is malformed");
    tokens_[*bytes] = entry->value.GetInt();
    bytes_[entry->value.GetInt()] = *bytes;
  }
  int rank = 0;
  for (const Json& merge : merges.GetArray()) {
    const auto [left_spelling, right_spelling] = HalvesOf(merge);
    const std::string left = BytesOf(left_spelling).value_or("");
    const std::string right = BytesOf(right_spelling).value_or("");
    if (tokens_.count(left) + tokens_.count(right) + tokens_.count(left + right) != 3) {
      return Invalid("merge ", rank, " is of tokens that are not in the vocabulary");
    }
    merges_.insert({{tokens_[left], tokens_[right]}, {rank++, tokens_[left + right]}});
  }
  return absl::OkStatus();
}

absl::Status Tokenizer::EncodeWord(std::string_view word, std::vector<int>& tokens) const {
  std::vector<int> parts;
  for (const char byte : word) {
    const auto token = tokens_.find(std::string(1, byte));
    if (token == tokens_.end()) {
      return Invalid("the model has no token for the byte 0x", absl::Hex(byte, absl::kZeroPad2));
    }
    parts.push_back(token->second);
  }
  while (true) {
    auto best = merges_.end();
    for (size_t i = 0; i + 1 < parts.size(); ++i) {
      const auto merge = merges_.find({parts[i], parts[i + 1]});
      if (merge == merges_.end()) continue;
      if (best == merges_.end() || merge->second.rank < best->second.rank) best = merge;
    }
    if (best == merges_.end()) break;
    size_t kept = 0;
    for (size_t i = 0; i < parts.size(); ++i) {
      const bool merges = i + 1 < parts.size() && std::pair(parts[i], parts[i + 1]) == best->first;
      parts[kept++] = merges ? best->second.token : parts[i];
      if (merges) ++i;
    }
    parts.resize(kept);
  }
  tokens.insert(tokens.end(), parts.begin(), parts.end());
  return absl::OkStatus();
}

absl::Status Tokenizer::Encode(std::string_view text, std::vector<int>& tokens) const {
  if (text.size() > kMaxTextBytes) return Invalid("the text is over the limit of 32 KiB");
  std::optional<std::vector<Character>> characters = CharactersOf(text);
  if (!characters) return Invalid("the text is not UTF-8");
  const size_t count = characters->size();
  characters->push_back({0, text.size()});
  const auto stands_alone = [&](size_t i) {
    return splits_digits_ && KindOf((*characters)[i].code) == Kind::kNumber;
  };
  size_t end = 0;  // Of a digit that stands alone, or of the text between two such.
  for (size_t first = 0; first < count;) {
    if (end == first) {
      for (++end; !stands_alone(first) && end < count && !stands_alone(end);) ++end;
    }
    const size_t offset = (*characters)[first].offset;
    first = EndOfWord(text, *characters, first, end);
    const std::string_view word = text.substr(offset, (*characters)[first].offset - offset);
    if (absl::Status status = EncodeWord(word, tokens); !status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::StatusOr<int> Tokenizer::Special(const std::string& name) const {
  const auto token = specials_.find(name);
  if (token == specials_.end()) return Invalid("the tokenizer has no special token ", name);
  return token->second;
}

std::string_view Tokenizer::Decode(int token) const {
  const auto bytes = bytes_.find(token);
  return bytes == bytes_.end() ? std::string_view() : bytes->second;
}
