#include "acceleration/experiments/events.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "acceleration/experiments/identity.h"
#include "acceleration/experiments/launch_file.h"
#include "base/file.h"
#include "base/folder.h"

namespace gearbox::experiments {
namespace {

using std::chrono::microseconds;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Lines = std::vector<std::string>;

uint64_t Number(const std::string& line, const std::string& field) {
  const size_t at = line.find("\"" + field + "\":");
  return at == std::string::npos ? 0 : std::strtoull(&line[at + field.size() + 3], nullptr, 10);
}

Lines Split(const std::string& text) { return absl::StrSplit(text, '\n', absl::SkipEmpty()); }

std::vector<uint64_t> Numbers(const Lines& lines, const std::string& field) {
  std::vector<uint64_t> numbers;
  for (const std::string& line : lines) numbers.push_back(Number(line, field));
  return numbers;
}

Lines With(Lines lines, const std::string& text) {
  const auto lacks = [&](const std::string& line) { return line.find(text) == std::string::npos; };
  lines.erase(std::remove_if(lines.begin(), lines.end(), lacks), lines.end());
  return lines;
}

class EventsTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(state_.data()), nullptr); }

  std::unique_ptr<LaunchFile> Begin(uint64_t id, size_t padding = 0) const {
    Exposure exposure;
    AddField(exposure.fields, "id", id);
    AddField(exposure.fields, "padding", std::string(padding, 'x'));
    return LaunchFile::Begin(FolderIn(state_), exposure).value();
  }
  void Launch(uint64_t id, size_t padding = 0) const {
    const auto launch = Begin(id, padding);
    launch->CountRun(microseconds(1));
    ASSERT_TRUE(launch->End().ok());
  }
  Lines Export() const { return Split(ExportEvents(state_).value().lines); }
  std::string Path(const char* name) const { return FolderIn(state_) + "/" + name; }

  std::string state_ = testing::TempDir() + "events-XXXXXX";
};

TEST_F(EventsTest, ALiveLaunchIsNoCrashAndEachRunIsExportedOnce) {
  const auto launch = Begin(1);
  for (int run = 0; run < 3; ++run) launch->CountRun(microseconds(1));
  const Lines first = Export();
  EXPECT_THAT(first, ElementsAre(HasSubstr("\"exposure\""), HasSubstr("\"159:3\"")));
  EXPECT_TRUE(LaunchFile::CollectDead(FolderIn(state_)).ok());
  EXPECT_EQ(Export(), first);

  launch->CountRun(std::chrono::hours(9));
  launch->CountRun(microseconds(0));
  EXPECT_TRUE(launch->End().ok());
  EXPECT_THAT(Numbers(Export(), "runs"), ElementsAre(0, 3, 2));
  EXPECT_THAT(Export().back(), testing::AllOf(HasSubstr("\"outcome\""), HasSubstr("0:1,639:1")));
}

TEST_F(EventsTest, ALaunchThatCannotReachTheLogIsLoggedLater) {
  {
    const auto held = EventLog::Lock(FolderIn(state_), std::chrono::seconds(1));
    const auto launch = Begin(1);
    launch->CountRun(microseconds(1));
    EXPECT_FALSE(launch->End().ok());
  }
  Launch(2);
  EXPECT_THAT(Numbers(Export(), "id"), testing::UnorderedElementsAre(1, 1, 2, 2));
}

TEST_F(EventsTest, AFullLogSaysHowManyEventsItDropped) {
  for (int id = 1; id <= 150; ++id) Launch(id, 8000);
  const ExportedEvents events = ExportEvents(state_).value();
  const Lines lines = Split(events.lines), gaps = With(lines, "\"gap\"");
  EXPECT_LE(events.lines.size(), EventLog::kMaxBytes);
  EXPECT_GT(events.lines.size(), EventLog::kMaxBytes / 2);
  EXPECT_EQ(Number(lines.back(), "id"), 150);
  const uint64_t lost = Number(lines.back(), "sequence") - lines.size();
  EXPECT_THAT(Numbers(gaps, "part"), ElementsAre(lost));
  EXPECT_THAT(events.warnings, ElementsAre(HasSubstr(absl::StrCat("lost ", lost, " events"))));
}

