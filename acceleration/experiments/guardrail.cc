#include "acceleration/experiments/guardrail.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "base/fingerprint.h"
#include "base/folder.h"
#include "base/status_macros.h"
#include "base/stored_file.h"

namespace gearbox::experiments {
namespace {

// The payload's first line is the reason, empty while the stay lasts. Each further line is the id
// of a launch that offended.
constexpr StoredFormat kFormat = {"GBGR", 1, 4096};
constexpr char kSuffix[] = ".stay";
constexpr size_t kMaxStays = 256;

std::string PathOf(const std::string& folder, std::string_view stay_id) {
  return absl::StrCat(folder, "/guardrail/", stay_id, kSuffix);
}

std::string ReadStay(const std::string& folder, std::string_view stay_id) {
  absl::StatusOr<StoredFile> file = ReadStoredFile(PathOf(folder, stay_id), kFormat);
  return file.ok() ? std::move(file->payload) : "";
}

std::string ReasonIn(const std::string& stay) { return stay.substr(0, stay.find('\n')); }

}  // namespace

std::string StayId(std::string_view unit_id, std::string_view key, std::string_view arm) {
  return FingerprintOfAll({unit_id, key, arm});
}

std::optional<std::string> WhyLeft(const std::string& folder, std::string_view stay_id) {
  std::string reason = ReasonIn(ReadStay(folder, stay_id));
  if (reason.empty()) return std::nullopt;
  return reason;
}

absl::StatusOr<bool> CountOffence(const std::string& folder, std::string_view stay_id,
                                  std::string_view launch_id, std::string_view reason, int limit) {
  std::string stay = ReadStay(folder, stay_id);
  if (!ReasonIn(stay).empty()) return true;
  if (!absl::StrContains(stay, launch_id)) absl::StrAppend(&stay, "\n", launch_id);
  const bool over = std::count(stay.begin(), stay.end(), '\n') >= limit;
  if (over) stay.insert(0, reason);
  GEARBOX_RETURN_IF_ERROR(WriteStoredFile(PathOf(folder, stay_id), kFormat, stay));
  TrimFolder(folder + "/guardrail", kSuffix, kMaxStays, kMaxStays * kFormat.max_bytes);
  return over;
}

}  // namespace gearbox::experiments
