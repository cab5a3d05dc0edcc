// Early returns for absl::Status, and errors built from pieces of text.

#pragma once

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

// The three kinds of failure that fallback tells apart. Arguments are as for absl::StrCat.

// The input is wrong, and would be on any back end.
template <typename... Pieces>
[[gnu::cold, gnu::noinline]] absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// The input is valid, but this code cannot handle it.
template <typename... Pieces>
[[gnu::cold, gnu::noinline]] absl::Status Unsupported(const Pieces&... pieces) {
  return absl::UnimplementedError(absl::StrCat(pieces...));
}

// Something is missing from this device or this program.
template <typename... Pieces>
[[gnu::cold, gnu::noinline]] absl::Status Unavailable(const Pieces&... pieces) {
  return absl::UnavailableError(absl::StrCat(pieces...));
}

// A stated limit on size or nesting would be passed.
template <typename... Pieces>
[[gnu::cold, gnu::noinline]] absl::Status OverLimit(const Pieces&... pieces) {
  return absl::ResourceExhaustedError(absl::StrCat(pieces...));
}

// Returns an error as "<place>: <message>" with the same code, and success unchanged.
inline absl::Status At(absl::string_view place, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(place, ": ", status.message())};
}

}  // namespace gearbox
