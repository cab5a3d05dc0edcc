#include "acceleration/validation/benchmark_events.h"

#include <time.h>

#include <cmath>
#include <memory>

#include "acceleration/state/payload.h"
#include "base/file.h"
#include "base/file_lock.h"
#include "base/status_macros.h"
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

int64_t MicrosecondsOn(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return int64_t{time.tv_sec} * 1'000'000 + time.tv_nsec / 1000;
}

int64_t Microseconds(double nanoseconds) { return std::llround(nanoseconds / 1000); }

BenchmarkEventT NewEvent(tflite::BenchmarkEventType type, const Candidate* candidate) {
  BenchmarkEventT event;
  event.event_type = type;
  event.boottime_us = MicrosecondsOn(CLOCK_BOOTTIME);
  event.wallclock_us = MicrosecondsOn(CLOCK_REALTIME);
  if (candidate != nullptr) {
    event.tflite_settings.reset(candidate->settings.tflite_settings().UnPack());
    // Its settings may be those of the delegate that it is the fallback for.
    if (candidate->is_cpu() || candidate->is_default) {
      event.tflite_settings->delegate =
          candidate->is_cpu() ? tflite::Delegate_NONE : tflite::Delegate_XNNPACK;
      event.tflite_settings->stable_delegate_loader_settings.reset();
      event.tflite_settings->disable_default_delegates |= candidate->is_cpu();
    }
  }
  return event;
}

void AddMetric(const char* name, std::chrono::nanoseconds time, tflite::BenchmarkResultT& result) {
  auto& metric = result.metrics.emplace_back(std::make_unique<tflite::BenchmarkMetricT>());
  metric->name = name;
  metric->values = {static_cast<float>(time.count()) / 1000};
}

std::string Record(const BenchmarkEventT& event) {
  flatbuffers::FlatBufferBuilder builder;
  builder.FinishSizePrefixed(tflite::BenchmarkEvent::Pack(builder, &event), kIdentifier);
  return std::string(BytesOf(builder));
}

const tflite::BenchmarkEvent& EventIn(const std::string& record) {
  return *flatbuffers::GetSizePrefixedRoot<tflite::BenchmarkEvent>(record.data());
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
      flatbuffers::Verifier verifier(reinterpret_cast<uint8_t*>(record.data()), record.size());
      if (verifier.VerifySizePrefixedBuffer<tflite::BenchmarkEvent>(kIdentifier)) {
        records.push_back(std::move(record));
      }
    }
  }
};

}  // namespace

BenchmarkEventT EventFor(const Candidate& candidate, const TimingResult& result) {
  const TrialResult& trial = result.trial;
  if (trial.ok() || trial.outcome == Outcome::kWrong) {
    BenchmarkEventT event = NewEvent(tflite::BenchmarkEventType_END, &candidate);
    event.result = std::make_unique<tflite::BenchmarkResultT>();
    event.result->ok = trial.ok();
    if (!trial.ok()) return event;
    const Measurement& times = result.measurement;
    event.result->initialization_time_us = {
        Microseconds(static_cast<double>(times.set_up.count()))};
    for (const double time : result.rounds) {
      event.result->inference_time_us.push_back(Microseconds(time));
    }
    AddMetric("median_us", times.median, *event.result);
    AddMetric("noise_us", times.noise, *event.result);
    return event;
  }
  BenchmarkEventT event = NewEvent(tflite::BenchmarkEventType_ERROR, &candidate);
  event.error = std::make_unique<tflite::BenchmarkErrorT>();
  if (trial.stage == Stage::kSetUp) event.error->stage = tflite::BenchmarkStage_INITIALIZATION;
  if (trial.stage == Stage::kRun) event.error->stage = tflite::BenchmarkStage_INFERENCE;
  event.error->exit_code = trial.ending.exit_code.value_or(0);
  event.error->signal = trial.ending.signal.value_or(0);
  event.error->mini_benchmark_error_code = StatusCode(trial.outcome);
  return event;
}

absl::Status LogTrial(const std::string& path, const Candidate& candidate,
                      const TimingResult& result) {
  GEARBOX_ASSIGN_OR_RETURN(EventFile file, EventFile::Open(path));
  file.records.push_back(Record(NewEvent(tflite::BenchmarkEventType_START, &candidate)));
  file.records.push_back(Record(EventFor(candidate, result)));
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
  file.records.push_back(Record(NewEvent(tflite::BenchmarkEventType_LOGGED, nullptr)));
  GEARBOX_RETURN_IF_ERROR(file.Save());
  return events;
}

}  // namespace gearbox
