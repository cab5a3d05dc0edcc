#include "acceleration/validation/benchmark_events.h"

#include <algorithm>
#include <cmath>

#include "acceleration/state/payload.h"
#include "base/file.h"
#include "base/file_lock.h"
#include "base/status_macros.h"
#include "base/system.h"
#include "configuration/encoding/copying.h"
#include "configuration/encoding/reading.h"
#include "configuration/encoding/verifier.h"
#include "schema/configuration_generated.h"

namespace gearbox {
namespace {

using tflite::BenchmarkEventT;

constexpr char kIdentifier[] = "STO1";
constexpr size_t kMaxEvents = 512;
constexpr size_t kMaxFileBytes = size_t{16} << 20;
constexpr std::chrono::seconds kLockTimeout(2);

// LiteRT's MinibenchmarkStatus for each outcome.
int StatusCode(Outcome outcome) {
  switch (outcome) {
    case Outcome::kUnavailable:
      return 1001;
    case Outcome::kCompilationError:
    case Outcome::kNoNodes:
      return 1007;
    case Outcome::kExecutionError:
      return 1009;
    case Outcome::kTimedOut:
      return 514;
    default:
      return 510;
  }
}

constexpr std::chrono::microseconds kMicrosecond(1);

int64_t Microseconds(double nanoseconds) { return std::llround(nanoseconds / 1000); }

using Builder = flatbuffers::FlatBufferBuilder;
template <typename Table>
using Offset = flatbuffers::Offset<Table>;

Offset<tflite::TFLiteSettings> SettingsOf(Builder& builder, const Candidate& candidate) {
  std::vector<encoding::Edit> edits;
  // Its settings may be those of the delegate that it is the fallback for.
  if (candidate.is_cpu() || candidate.is_default) {
    edits = {
        {"", "delegate", candidate.is_cpu() ? tflite::Delegate_NONE : tflite::Delegate_XNNPACK},
        {"", "stable_delegate_loader_settings", 0}};
  }
  if (candidate.is_cpu()) edits.push_back({"", "disable_default_delegates", 1});
  return encoding::CopyInto(
      builder, reinterpret_cast<const flatbuffers::Table&>(candidate.settings.tflite_settings()),
      encoding::TableTypeOf(SettingsType::kTFLiteSettings), edits);
}

Offset<tflite::BenchmarkResult> ResultOf(Builder& builder, const TimingResult& result) {
  if (!result.trial.ok()) return tflite::CreateBenchmarkResult(builder);
  const auto metric = [&builder](const char* name, std::chrono::nanoseconds time) {
    const std::vector<float> values = {static_cast<float>(time.count()) / 1000};
    return tflite::CreateBenchmarkMetricDirect(builder, name, &values);
  };
  const Measurement& times = result.measurement;
  const std::vector<int64_t> set_up = {Microseconds(static_cast<double>(times.set_up.count()))};
  std::vector<int64_t> rounds(result.rounds.size());
  std::transform(result.rounds.begin(), result.rounds.end(), rounds.begin(), Microseconds);
  const std::vector metrics = {metric("median_us", times.median), metric("noise_us", times.noise)};
  return tflite::CreateBenchmarkResultDirect(builder, &set_up, &rounds, /*max_memory_kb=*/0,
                                             /*ok=*/true, &metrics);
}

Offset<tflite::BenchmarkError> ErrorOf(Builder& builder, const TrialResult& trial) {
  const auto stage = trial.stage == Stage::kSetUp ? tflite::BenchmarkStage_INITIALIZATION
                     : trial.stage == Stage::kRun ? tflite::BenchmarkStage_INFERENCE
                                                  : tflite::BenchmarkStage_UNKNOWN;
  return tflite::CreateBenchmarkError(builder, stage, trial.ending.exit_code.value_or(0),
                                      trial.ending.signal.value_or(0), /*error_code=*/0,
                                      StatusCode(trial.outcome));
}

// An END or an ERROR needs a result.
std::string Record(tflite::BenchmarkEventType type, const Candidate* candidate = nullptr,
                   const TimingResult* result = nullptr) {
  Builder builder;
  const auto settings = candidate != nullptr ? SettingsOf(builder, *candidate) : 0;
  const auto times = type == tflite::BenchmarkEventType_END ? ResultOf(builder, *result) : 0;
  const auto error = type == tflite::BenchmarkEventType_ERROR ? ErrorOf(builder, result->trial) : 0;
  builder.FinishSizePrefixed(
      tflite::CreateBenchmarkEvent(
          builder, settings, type, times, error, TimeSinceBoot() / kMicrosecond,
          std::chrono::system_clock::now().time_since_epoch() / kMicrosecond),
      kIdentifier);
  return std::string(BytesOf(builder));
}

std::string RecordOfEnd(const Candidate& candidate, const TimingResult& result) {
  const bool has_ended = result.trial.ok() || result.trial.outcome == Outcome::kWrong;
  return Record(has_ended ? tflite::BenchmarkEventType_END : tflite::BenchmarkEventType_ERROR,
                &candidate, &result);
}

const tflite::BenchmarkEvent& EventIn(const std::string& record) {
  return *flatbuffers::GetSizePrefixedRoot<tflite::BenchmarkEvent>(record.data());
}

bool IsSound(std::string record) {
  if (record.size() < 12 || record.compare(8, 4, kIdentifier) != 0) return false;
  // Values are aligned from the size prefix on, so it is not cut off but made to point at the root.
  const auto root = flatbuffers::ReadScalar<uint32_t>(&record[4]);
  if (root == 0 || root > record.size()) return false;
  flatbuffers::WriteScalar<uint32_t>(record.data(), root + 4);
  return encoding::ReadFlatBuffer(record, *encoding::FindTableType("BenchmarkEvent")).ok();
}

// The file's records, under its lock.
class EventFile {
 public:
  static absl::StatusOr<EventFile> Open(const std::string& path) {
    GEARBOX_ASSIGN_OR_RETURN(FileLock lock, FileLock::Take(path + ".lock", kLockTimeout));
    EventFile file{path, std::move(lock)};
    const absl::StatusOr<std::string> bytes = ReadFile(path, kMaxFileBytes);
    if (absl::IsNotFound(bytes.status())) return file;
    if (!bytes.ok()) return bytes.status();
    if (bytes->size() >= 12 && bytes->compare(8, 4, kIdentifier) != 0) {
      return Invalid(path, ": not a file of benchmark events");
    }
    file.Split(*bytes);
    return file;
  }

