#include "configuration/expiry.h"

#include "absl/strings/ascii.h"
#include "base/status_macros.h"
#include "configuration/encoding/spelling.h"
#include "configuration/policy_tables.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

// Time zones are not needed, and Abseil's parser would link its whole library of them.
constexpr absl::string_view kForm = "0000-00-00T00:00:00";
constexpr size_t kDateBytes = 10;

// From 1970 to the start of a month. Month 13 is the next year's first.
int64_t DaysBefore(int year, int month) {
  // In years that begin with March, the leap day comes last.
  const int years = year - (month <= 2 ? 1 : 0);
  const int months = (month + 9) % 12;
  return (years * 365) + (years / 4) - (years / 100) + (years / 400) + ((153 * months + 2) / 5) -
         719468;
}

// What may follow the seconds: any fraction, which is dropped, and then a zone that is UTC.
bool IsUtcSuffix(absl::string_view rest) {
  if (rest.size() > 1 && rest[0] == '.' && absl::ascii_isdigit(rest[1])) {
    rest.remove_prefix(1);
    while (!rest.empty() && absl::ascii_isdigit(rest[0])) rest.remove_prefix(1);
  }
  for (const char* zone : {"Z", "+00:00", "-00:00", "+0000", "+00"}) {
    if (rest == zone) return true;
  }
  return false;
}

}  // namespace

absl::StatusOr<int64_t> ExpiryOf(const schema::Policy& policy) {
  const absl::string_view text = View(policy.expires());
  if (text.empty()) return kNeverExpires;
  bool is_valid = text.size() == kDateBytes ||
                  (text.size() > kForm.size() && IsUtcSuffix(text.substr(kForm.size())));
  int parts[6] = {};
  for (size_t i = 0, part = 0; is_valid && i < text.size() && i < kForm.size(); ++i) {
    is_valid = kForm[i] == '0' ? absl::ascii_isdigit(text[i])
                               : text[i] == kForm[i] || (i == kDateBytes && text[i] == ' ');
    if (kForm[i] == '0') {
      parts[part] = (parts[part] * 10) + (text[i] - '0');
    } else {
      ++part;
    }
  }
  const auto [year, month, day, hour, minute, second] = parts;
  const int64_t days = DaysBefore(year, month) + day - 1;
  if (!is_valid || month < 1 || month > 12 || day < 1 || days >= DaysBefore(year, month + 1) ||
      hour > 23 || minute > 59 || second > 59) {
    return Invalid("expires: ", encoding::Quoted(text),
                   " is not a time in UTC, such as \"2030-01-31T12:00:00Z\" or \"2030-01-31\"");
  }
  return (((((days * 24) + hour) * 60) + minute) * 60) + second;
}

}  // namespace gearbox
