// Early returns for absl::Status, and errors built from pieces of text.

#pragma once

#include <cstdarg>
#include <cstdint>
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

// Errors are many, and code that joins each one's pieces would be a large part of the library. So
// they share one function, which is told the types of its arguments as printf is. Kind is what it
// is told of each, and Argument is how each is passed.
enum Kind : uint8_t { kEnd, kLiteral, kString, kView, kInt, kSigned, kUnsigned, kOther };
inline constexpr int kBitsPerKind = 3;

// Anything else that absl::StrAppend takes.
struct Other {
  void (*append)(std::string& text, const void* piece);
  const void* piece;
};

template <typename T>
constexpr Kind KindOf() {
  if (std::is_convertible_v<const T&, const char*>) return kLiteral;
  if (std::is_same_v<T, std::string>) return kString;
  if (std::is_same_v<T, absl::string_view>) return kView;
  if (!std::is_integral_v<T> || std::is_same_v<T, char>) return kOther;
  if (std::is_unsigned_v<T>) return kUnsigned;
  return sizeof(T) <= sizeof(int) ? kInt : kSigned;
}

template <typename T>
[[gnu::cold]] void AppendOther(std::string& text, const void* piece) {
  absl::StrAppend(&text, *static_cast<const T*>(piece));
}

template <typename T>
auto Argument(const T& piece) {
  constexpr Kind kKind = KindOf<T>();
  if constexpr (kKind == kLiteral) return static_cast<const char*>(piece);
  if constexpr (kKind == kString || kKind == kView) return &piece;
  if constexpr (kKind == kInt) return int{piece};
  if constexpr (kKind == kSigned) return int64_t{piece};
  if constexpr (kKind == kUnsigned) return uint64_t{piece};
  if constexpr (kKind == kOther) return Other{AppendOther<T>, &piece};
}

// The first piece's kind is in the lowest bits.
template <typename... Pieces>
constexpr uint64_t KindsOf() {
  static_assert(sizeof...(Pieces) * kBitsPerKind <= 64, "join some of the pieces first");
  uint64_t kinds = 0;
  [[maybe_unused]] int position = 0;
  ((kinds |= uint64_t{KindOf<Pieces>()} << (kBitsPerKind * position++)), ...);
  return kinds;
}

template <absl::StatusCode kCode>
[[gnu::cold, gnu::noinline]] absl::Status Join(uint64_t kinds, ...) {
  std::string text;
  va_list pieces;
  va_start(pieces, kinds);
  for (; kinds != 0; kinds >>= kBitsPerKind) {
    const auto kind = static_cast<Kind>(kinds % (1 << kBitsPerKind));
    if (kind == kLiteral) text += absl::NullSafeStringView(va_arg(pieces, const char*));
    if (kind == kString) text += *va_arg(pieces, const std::string*);
    if (kind == kView) text += *va_arg(pieces, const absl::string_view*);
    if (kind == kInt) absl::StrAppend(&text, va_arg(pieces, int));
    if (kind == kSigned) absl::StrAppend(&text, va_arg(pieces, int64_t));
    if (kind == kUnsigned) absl::StrAppend(&text, va_arg(pieces, uint64_t));
    if (kind == kOther) {
      const Other other = va_arg(pieces, Other);
      other.append(text, other.piece);
    }
  }
  va_end(pieces);
  return {kCode, text};
}

template <absl::StatusCode kCode, typename... Pieces>
absl::Status Error(const Pieces&... pieces) {
  constexpr uint64_t kKinds = KindsOf<Pieces...>();
  return Join<kCode>(kKinds, Argument(pieces)...);
}

}  // namespace error_text

// The three kinds of failure that fallback tells apart. Arguments are as for absl::StrCat.

// The input is wrong, and would be on any back end.
template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return error_text::Error<absl::StatusCode::kInvalidArgument>(pieces...);
}

// The input is valid, but this code cannot handle it.
template <typename... Pieces>
absl::Status Unsupported(const Pieces&... pieces) {
  return error_text::Error<absl::StatusCode::kUnimplemented>(pieces...);
}

// Something is missing from this device or this program.
template <typename... Pieces>
absl::Status Unavailable(const Pieces&... pieces) {
  return error_text::Error<absl::StatusCode::kUnavailable>(pieces...);
}

// A stated limit on size or nesting would be passed.
template <typename... Pieces>
absl::Status OverLimit(const Pieces&... pieces) {
  return error_text::Error<absl::StatusCode::kResourceExhausted>(pieces...);
}

// Returns an error as "<place>: <message>" with the same code, and success unchanged.
inline absl::Status At(absl::string_view place, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(place, ": ", status.message())};
}

}  // namespace gearbox