  absl::Status Save() const {
    std::string bytes;
    for (size_t i = records.size() - std::min(records.size(), kMaxEvents); i < records.size();
         ++i) {
      bytes += records[i];
    }
    return WriteFileAtomically(path, bytes);
  }

  std::string path;
  FileLock lock;
  std::vector<std::string> records;

 private:
  // A torn record ends the file, and one that is otherwise damaged is left out.
  void Split(std::string_view rest) {
    while (rest.size() >= sizeof(uint32_t)) {
      uint32_t size = 0;
      std::memcpy(&size, &rest[0], sizeof size);
      if (size > rest.size() - sizeof size) return;
      std::string record(rest.substr(0, size + sizeof size));
      rest.remove_prefix(record.size());
      if (IsSound(record)) records.push_back(std::move(record));
    }
  }
};

}  // namespace

BenchmarkEventT EventFor(const Candidate& candidate, const TimingResult& result) {
  BenchmarkEventT event;
  EventIn(RecordOfEnd(candidate, result)).UnPackTo(&event);
  return event;
}

absl::Status LogTrial(const std::string& path, const Candidate& candidate,
                      const TimingResult& result) {
  GEARBOX_ASSIGN_OR_RETURN(EventFile file, EventFile::Open(path));
  file.records.push_back(Record(tflite::BenchmarkEventType_START, &candidate));
  file.records.push_back(RecordOfEnd(candidate, result));
  return file.Save();
}

absl::StatusOr<std::vector<BenchmarkEventT>> TakeUnloggedEvents(const std::string& path) {
  GEARBOX_ASSIGN_OR_RETURN(EventFile file, EventFile::Open(path));
  std::vector<BenchmarkEventT> events;
  for (const std::string& record : file.records) {
    const tflite::BenchmarkEventType type = EventIn(record).event_type();
    if (type == tflite::BenchmarkEventType_LOGGED) events.clear();
    if (type == tflite::BenchmarkEventType_END || type == tflite::BenchmarkEventType_ERROR) {
      EventIn(record).UnPackTo(&events.emplace_back());
    }
  }
  if (events.empty()) return events;
  file.records.push_back(Record(tflite::BenchmarkEventType_LOGGED));
  GEARBOX_RETURN_IF_ERROR(file.Save());
  return events;
}

}  // namespace gearbox