class FullLogTest : public EventsTest {
 protected:
  // A launch of two large events.
  void Log(const std::string& unit, const char* ending, const char* guardrail = "") {
    EventLog log = EventLog::Lock(FolderIn(state_), std::chrono::seconds(1)).value();
    ++launches_;
    for (const char* event : {"exposure", ending}) {
      std::string fields;
      AddField(fields, "launch_id", absl::StrCat(launches_));
      AddField(fields, "event", event);
      AddField(fields, "time_ms", launches_);
      AddField(fields, "unit", unit);
      AddField(fields, "padding", std::string(2000, '"'));
      AddField(fields, "candidate", "gpu");
      AddField(fields, "guardrail", event == ending ? guardrail : "");
      ASSERT_TRUE(log.Append(fields).ok());
    }
    ASSERT_LE(ReadFile(Path("events"), 1 << 21).value().size(), EventLog::kMaxBytes + 64);
  }

  uint64_t launches_ = 0;
};

TEST_F(FullLogTest, CrashesAndDeparturesStayWithTheirExposures) {
  for (int launch = 1; launch <= 500; ++launch) {
    Log("a", launch % 20 == 0 && launch <= 60 ? "crash" : "outcome", launch < 70 ? "" : "latency");
  }
  std::vector<uint64_t> oldest = Numbers(Export(), "time_ms");
  oldest.resize(9);
  EXPECT_THAT(oldest, ElementsAre(1, 20, 20, 40, 40, 60, 60, 70, 70));
}

TEST_F(FullLogTest, ACrashLoopDoesNotPushOutAnotherUnitsOnlyCrash) {
  Log("once", "crash");
  for (int launch = 0; launch < 300; ++launch) Log("always", "crash");
  EXPECT_THAT(With(Export(), "\"once\""), ElementsAre(HasSubstr("exposure"), HasSubstr("crash")));
}

TEST_F(FullLogTest, ALossThatMattersIsNotCalledRoutine) {
  for (int unit = 0; unit < 300; ++unit) Log(absl::StrCat(unit), "crash");
  EXPECT_THAT(Numbers(With(Export(), "\"gap\""), "part"), ElementsAre(testing::Lt(10)));
}

TEST_F(EventsTest, ADamagedLastLineLeavesAGap) {
  Launch(1);
  std::string log = ReadFile(Path("events"), 1 << 20).value();
  log[log.size() - 30] ^= 0x40;
  ASSERT_TRUE(WriteFileAtomically(Path("events"), log).ok());
  const Lines lines = Export();
  EXPECT_THAT(Numbers(lines, "sequence"), ElementsAre(1, 3));
  EXPECT_EQ(Export(), lines);
}

TEST_F(EventsTest, DamageLosesOnlyWhatItTouchesAndNoIdIsGivenTwice) {
  for (int id = 1; id <= 3; ++id) Launch(id);
  const Lines whole = Export();
  const std::string log = ReadFile(Path("events"), 1 << 20).value();
  for (size_t at = 0; at < log.size(); at += at < 50 ? 3 : 97) {
    for (const bool cut : {false, true}) {
      std::string damaged = log;
      damaged[at] ^= 0x40;
      ASSERT_TRUE(WriteFileAtomically(Path("events"), cut ? log.substr(0, at) : damaged).ok());
      Launch(4);
      Lines after = Export();
      ASSERT_GE(after.size(), cut ? 2 : whole.size()) << at;
      std::set<std::string> ids;
      for (const Lines& lines : {whole, Lines(after.end() - 2, after.end())}) {
        for (const std::string& line : lines) ids.insert(line.substr(0, line.find("launch_id")));
      }
      EXPECT_EQ(ids.size(), whole.size() + 2) << at;
      EXPECT_EQ(Number(after.back(), "id"), 4);
      after.resize(after.size() - 2);
      EXPECT_THAT(after, testing::IsSubsetOf(whole)) << at;
    }
  }
}

TEST_F(EventsTest, ADamagedLaunchIsDroppedRatherThanMisread) {
  Begin(1)->CountRun(microseconds(1));
  const std::string file = ReadFile(Path("launch-0"), 1 << 20).value();
  // In the counts that are staged, in those that are live, in the fields, and in staged metrics.
  for (const size_t at : {1000, 4000, 7000, 8580, 9000, 10500}) {
    std::string damaged = file;
    damaged[at] ^= 0x40;
    ASSERT_TRUE(WriteFileAtomically(Path("launch-0"), damaged).ok());
    const ExportedEvents events = ExportEvents(state_).value();
    EXPECT_EQ(events.lines, "") << at;
    EXPECT_THAT(events.warnings, ElementsAre(HasSubstr("damaged"))) << at;
  }
}

