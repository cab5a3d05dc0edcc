// Early returns for absl::Status, and errors built from pieces of text.

#pragma once

#include <string>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

#define GEARBOX_RETURN_IF_ERROR(expression)                                                      \
  do {                                                                                           \
    if (absl::Status gearbox_status = (expression); !gearbox_status.ok()) return gearbox_status; \
  } while (false)

// GEARBOX_ASSIGN_OR_RETURN(const Shape shape, Parse(text));
#define GEARBOX_ASSIGN_OR_RETURN(target, expression) \
  GEARBOX_ASSIGN_OR_RETURN_AS(GEARBOX_JOIN(gearbox_result_, __COUNTER__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define GEARBOX_ASSIGN_OR_RETURN_AS(result, target, expression) \
  auto result = (expression);                                   \
  if (!result.ok()) return std::move(result).status();          \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define GEARBOX_JOIN(a, b) GEARBOX_JOIN_EXPANDED(a, b)
#define GEARBOX_JOIN_EXPANDED(a, b) a##b

namespace gearbox {
namespace error_text {

// Errors are many, so they share code: one function for each order of types, in which all literals
// count as one type.
template <typename T>
using Piece = std::conditional_t<std::is_array_v<T>, const char*,
                                 std::conditional_t<std::is_scalar_v<T>, T, const T&>>;

template <typename T>
[[gnu::cold, gnu::noinline]] void Append(std::string& text, T piece) {
  absl::StrAppend(&text, piece);
}

template <typename... Pieces>
[[gnu::cold, gnu::noinline]] absl::Status Join(absl::StatusCode code, Pieces... pieces) {
  std::string text;
  (Append<Pieces>(text, pieces), ...);
  return {code, text};
}

}  // namespace error_text

// The three kinds of failure that fallback tells apart. Arguments are as for absl::StrCat.

// The input is wrong, and would be on any back end.
template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return error_text::Join<error_text::Piece<Pieces>...>(absl::StatusCode::kInvalidArgument,
                                                        pieces...);
}

// The input is valid, but this code cannot handle it.
template <typename... Pieces>
absl::Status Unsupported(const Pieces&... pieces) {
  return error_text::Join<error_text::Piece<Pieces>...>(absl::StatusCode::kUnimplemented,
                                                        pieces...);
}

// Something is missing from this device or this program.
template <typename... Pieces>
absl::Status Unavailable(const Pieces&... pieces) {
  return error_text::Join<error_text::Piece<Pieces>...>(absl::StatusCode::kUnavailable, pieces...);
}

// A stated limit on size or nesting would be passed.
template <typename... Pieces>
absl::Status OverLimit(const Pieces&... pieces) {
  return error_text::Join<error_text::Piece<Pieces>...>(absl::StatusCode::kResourceExhausted,
                                                        pieces...);
}

// Returns an error as "<place>: <message>" with the same code, and success unchanged.
inline absl::Status At(absl::string_view place, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(place, ": ", status.message())};
}

}  // namespace gearbox
