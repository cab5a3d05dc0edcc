#include "acceleration/experiments/launch_file.h"

#include <cerrno>

#include "absl/strings/match.h"
#include "acceleration/experiments/guardrail.h"
#include "acceleration/experiments/identity.h"
#include "acceleration/experiments/launch_page.h"
#include "acceleration/state/crash_tracker.h"
#include "base/folder.h"
#include "base/resident_memory.h"
#include "base/status_macros.h"

namespace gearbox::experiments {
namespace {

using std::chrono::milliseconds;

constexpr char kPrefix[] = "launch-";
constexpr int kMaxLaunches = 256;
constexpr size_t kMaxFileBytes = 1 << 17;
// Giving up on the log only puts a collection off.
constexpr milliseconds kLockTimeout{250};

// Other processes map the same pages, so the order of stores is the whole protocol.
uint32_t Load(const uint32_t& word) { return __atomic_load_n(&word, __ATOMIC_ACQUIRE); }
void Publish(uint32_t& word, uint32_t value) { __atomic_store_n(&word, value, __ATOMIC_SEQ_CST); }
template <typename Word>
void Add(Word& word, int amount) {
  __atomic_fetch_add(&word, amount, __ATOMIC_ACQ_REL);
}

uint64_t Now() {
  const auto since_1970 = std::chrono::system_clock::now().time_since_epoch();
  return std::max<int64_t>(std::chrono::duration_cast<milliseconds>(since_1970).count(), 0);
}

// Reads only the first words, which is cheaper than mapping.
bool IsInUse(FileRef file) {
  uint32_t in_use = 0;
  return file.ReadAt(offsetof(LaunchPage, in_use), &in_use, sizeof in_use) > 0 && in_use != 0;
}

// Copies totals that their launch may be adding to. Returns whether they differ from `last`.
bool StageMetrics(const MetricTotals& live, const MetricTotals& last, MetricTotals& next) {
  constexpr int kMostTries = 100;
  bool has_news = false;
  next = last;
  for (size_t slot = 0; slot < std::size(live.slots); ++slot) {
    // A metric that keeps changing waits for the next event.
    for (int tries = 0; tries < kMostTries; ++tries) {
      const uint32_t count = Load(live.slots[slot].count);
      if (count == last.slots[slot].count) break;
      MetricTotal copy = {live.slots[slot].key, count};
      __atomic_load(&live.slots[slot].sums[count % 2], &copy.sums[count % 2], __ATOMIC_ACQUIRE);
      if (Load(live.slots[slot].count) != count) continue;
      next.slots[slot] = copy;
      has_news = true;
      break;
    }
  }
  next.checksum = next.RestChecksum();
  return has_news;
}

std::string NewPage(const Exposure& exposure) {
  std::string bytes = std::string(sizeof(LaunchPage), '\0') + exposure.fields;
  bytes.resize((bytes.size() + 7) / 8 * 8 + sizeof(MetricsPage));
  LaunchPage& page = *new (bytes.data()) LaunchPage{{'G', 'B', 'L', 'F'}, LaunchPage::kVersion};
  page.launch = exposure.launch;
  page.terms.launch_id.Set(RandomId());
  page.terms.stay_id.Set(exposure.stay_id);
  page.terms.max_crashes = exposure.max_crashes;
  page.terms.min_runs = exposure.min_runs;
  page.terms.fields_size = exposure.fields.size();
  page.checksum = ChecksumOf(page);
  page.live.time_ms = Now();
  page.live.fallback_cause.Set(exposure.fallback_cause);
  page.live.guardrail.Set(exposure.left_because);
  page.staged[0] = page.live;
  for (Progress& staged : page.staged) staged.Seal();
  for (MetricTotals& staged : page.metrics()->staged) staged.checksum = staged.RestChecksum();
  page.step = 1;
  return bytes;
}

template <typename Visit>
absl::Status ForEachLaunch(const std::string& folder, Visit visit) {
  absl::Status first_error;
  for (const std::string& name : ListFolder(folder)) {
    if (absl::StartsWith(name, kPrefix)) first_error.Update(visit(absl::StrCat(folder, "/", name)));
  }
  return first_error;
}

}  // namespace

absl::StatusOr<std::unique_ptr<LaunchFile>> LaunchFile::Map(const std::string& folder,
                                                            FileRef file) {
  const std::optional<FileFacts> facts = file.Facts();
  if (!facts || facts->size < sizeof(LaunchPage)) {
    return absl::DataLossError(absl::StrCat(folder, ": a launch's file is cut short"));
  }
  FileMapping mapping(file, 0, std::min<uint64_t>(facts->size, kMaxFileBytes),
                      FileMapping::Access::kShared);
  if (mapping.data() == nullptr) return absl::ErrnoToStatus(errno, folder);
  return std::unique_ptr<LaunchFile>(new LaunchFile(folder, std::move(mapping)));
}

absl::StatusOr<std::unique_ptr<LaunchFile>> LaunchFile::Begin(const std::string& folder,
                                                              const Exposure& exposure) {
  const std::string bytes = NewPage(exposure);
  if (bytes.size() > kMaxFileBytes) return OverLimit("an event would be too large");
  for (int slot = 0; slot < kMaxLaunches; ++slot) {
    const std::string path = absl::StrCat(folder, "/", kPrefix, slot);
    absl::StatusOr<FileLock> lock = FileLock::Take(path, milliseconds(0));
    if (absl::IsDeadlineExceeded(lock.status())) continue;
    if (!lock.ok()) return lock.status();
    if (IsInUse(lock->file())) continue;
    // Writing every byte finds a full disk now, where a store to the mapping would be a signal.
    if (!lock->file().WriteAt(0, bytes)) return absl::ErrnoToStatus(errno, path);
    // Opened again, or a forked child's copy of the mapping would hold the lock.
    const File unlocked = File::Open(path, File::Mode::kReadWrite);
    if (!unlocked) return absl::ErrnoToStatus(errno, path);
    GEARBOX_ASSIGN_OR_RETURN(std::unique_ptr<LaunchFile> launch, Map(folder, unlocked));
    launch->lock_ = *std::move(lock);
    launch->max_latency_ = exposure.max_latency;
    Publish(launch->page_->in_use, 1);
    return launch;
  }
  return OverLimit(folder, ": more than ", kMaxLaunches, " launches are open or not yet logged");
}

void LaunchFile::CountRun(std::chrono::nanoseconds time) {
  Add(page_->runs, 1);
  Add(page_->live.buckets[BucketOf(time.count())], 1);
  if (time > max_latency_ && judges_latency_) Add(page_->slow_runs, 1);
}

void LaunchFile::AddToMetric(size_t slot, std::string_view key, double value) {
  MetricTotal& total = page_->metrics()->live.slots[slot];
  if (total.key.empty()) total.key.Set(key);
  double sum = total.sum() + value;
  __atomic_store(&total.sums[(total.count + 1) % 2], &sum, __ATOMIC_RELEASE);
  Publish(total.count, total.count + 1);
}

void LaunchFile::Select(std::string_view candidate, std::string_view delegate,
                        std::chrono::nanoseconds set_up) {
  Progress& live = page_->live;
  // An event's runs are all on one candidate. If the log is out of reach, they are on two.
  if (page_->runs > 0 && candidate != live.candidate.get()) {
    absl::StatusOr<EventLog> log = EventLog::Lock(folder_, kLockTimeout);
    if (log.ok()) Flush(*log).IgnoreError();
  }
  live.candidate.Set(candidate);
  live.delegate.Set(delegate);
  if (live.set_up_us == 0) live.set_up_us = std::max<int64_t>(set_up.count() / 1000, 1);
  live.peak_rss_kb = PeakResidentKilobytes();
}

void LaunchFile::FallBack(std::string_view cause) {
  if (page_->live.fallback_cause.empty()) page_->live.fallback_cause.Set(cause);
}

absl::Status LaunchFile::CountChildsCrash() {
  page_->live.crash_stage.Set("run");
  GEARBOX_RETURN_IF_ERROR(Offend(kLeftForCrash, static_cast<int>(page_->terms.max_crashes)));
  GEARBOX_ASSIGN_OR_RETURN(EventLog log, EventLog::Lock(folder_, kLockTimeout));
  return Flush(log);
}

absl::Status LaunchFile::LeaveArm(std::string_view reason) { return Offend(reason, 1); }

absl::Status LaunchFile::Offend(std::string_view reason, int limit) {
  const LaunchPage::Terms& terms = page_->terms;
  if (terms.stay_id.empty() || !page_->live.guardrail.empty()) return absl::OkStatus();
  GEARBOX_ASSIGN_OR_RETURN(const bool over, CountOffence(folder_, terms.stay_id.get(),
                                                         terms.launch_id.get(), reason, limit));
  if (over) page_->live.guardrail.Set(reason);
  return absl::OkStatus();
}

absl::Status LaunchFile::End() {
  page_->live.peak_rss_kb = PeakResidentKilobytes();
  return Finish(nullptr);
}

// For a launch whose process is dead.
void LaunchFile::LookForCrash() {
  // By Stage. A driver's thread that crashes between two calls counts as a run.
  constexpr const char* kStages[] = {"run", "set_up", "run", "teardown"};
  std::optional<Stage> stage;
  if (page_->version > 1) stage = FindCrashOfLaunch(folder_ + "/..", page_->launch);
  // Version 1 has no evidence, and took every death inside a delegate for a crash.
  for (const Stage each : {Stage::kSetUp, Stage::kRun, Stage::kTeardown}) {
    if (page_->depth[static_cast<int>(each) - 1] > 0) stage = each;
  }
  if (stage) page_->live.crash_stage.Set(kStages[static_cast<int>(*stage)]);
}

// Each step may be repeated, in case this process is killed too.
absl::Status LaunchFile::Finish(EventLog* log) {
  absl::Status status;
  if (!page_->live.crash_stage.empty()) {
    status = Offend(kLeftForCrash, static_cast<int>(page_->terms.max_crashes));
  }
  if (page_->runs >= page_->terms.min_runs && page_->slow_runs > page_->runs / 2) {
    status.Update(Offend(kLeftForLatency, 1));
  }
  std::optional<EventLog> own_log;
  if (log == nullptr) {
    GEARBOX_ASSIGN_OR_RETURN(own_log, EventLog::Lock(folder_, kLockTimeout));
    log = &*own_log;
  }
  GEARBOX_RETURN_IF_ERROR(Flush(*log));
  Publish(page_->in_use, 0);
  return status;
}

absl::Status LaunchFile::Flush(EventLog& log) {
  // An exposure is staged from the start, and nobody has tried to log it unless it is marked.
  if (page_->step % 2 == 1) GEARBOX_RETURN_IF_ERROR(LogStaged(log, page_->tried != 0));
  const uint32_t part = page_->step / 2;
  Progress& next = page_->staged[part % 2];
  const Progress& last = page_->staged[1 - part % 2];
  next = page_->live;
  constexpr size_t kNewsSize = sizeof next - offsetof(Progress, set_up_us);
  bool has_news = std::memcmp(&next.set_up_us, &last.set_up_us, kNewsSize) != 0;
  if (MetricsPage* metrics = page_->metrics()) {
    has_news |=
        StageMetrics(metrics->live, metrics->staged[1 - part % 2], metrics->staged[part % 2]);
  }
  if (!has_news) return absl::OkStatus();
  next.time_ms = std::max(Now(), last.time_ms);
  next.Seal();
  Publish(page_->step, 2 * part + 1);
  return LogStaged(log, false);
}

absl::Status LaunchFile::LogStaged(EventLog& log, bool may_be_logged) {
  const uint32_t part = page_->step / 2;
  bool logged = false;
  if (may_be_logged) {
    GEARBOX_ASSIGN_OR_RETURN(const EventLog::Contents contents, log.Read());
    const std::string mark = EventMark(*page_, part) + ",";
    for (const std::string& event : contents.events) logged |= absl::StrContains(event, mark);
  }
  Publish(page_->tried, 1);
  if (!logged) GEARBOX_RETURN_IF_ERROR(log.Append(EventFields(*page_, part)));
  Publish(page_->step, 2 * part + 2);
  return absl::OkStatus();
}

absl::Status LaunchFile::Collect(const std::string& folder, const std::string& path,
                                 EventLog* log) {
  const absl::StatusOr<FileLock> lock = FileLock::Take(path, milliseconds(0));
  const bool live = absl::IsDeadlineExceeded(lock.status());
  if (!live && !lock.ok()) return lock.status();
  if (live ? log == nullptr : !IsInUse(lock->file())) return absl::OkStatus();

  const absl::StatusOr<std::unique_ptr<LaunchFile>> launch =
      live ? Map(folder, File::Open(path, File::Mode::kReadWrite)) : Map(folder, lock->file());
  const LaunchPage* page = launch.ok() ? (*launch)->page_ : nullptr;
  if (live) {
    const bool ready = page != nullptr && Load(page->in_use) != 0 &&
                       page->version <= LaunchPage::kVersion &&
                       IsSound(*page, (*launch)->mapping_.size(), /*check_counts=*/false);
    return ready ? (*launch)->Flush(*log) : absl::OkStatus();
  }
  if (page == nullptr && !absl::IsDataLoss(launch.status())) return launch.status();
  if (page != nullptr && IsSound(*page, (*launch)->mapping_.size(), /*check_counts=*/true)) {
    // A newer release's launch is left for that release.
    if (page->version > LaunchPage::kVersion) return absl::OkStatus();
    (*launch)->LookForCrash();
    return (*launch)->Finish(log);
  }
  RemoveFile(path);
  return absl::DataLossError(absl::StrCat(path, ": the file is damaged, and its launch is lost"));
}

absl::Status LaunchFile::CollectDead(const std::string& folder) {
  return ForEachLaunch(folder, [&](const auto& path) { return Collect(folder, path, nullptr); });
}

absl::Status LaunchFile::CollectAll(const std::string& folder, EventLog& log) {
  return ForEachLaunch(folder, [&](const auto& path) { return Collect(folder, path, &log); });
}

}  // namespace gearbox::experiments
