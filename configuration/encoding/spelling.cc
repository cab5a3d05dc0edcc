#include "configuration/encoding/spelling.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace gearbox::encoding {
namespace {

std::string OnOneLine(absl::string_view text) { return absl::StrReplaceAll(text, {{"\n", "\\n"}}); }

}  // namespace

std::string Quoted(absl::string_view text) {
  size_t length = 80;
  if (text.size() <= length) return OnOneLine(absl::StrCat("\"", text, "\""));
  while (length > 0 && (text[length] & 0xC0) == 0x80) --length;
  return OnOneLine(absl::StrCat("\"", text.substr(0, length), "...\""));
}

std::string Folded(absl::string_view name) {
  constexpr size_t kLongestName = 100;
  std::string folded;
  for (const char c : name.substr(0, kLongestName)) {
    if (c != '_') folded += absl::ascii_tolower(c);
  }
  return name.size() > kLongestName ? folded + "..." : folded;
}

size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t best = std::min({diagonal + (c == b[j] ? 0 : 1), row[j] + 1, row[j + 1] + 1});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row.back();
}

std::vector<absl::string_view> NearestNames(absl::string_view written,
                                            const std::vector<absl::string_view>& names) {
  const std::string wanted = Folded(written);
  // Nothing is guessed for the shortest names, where one letter makes another word: CPU and GPU.
  size_t least = wanted.size() < 4 ? 1 : 2 + (wanted.size() / 5);
  std::vector<absl::string_view> nearest;
  std::vector<absl::string_view> containing;
  for (const absl::string_view name : names) {
    const std::string folded = Folded(name);
    if (wanted.size() >= 3 && absl::StrContains(folded, wanted)) containing.push_back(name);
    if (const size_t distance = EditDistance(wanted, folded); distance < least) {
      least = distance;
      nearest = {name};
    }
  }
  if (least > 0 && !containing.empty() && containing.size() <= 3) nearest = containing;
  return nearest;
}

std::string Suggest(absl::string_view written, const std::vector<absl::string_view>& names) {
  const std::vector<absl::string_view> nearest = NearestNames(written, names);
  if (nearest.empty()) return "expected one of " + OnOneLine(absl::StrJoin(names, ", "));
  return absl::StrCat("did you mean \"", OnOneLine(absl::StrJoin(nearest, "\" or \"")), "\"?");
}

}  // namespace gearbox::encoding
