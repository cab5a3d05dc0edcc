// JSON as people write it: comments, trailing commas, bare words and single quotes. JSON libraries
// lack either these or the position of each value, which messages need.

#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "configuration/encoding/text.h"

namespace gearbox::encoding {

inline constexpr int kMaxJsonDepth = 32;
// Within one outermost object.
inline constexpr size_t kMaxJsonValues = 1'000'000;

struct JsonNode {
  // A word is any unquoted scalar. Its meaning depends on the field that it is given to.
  enum class Kind : uint8_t { kObject, kList, kString, kWord };

  Kind kind = Kind::kWord;
  uint32_t offset = 0;  // Where it starts in the text.
  std::string text;     // Of a string or a word.
  // A list's elements, or an object's keys and values in turn.
  std::vector<JsonNode> children;
};

// `text` is as DecodeText gives it, and must hold one object. Messages call that `subject`.
absl::StatusOr<JsonNode> ParseJsonSyntax(absl::string_view text,
                                         absl::string_view subject = "the settings",
                                         int max_depth = kMaxJsonDepth);

// The same for any number of objects: in one list, or one after another as in JSON Lines. The text
// comes in pieces that may end anywhere, and only that of an unfinished object is kept.
class JsonObjectStream {
 public:
  // The nodes' offsets are within `text`, which starts at `origin`.
  using Take = absl::FunctionRef<absl::Status(const JsonNode& object, absl::string_view text,
                                              TextPosition origin)>;

  explicit JsonObjectStream(std::string subject) : subject_(std::move(subject)) {}

  absl::Status Feed(absl::string_view piece, bool is_last, Take take);

  enum class Place : uint8_t { kStart, kInLines, kInList, kAfterList, kEnd };

 private:
  std::string subject_;
  Place place_ = Place::kStart;
  std::string pending_;
  TextPosition origin_;  // Of `pending_`.
  size_t retry_size_ = 0;
};

}  // namespace gearbox::encoding
