// Kills a process before each system call in turn, while it takes updates. Files change only in
// system calls, so this meets every state that a kill can leave.

#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "tests/acceleration/updates/fixture.h"

namespace gearbox::testing {
namespace {

constexpr int kCannotTrace = 2;

// The candidates that may be in use after a kill.
struct Allowed {
  const char* old_one;
  const char* new_one;
};

class Kills : public App {
 protected:
  ~Kills() override { munmap(allowed_, sizeof(Allowed)); }

  // Revision 2 is stored and tried, 3 is stored and rolled back, and 4 replaces 2 while it runs.
  bool TakeUpdates() const {
    *allowed_ = {"r1", "r2"};
    if (!Store(updates_[0]).ok()) return false;
    *allowed_ = {"r2", "r2"};
    if (InUse() != "r2" || !Store(updates_[1]).ok()) return false;
    *allowed_ = {"r2", "r4"};
    if (!Replace(updates_[2]).ok()) return false;
    *allowed_ = {"r4", "r4"};
    return true;
  }

  // Gives the wait status of a process that was allowed so many calls.
  int TakeUpdatesUntil(int calls) const {
    *allowed_ = {"r1", "r1"};
    const pid_t id = fork();
    if (id == 0) {
      if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(kCannotTrace);
      raise(SIGSTOP);
      _exit(TakeUpdates() ? 0 : 1);
    }
    int status = 0;
    waitpid(id, &status, 0);
    // It stops on the way into each call, and on the way out.
    for (int stop = 0; stop < 2 * calls && WIFSTOPPED(status); ++stop) {
      ptrace(PTRACE_SYSCALL, id, nullptr, nullptr);
      waitpid(id, &status, 0);
    }
    if (!WIFSTOPPED(status)) return status;
    kill(id, SIGKILL);
    waitpid(id, &status, 0);
    return status;
  }

  const Settings updates_[3] = {
      Revision(2), RevisionWith(3, {"{name: 'a', plugin: 'AbsentPlugin'}"}), Revision(4)};
  // The child keeps this up to date. Its number of calls does not say how far it has come, since
  // those of the allocator and of other threads vary.
  Allowed* const allowed_ = static_cast<Allowed*>(
      mmap(nullptr, sizeof(Allowed), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
};

TEST_F(Kills, LeaveTheOldPolicyOrTheNew) {
  std::set<std::string> seen;
  int calls = 0;
  for (bool has_finished = false; !has_finished && !HasFailure(); ++calls) {
    options_.state_dir = NewFolder();
    ASSERT_EQ(Replace(Revision(1)), absl::OkStatus());
    const int status = TakeUpdatesUntil(calls);
    has_finished = WIFEXITED(status);
    if (has_finished && WEXITSTATUS(status) == kCannotTrace) GTEST_SKIP() << "there is no ptrace";
    ASSERT_EQ(has_finished ? WEXITSTATUS(status) : 0, 0);

    const auto runner = Open();
    const DecisionRecord record = runner->record();
    EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
    EXPECT_THAT(record.warnings, ::testing::Each(HasSubstr("revision 3 was rolled back")));
    EXPECT_THAT(ExportUpdateEvents(options_.state_dir).value().warnings, IsEmpty());
    if (record.revision > 1) EXPECT_THAT(Store(Revision(1)), IsRefused("stale"));
    EXPECT_THAT(record.candidate, ::testing::AnyOf(allowed_->old_one, allowed_->new_one));
    seen.insert(record.candidate);
  }
  EXPECT_THAT(seen, ElementsAre("r1", "r2", "r4"));
  std::printf("%d kills\n", calls - 1);
}

}  // namespace
}  // namespace gearbox::testing
