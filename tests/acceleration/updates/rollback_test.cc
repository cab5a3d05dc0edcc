// What ends an update's trial, and what does not.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <utility>

#include "tests/acceleration/updates/fixture.h"

namespace gearbox::testing {
namespace {

// Beyond any value that validation tries.
constexpr int kTrigger = 4000;
constexpr char kMissing[] = "{name: 'missing', plugin: 'AbsentPlugin'}";

class Rollback : public App {
 protected:
  Rollback() {
    EXPECT_EQ(Store(RevisionWith(1, {Faulty("good", "")})), absl::OkStatus());
    EXPECT_EQ(InUse(), "good");
  }

  // A launch in a process of its own. Gives the signal that ended it, or 0.
  int Launch(const std::function<void(Runner&)>& app) {
    std::fflush(nullptr);
    const pid_t id = fork();
    if (id == 0) {
      const rlimit no_core = {0, 0};
      setrlimit(RLIMIT_CORE, &no_core);
      app(*Open());
      _exit(0);
    }
    int status = 0;
    waitpid(id, &status, 0);
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  }

  void ExpectRolledBack(const Settings& update, const std::string& reason) {
    EXPECT_EQ(InUse(), "good");
    EXPECT_THAT(rollbacks_, ElementsAre(HasSubstr("revision 2 was rolled back: " + reason)));
    EXPECT_THAT(Store(update), IsRefused("was rolled back: " + reason));
    EXPECT_THAT(Replace(update), IsRefused("it needs a higher revision"));
    EXPECT_EQ(InUse(), "good");
    EXPECT_EQ(Logged().back(), "rolled_back 2");
  }
};

TEST_F(Rollback, AFailedValidation) {
  const Settings update = RevisionWith(2, {Faulty("liar", "fault:lie"), kXnnpack});
  ASSERT_EQ(Store(update), absl::OkStatus());
  const auto runner = Open();
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
  EXPECT_EQ(runner->record().revision, 1);
  EXPECT_THAT(runner->record().warnings, ElementsAre(HasSubstr("was rolled back")));
  ExpectRolledBack(update, "it failed validation: liar (wrong)");
  EXPECT_THAT(Logged(), ElementsAre("stored 1", "tried 1", "stored 2", "tried 2", "rolled_back 2"));

  // The device now knows to leave that candidate out, so it can follow later revisions.
  ASSERT_EQ(Store(RevisionWith(3, {Faulty("liar", "fault:lie"), kXnnpack})), absl::OkStatus());
  EXPECT_EQ(InUse(), "xnnpack");
  ASSERT_EQ(Store(RevisionWith(4, {Faulty("liar", "fault:lie;from_run:1")})), absl::OkStatus());
  EXPECT_EQ(Open()->record().revision, 3);
}

TEST_F(Rollback, ACrashInValidationOfAReplacement) {
  const Settings update = RevisionWith(2, {Faulty("crasher", "fault:crash"), kXnnpack});
  const auto runner = Open();
  EXPECT_THAT(runner->ReplaceSettings(update), IsRefused("crasher (crashed)"));
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
  EXPECT_EQ(runner->record().candidate, "good");
  ExpectRolledBack(update, "it failed validation");
}

TEST_F(Rollback, OnlyTheCpuIsLeft) {
  const Settings update = RevisionWith(2, {kMissing});
  ASSERT_EQ(Store(update), absl::OkStatus());
  ExpectRolledBack(update, "it leaves only the CPU: missing (unavailable)");
}

TEST_F(Rollback, OnlyTheCpuIsLeftByWhatTheDeviceRemembers) {
  ASSERT_EQ(Store(RevisionWith(2, {Faulty("liar", "fault:lie")})), absl::OkStatus());
  ASSERT_EQ(InUse(), "good");
  ASSERT_EQ(Store(RevisionWith(3, {Faulty("liar", "fault:lie")})), absl::OkStatus());
  EXPECT_EQ(InUse(), "good");
  EXPECT_THAT(rollbacks_.back(), HasSubstr("revision 3 was rolled back: it leaves only the CPU"));
}

TEST_F(Rollback, OnlyTheCpuIsLeftOnceTheWorkingFallbackIsDropped) {
  for (const std::string& failing : {std::string(kMissing), Faulty("liar", "fault:lie"),
                                     Faulty("a", "fault:fail;stage:apply")}) {
    shipped_ = PolicyOf({failing, kXnnpack});
    ASSERT_EQ(Store(RevisionWith(2, {failing})), absl::OkStatus());
    EXPECT_EQ(InUse(), "xnnpack");
    ASSERT_EQ(Store(RevisionWith(3, {failing, "{name: 'cpu'}", kXnnpack})), absl::OkStatus());
    EXPECT_EQ(InUse(), "xnnpack");
    EXPECT_THAT(std::exchange(rollbacks_, {}),
                ElementsAre(HasSubstr("revision 2 was rolled back: it leaves only the CPU"),
                            HasSubstr("revision 3 was rolled back: it leaves only the CPU")));
    // To ask for the CPU is no fault.
    ASSERT_EQ(Store(Revision(4)), absl::OkStatus());
    EXPECT_EQ(InUse(), "r4");
  }
}

TEST_F(Rollback, NothingIsLeft) {
  const Settings update = RevisionWith(2, {Faulty("a", "fault:fail;stage:apply")}, "strict: true");
  ASSERT_EQ(Store(update), absl::OkStatus());
  ExpectRolledBack(update, "");
}

TEST_F(Rollback, OneCrashInARun) {
  const Settings update = RevisionWith(2, {Faulty("crasher", "fault:crash;input_above:1000")});
  ASSERT_EQ(Store(update), absl::OkStatus());
  ASSERT_EQ(Launch([](Runner& runner) { RunWith(runner, 1); }), 0);
  ASSERT_EQ(Launch([](Runner& runner) { RunWith(runner, kTrigger); }), SIGSEGV);
  ExpectRolledBack(update, "it crashed: crasher: a process died inside its delegate, in a run");
}

TEST_F(Rollback, ACrashWhileChangingOver) {
  const Settings update = RevisionWith(2, {Faulty("a", "fault:crash;stage:apply")}, kUnvalidated);
  ASSERT_EQ(Launch([&](Runner& runner) { runner.ReplaceSettings(update).IgnoreError(); }), SIGSEGV);
  EXPECT_THAT(Replace(update), IsRefused("it crashed"));
  ExpectRolledBack(update, "it crashed");
}

TEST_F(Rollback, AnUpdateThatCrashedIsNeverTheLastGoodOne) {
  ASSERT_TRUE(Store(RevisionWith(2, {Faulty("crasher", "fault:crash;input_above:1000")})).ok());
  ASSERT_EQ(Launch([](Runner& runner) { RunWith(runner, kTrigger); }), SIGSEGV);
  ASSERT_EQ(Store(RevisionWith(3, {kMissing})), absl::OkStatus());
  EXPECT_EQ(InUse(), "good");
}

TEST_F(Rollback, NorIsOneThatWasNeverTried) {
  ASSERT_EQ(Store(Revision(2)), absl::OkStatus());
  ASSERT_EQ(Store(RevisionWith(3, {kMissing})), absl::OkStatus());
  EXPECT_EQ(InUse(), "good");
}

TEST_F(Rollback, FaultsInRunsChangeTheOpenRunnerBack) {
  for (const char* fault : {"fault:nan;input_above:1000", "fault:fail;input_above:1000"}) {
    const int revision = 2 + static_cast<int>(rollbacks_.size());
    ASSERT_EQ(Store(RevisionWith(revision, {Faulty("late", fault)})), absl::OkStatus());
    const auto runner = Open();
    EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
    EXPECT_EQ(runner->record().candidate, "late");
    EXPECT_EQ(RunWith(*runner, kTrigger), RunWith(*Runner::Open(model_).value(), kTrigger));
    EXPECT_EQ(Logged().back(), absl::StrCat("rolled_back ", revision));
    EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
    EXPECT_EQ(runner->record().candidate, "good");
  }
}

TEST_F(Rollback, AnInstantStartIsJudgedOnceItHasSettled) {
  const Settings update = RevisionWith(2, {Faulty("liar", "fault:lie")}, "startup: INSTANT");
  ASSERT_EQ(Store(update), absl::OkStatus());
  const auto runner = Open();
  EXPECT_EQ(runner->record().revision, 2);
  runner->Settle();
  EXPECT_EQ(runner->record().candidate, "good");
  ExpectRolledBack(update, "it failed validation");

  ASSERT_TRUE(
      Store(RevisionWith(3, {kMissing, Faulty("a", "from_run:1")}, "startup: INSTANT")).ok());
  const auto next = Open();
  EXPECT_THAT(RunWith(*next, 2), ElementsAre(4, 7));
  next->Settle();
  EXPECT_EQ(next->record().candidate, "a");
}

TEST_F(Rollback, NotForAKill) {
  ASSERT_EQ(Store(RevisionWith(2, {Faulty("new", "from_run:1")})), absl::OkStatus());
  ASSERT_EQ(Launch([](Runner& /*runner*/) { raise(SIGKILL); }), SIGKILL);
  EXPECT_EQ(InUse(), "new");
}

TEST_F(Rollback, NotForARuleThatDeniesTheRest) {
  ASSERT_TRUE(Store(RevisionWith(2, {kMissing, Faulty("good", "")})).ok());
  ASSERT_EQ(Open()->record().revision, 2);
  ASSERT_TRUE(Store(RevisionWith(3, {kMissing, Faulty("good", ""), Faulty("new", "from_run:1")},
                                 "rules: [{deny: ['good', 'new']}]"))
                  .ok());
  EXPECT_EQ(InUse(), "cpu");
  EXPECT_THAT(rollbacks_, IsEmpty());
}

TEST_F(Rollback, NotForAFaultThatTheLastGoodSettingsShare) {
  shipped_ = PolicyOf({Faulty("liar", "fault:lie"), kXnnpack});
  ASSERT_EQ(Store(RevisionWith(2, {Faulty("renamed", "fault:lie"), kXnnpack})), absl::OkStatus());
  EXPECT_EQ(Open()->record().revision, 2);

  shipped_ = PolicyOf({Faulty("liar", "fault:lie")});
  ASSERT_EQ(Store(RevisionWith(2, {Faulty("renamed", "fault:lie"), Plain("r2")})),
            absl::OkStatus());
  EXPECT_EQ(InUse(), "r2");
}

TEST_F(Rollback, NotForACrashThatTheLastGoodSettingsShare) {
  constexpr char kFault[] = "fault:crash;input_above:1000";
  shipped_ = PolicyOf({Faulty("crasher", kFault)});
  ASSERT_TRUE(Store(RevisionWith(2, {Faulty("renamed", kFault), Faulty("new", "")})).ok());
  ASSERT_EQ(Launch([](Runner& runner) { RunWith(runner, kTrigger); }), SIGSEGV);
  EXPECT_EQ(Open()->record().revision, 2);
  EXPECT_THAT(rollbacks_, IsEmpty());
}

TEST_F(Rollback, NotForARuleThatComesToDenyWhileTheRunnerIsOpen) {
  ASSERT_TRUE(
      Store(RevisionWith(2, {Faulty("new", "from_run:1")},
                         "rules: [{when: [{variable: 'app.a', equals: 'b'}], deny: ['new']}]"))
          .ok());
  const auto runner = Open();
  ASSERT_EQ(runner->UpdateAttributes({{"app.a", "b"}}), absl::OkStatus());
  for (int run = 0; run < 2; ++run) EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
  EXPECT_EQ(runner->record().candidate, "cpu");
  EXPECT_THAT(rollbacks_, IsEmpty());
}

TEST_F(Rollback, NotForTheAppsOwnMistake) {
  ASSERT_EQ(Store(RevisionWith(2, {Faulty("new", "from_run:1")})), absl::OkStatus());
  RunnerOptions mistaken = options_;
  mistaken.input_shapes[0] = {1, 3};
  EXPECT_FALSE(Runner::Open(model_, shipped_, mistaken).ok());
  EXPECT_EQ(InUse(), "new");
}

TEST_F(Rollback, NotInAnArmThatHasAGuardrail) {
  ASSERT_TRUE(
      Store(RevisionWith(2, {Faulty("good", ""), Faulty("liar", "fault:lie")},
                         "experiments: [{key: 'e', forced_arm: 'b', arms: ["
                         "{name: 'a', candidates: ['good']}, {name: 'b', candidates: ['liar']}]}]"))
          .ok());
  EXPECT_EQ(Open()->record().revision, 2);
  EXPECT_EQ(Open()->record().revision, 2);
}

TEST_F(Rollback, NotOnceThreeProcessesHaveTriedIt) {
  ASSERT_TRUE(Store(RevisionWith(2, {Faulty("crasher", "fault:crash;input_above:1000")})).ok());
  for (int launch = 0; launch < 3; ++launch) {
    ASSERT_EQ(Launch([](Runner& runner) { RunWith(runner, 1); }), 0);
  }
  ASSERT_EQ(Launch([](Runner& runner) { RunWith(runner, kTrigger); }), SIGSEGV);
  EXPECT_EQ(Open()->record().revision, 2);
  EXPECT_EQ(Logged().back(), "kept 2");
}

TEST_F(Rollback, OnlyForTheModelThatFailed) {
  ASSERT_TRUE(Store(RevisionWith(2, {Faulty("crasher", "fault:crash;input_above:1000")})).ok());
  ASSERT_EQ(Launch([](Runner& runner) { RunWith(runner, kTrigger); }), SIGSEGV);
  EXPECT_EQ(InUse(), "good");
  options_.model_name = "another";
  EXPECT_EQ(InUse(), "crasher");
}

}  // namespace
}  // namespace gearbox::testing