// What the processes were told is safe, in memory that outlives them.
struct Ledger {
  static constexpr int kMostLaunches = 1 << 18;
  std::atomic<int> last_id;
  struct {
    std::atomic<bool> begun;
    std::atomic<uint64_t> runs;
  } launches[kMostLaunches];
};

class KillTest : public EventsTest {
 protected:
  // Launches, and now and then exports to a "server" and acknowledges, until it is killed.
  pid_t StartWorker() const {
    const pid_t child = fork();
    if (child != 0) return child;
    alarm(60);
    for (int id = ++ledger_->last_id; id < Ledger::kMostLaunches; id = ++ledger_->last_id) {
      LaunchFile::CollectDead(FolderIn(state_)).IgnoreError();
      const auto launch = Begin(id);
      ledger_->launches[id].begun = true;
      for (int run = 0; run < id % 50; ++run) {
        launch->CountRun(microseconds(run));
        launch->AddToMetric(0, "m:lower:mean", 3);
        ++ledger_->launches[id].runs;
        if (run == 20) launch->Select("other", "", {});
      }
      launch->End().IgnoreError();
      if (id % 16 == 0) Upload();
    }
    _exit(0);
  }

  void Upload() const {
    const absl::StatusOr<ExportedEvents> events = ExportEvents(state_);
    if (!events.ok()) return;
    const std::string text = "\n" + events->lines;
    const int server = open((state_ + "/server").c_str(), O_WRONLY | O_APPEND | O_CREAT, 0600);
    if (write(server, text.data(), text.size()) == static_cast<ssize_t>(text.size())) {
      AcknowledgeEvents(state_, events->lines).IgnoreError();
    }
    close(server);
  }

  Ledger* ledger_ = static_cast<Ledger*>(
      mmap(nullptr, sizeof(Ledger), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
};

// GEARBOX_KILLS makes it longer.
TEST_F(KillTest, FourProcessesLoseNothingAndCountNothingTwice) {
  const char* asked = std::getenv("GEARBOX_KILLS");
  const int kills = asked != nullptr ? std::atoi(asked) : 200;
  unsigned seed = 8;
  pid_t workers[4];
  for (pid_t& worker : workers) worker = StartWorker();
  for (int count = 0; count < kills + 4; ++count) {
    for (const int before = ledger_->last_id; count < kills && ledger_->last_id == before;) {
      usleep(100);
    }
    usleep(rand_r(&seed) % 2000);
    pid_t& victim = workers[count < kills ? rand_r(&seed) % 4 : count - kills];
    int status = 0;
    kill(victim, SIGKILL);
    waitpid(victim, &status, 0);
    EXPECT_EQ(WTERMSIG(status), SIGKILL);
    if (count < kills) victim = StartWorker();
  }
  Upload();
  EXPECT_THAT(Export(), testing::IsEmpty());

  std::map<uint64_t, std::string> events;
  for (const std::string& line : Split(ReadFile(state_ + "/server", 1 << 30).value())) {
    if (line.back() != '}') continue;  // An upload that was cut off, and so not acknowledged.
    ASSERT_EQ(events.emplace(Number(line, "sequence"), line).first->second, line);
  }
  ASSERT_EQ(events.size(), events.rbegin()->first);
  std::map<uint64_t, uint64_t> exposures, runs, values;
  for (const auto& [sequence, line] : events) {
    exposures[Number(line, "id")] += Number(line, "part") == 0;
    runs[Number(line, "id")] += Number(line, "runs");
    uint64_t count = 0;
    double sum = 0;
    if (const size_t at = line.find("m:lower:mean:"); at != std::string::npos) {
      const Lines parts = absl::StrSplit(line.substr(at), absl::ByAnyChar(":\""));
      ASSERT_TRUE(absl::SimpleAtoi(parts[3], &count) && absl::SimpleAtod(parts[4], &sum)) << line;
    }
    ASSERT_EQ(sum, 3.0 * static_cast<double>(count)) << line;
    values[Number(line, "id")] += count;
  }
  for (int id = 1; id <= ledger_->last_id; ++id) {
    // A kill may fall between an act and the ledger's hearing of it.
    ASSERT_THAT(exposures[id], testing::AnyOf(1, ledger_->launches[id].begun ? 1 : 0)) << id;
    ASSERT_LE(runs[id] - ledger_->launches[id].runs, 1) << id;
    ASSERT_LE(values[id] - ledger_->launches[id].runs, 1) << id;
  }
}

}  // namespace
}  // namespace gearbox::experiments
