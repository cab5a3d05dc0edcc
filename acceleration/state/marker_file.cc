#include "acceleration/state/marker_file.h"

#include "absl/strings/str_cat.h"
#include "acceleration/state/payload.h"
#include "base/fingerprint.h"
#include "base/stored_file.h"
#include "base/system.h"
#include "base/version.h"
#include "schema/state_generated.h"

namespace gearbox {
namespace {

constexpr StoredFormat kFormat = {"GBCM", 1, kMaxMarkerBytes};
constexpr size_t kMaxNameBytes = 200;

}  // namespace

uint64_t ThisProcess() {
  static const auto kFirstAsked = std::chrono::system_clock::now().time_since_epoch().count();
  return Checksum(absl::StrCat(ProcessId(), " ", kFirstAsked));
}

std::string PackMarker(const MarkerLabel& label) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(stored::CreateMarkerDirect(
      builder, label.key.c_str(), label.candidate.substr(0, kMaxNameBytes).c_str(), ThisProcess(),
      ProcessId(), label.launch, label.model.c_str(), label.lifetime.count(), kVersion,
      label.update));
  return Seal(kFormat, BytesOf(builder));
}

std::optional<DeadMarker> DeadMarker::Read(FileRef marker_file) {
  MarkerCells cells;
  char bytes[kMaxMarkerBytes];
  const int64_t size = marker_file.ReadAt(sizeof cells, bytes, sizeof bytes);
  if (size <= 0 || marker_file.ReadAt(0, &cells, sizeof cells) != sizeof cells) return std::nullopt;
  const absl::StatusOr<StoredFile> file = Unseal(kFormat, {bytes, bytes + size});
  const auto* marker = file.ok() ? VerifiedRoot<stored::Marker>(file->payload) : nullptr;
  const Stage stage = cells.signal != 0 ? cells.stage_of_signal : cells.stage;
  if (marker == nullptr || stage > Stage::kTeardown || cells.evidence > Evidence::kOtherCause) {
    return std::nullopt;
  }
  using flatbuffers::GetString;
  MarkerLabel label = {GetString(marker->key()),
                       GetString(marker->candidate()),
                       GetString(marker->model()),
                       std::chrono::milliseconds(marker->lifetime()),
                       marker->launch(),
                       marker->process(),
                       marker->process_id(),
                       GetString(marker->version()),
                       marker->update()};
  // The key becomes the name of a file.
  if (label.key.find_first_not_of("0123456789abcdef") != std::string::npos) return std::nullopt;
  return DeadMarker{std::move(label),      stage,
                    cells.evidence,        cells.signal,
                    cells.is_overdue != 0, cells.is_on_main_thread != 0};
}

std::string DeadMarker::Describe() const {
  if (evidence == Evidence::kCrashOnDriverThread) return "died on a thread of its delegate";
  constexpr const char* kStages[] = {"idleness", "set-up", "a run", "teardown"};
  return absl::StrCat(is_hang() ? "hung" : "died", " inside its delegate, in ",
                      kStages[static_cast<int>(stage)]);
}

}  // namespace gearbox
