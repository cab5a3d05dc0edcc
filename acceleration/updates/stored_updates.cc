#include "acceleration/updates/stored_updates.h"

#include "acceleration/state/payload.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status_macros.h"
#include "base/stored_file.h"
#include "configuration/limits.h"
#include "configuration/policy_tables.h"
#include "configuration/settings_reading.h"
#include "schema/state_generated.h"

namespace gearbox {
namespace {

constexpr StoredFormat kFormat = {"GBRS", 2, (2 * kMaxSettingsBytes) + 4096};
constexpr size_t kMaxFiles = 256;

// The name of the type, a line break, and the flatbuffer. Version 1 of the file is just that.
std::string TextOf(const std::optional<Settings>& settings) {
  if (!settings) return "";
  return absl::StrCat(SettingsTypeName(settings->type()), "\n", settings->flatbuffer());
}

absl::Status Read(std::string_view text, std::optional<Settings>& settings) {
  if (text.empty()) return absl::OkStatus();
  const size_t split = text.find('\n');
  GEARBOX_ASSIGN_OR_RETURN(const SettingsType type, ParseSettingsType(text.substr(0, split)));
  GEARBOX_ASSIGN_OR_RETURN(settings, Settings::FromFlatBuffer(text.substr(split + 1), type));
  return absl::OkStatus();
}

absl::Status Unpack(const StoredFile& file, StoredUpdates& updates) {
  if (file.version == 1) return Read(file.payload, updates.latest);
  const auto* root = VerifiedRoot<stored::Updates>(file.payload);
  if (root == nullptr || root->state() > static_cast<uint8_t>(StoredUpdates::State::kExpired)) {
    return absl::DataLossError("the file is damaged");
  }
  updates.state = static_cast<StoredUpdates::State>(root->state());
  updates.reason = View(root->reason());
  updates.launches = root->launches();
  updates.last_process = root->last_process();
  GEARBOX_RETURN_IF_ERROR(Read(View(root->latest()), updates.latest));
  return Read(View(root->last_good()), updates.last_good);
}

}  // namespace

absl::StatusOr<StoredUpdates> ReadUpdates(const std::string& path) {
  GEARBOX_ASSIGN_OR_RETURN(const StoredFile file, ReadStoredFile(path, kFormat));
  StoredUpdates updates;
  GEARBOX_RETURN_IF_ERROR(At(path, Unpack(file, updates)));
  return updates;
}

std::string PackUpdates(const StoredUpdates& updates) {
  flatbuffers::FlatBufferBuilder builder;
  const auto latest = builder.CreateString(TextOf(updates.latest));
  const auto reason = builder.CreateString(updates.reason);
  const auto last_good = builder.CreateString(TextOf(updates.last_good));
  builder.Finish(stored::CreateUpdates(builder, latest, static_cast<uint8_t>(updates.state), reason,
                                       updates.launches, updates.last_process, last_good));
  return std::string(BytesOf(builder));
}

absl::Status WriteUpdates(const std::string& path, const std::string& packed) {
  GEARBOX_RETURN_IF_ERROR(WriteStoredFile(path, kFormat, packed));
  TrimFolder(FolderOf(path), kUpdatesSuffix, kMaxFiles, kMaxFiles * kFormat.max_bytes);
  return absl::OkStatus();
}

}  // namespace gearbox
