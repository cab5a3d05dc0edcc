// JSON as people write it: comments, trailing commas, bare words and single quotes. JSON libraries
// lack either these or the position of each value, which messages need.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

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

// The same for any number of objects: in one list, or one after another as in JSON Lines.
absl::Status ParseJsonObjects(absl::string_view text, absl::string_view subject,
                              absl::FunctionRef<absl::Status(const JsonNode&)> take);

}  // namespace gearbox::encoding
