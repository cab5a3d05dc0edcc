#include "configuration/external_options.h"

#include <algorithm>

#include "base/status_macros.h"

namespace gearbox {
namespace {

constexpr size_t kNowhere = absl::string_view::npos;

bool IsBlank(absl::string_view text) { return text.find_first_not_of(" \t\r\n") == kNowhere; }

absl::StatusOr<ExternalOption> ParseOption(absl::string_view piece) {
  constexpr size_t kMaxQuoted = 80;
  if (piece.find('\0') != kNowhere) return Invalid("it holds a null character");
  const size_t colon = piece.find(':');
  if (colon == kNowhere || IsBlank(piece.substr(0, colon))) {
    return Invalid("'", piece.substr(0, kMaxQuoted), piece.size() > kMaxQuoted ? "...'" : "'",
                   " has no ", colon == kNowhere ? "colon" : "key",
                   "; write key:value, with a semicolon between options");
  }
  return ExternalOption{std::string(piece.substr(0, colon)), std::string(piece.substr(colon + 1))};
}

}  // namespace

absl::StatusOr<std::vector<ExternalOption>> ParseExternalOptions(absl::string_view text) {
  std::vector<ExternalOption> options;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find(';', start), text.size());
    const absl::string_view piece = text.substr(start, end - start);
    if (IsBlank(piece)) continue;
    if (options.size() == kMaxExternalOptions) {
      return OverLimit("an external delegate takes at most ", kMaxExternalOptions, " options");
    }
    absl::StatusOr<ExternalOption> option = ParseOption(piece);
    if (!option.ok()) {
      return At(absl::StrCat("external delegate option ", options.size() + 1), option.status());
    }
    options.push_back(*std::move(option));
  }
  return options;
}

}  // namespace gearbox
