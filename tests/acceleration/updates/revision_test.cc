// Revisions, names, expiry and rollouts.

#include <ctime>
#include <random>
#include <set>
#include <thread>

#include "base/file.h"
#include "base/folder.h"
#include "configuration/expiry.h"
#include "configuration/policy_check.h"
#include "schema/policy_generated.h"
#include "tests/acceleration/updates/fixture.h"

namespace gearbox::testing {
namespace {

using Revisions = App;

TEST_F(Revisions, AStaleOneNeverReplacesAHigher) {
  ASSERT_EQ(Replace(Revision(1)), absl::OkStatus());
  ASSERT_EQ(Replace(Revision(2)), absl::OkStatus());
  EXPECT_THAT(Replace(Revision(1)), IsRefused("revision 1 is stale: this device's policy has"));
  EXPECT_THAT(Store(Revision(1)), IsRefused("revision 1 is stale"));
  EXPECT_THAT(Replace(PolicyOf({kXnnpack})), IsRefused("without a revision is stale"));
  EXPECT_THAT(Replace(SettingsFrom("{delegate: XNNPACK}")), IsRefused("without a revision"));
  const DecisionRecord record = Open()->record();
  EXPECT_EQ(std::tuple(record.candidate, record.revision, record.is_update),
            std::tuple("r2", 2, true));
  EXPECT_THAT(Logged(), ElementsAre("tried 1", "tried 2", "refused 1", "refused 1", "refused 0",
                                    "refused 0"));

  EXPECT_EQ(Replace(RevisionWith(3, {Plain("r1")})), absl::OkStatus());
  EXPECT_EQ(InUse(), "r1");
}

TEST_F(Revisions, TheOrderHoldsWithoutAUsableStateFolder) {
  const std::string file = NewFolder() + "/file";
  ASSERT_EQ(WriteFileAtomically(file, ""), absl::OkStatus());
  for (const std::string& folder : {std::string("off"), file + "/state"}) {
    options_.state_dir = folder;
    const auto runner = Open();
    ASSERT_EQ(runner->ReplaceSettings(Revision(2)), absl::OkStatus());
    EXPECT_THAT(runner->ReplaceSettings(Revision(1)), IsRefused("stale"));
    EXPECT_EQ(runner->record().candidate, "r2");
    EXPECT_EQ(runner->record().warnings.empty(), folder == "off");
    EXPECT_FALSE(Store(Revision(3)).ok());
  }
}

TEST_F(Revisions, OneRevisionHasOneContentInAnySpelling) {
  ASSERT_EQ(StoreUpdate(shipped_, Revision(2), options_).value(), UpdateResult::kStored);
  EXPECT_THAT(Store(RevisionWith(2, {Plain("other")})), IsRefused("raise the revision"));
  EXPECT_THAT(Replace(RevisionWith(2, {Plain("other")})), IsRefused("raise the revision"));
  const Settings reordered = SettingsFrom(
      "{revision: 2, candidates: [{tflite_settings: {disable_default_delegates: true},"
      "name: 'r2'}], policy_version: 1}");
  ASSERT_NE(reordered.flatbuffer(), Revision(2).flatbuffer());
  EXPECT_EQ(StoreUpdate(shipped_, reordered, options_).value(), UpdateResult::kAlreadyHeld);
}

TEST_F(Revisions, OfferingTheOneInUseSetsNothingUpAgain) {
  int selections = 0;
  options_.on_event = [&](const Event& event) {
    selections += event.kind == Event::Kind::kSelected;
  };
  const auto runner = Open();
  for (int poll = 0; poll < 3; ++poll) EXPECT_TRUE(runner->ReplaceSettings(Revision(1)).ok());
  EXPECT_EQ(selections, 2);
  ASSERT_EQ(Store(Revision(2)), absl::OkStatus());
  EXPECT_EQ(runner->ReplaceSettings(Revision(2)), absl::OkStatus());
  EXPECT_EQ(runner->record().candidate, "r2");
}

TEST_F(Revisions, TheShippedOneCountsToo) {
  shipped_ = Revision(5);
  EXPECT_THAT(Store(Revision(4)), IsRefused("the shipped policy has revision 5"));
  EXPECT_THAT(Replace(RevisionWith(5, {Plain("other")})),
              IsRefused("differs from the shipped policy"));
  EXPECT_EQ(StoreUpdate(shipped_, Revision(5), options_).value(), UpdateResult::kAlreadyHeld);
  EXPECT_EQ(Replace(Revision(5)), absl::OkStatus());
  EXPECT_FALSE(Open()->record().is_update);
}

TEST_F(Revisions, ANamedPolicyKeepsItsOrderThroughVersionsOfTheApp) {
  shipped_ = Revision(1, "name: 'camera'");
  EXPECT_THAT(Store(Revision(9, "name: 'keyboard'")), IsRefused("is for \"keyboard\""));
  EXPECT_THAT(Store(Revision(9)), IsRefused("the shipped policy is \"camera\""));
  ASSERT_EQ(Store(Revision(8, "name: 'camera'")), absl::OkStatus());
  shipped_ = Revision(5, "name: 'camera'");
  EXPECT_EQ(InUse(), "r8");
  EXPECT_THAT(Store(Revision(6, "name: 'camera'")), IsRefused("stale"));
  shipped_ = Revision(9, "name: 'camera'");
  EXPECT_EQ(InUse(), "r9");
  EXPECT_THAT(Open()->record().warnings, IsEmpty());
}

TEST_F(Revisions, AJobStoresForOneNamedModelOrForAll) {
  options_.model_name = "left";
  ASSERT_EQ(Store(Revision(1)), absl::OkStatus());
  EXPECT_EQ(InUse(), "r1");
  options_.model_name = "right";
  EXPECT_EQ(InUse(), "shipped");
  options_.model_name = "";
  ASSERT_EQ(Store(Revision(2)), absl::OkStatus());
  for (const char* name : {"left", "right", ""}) {
    options_.model_name = name;
    EXPECT_EQ(InUse(), "r2");
  }
  EXPECT_THAT(Store(PolicyOf({kXnnpack})), IsRefused("without a revision"));
  options_.state_dir = NewFolder();
  EXPECT_THAT(Store(PolicyOf({kXnnpack})), IsRefused("revision: is missing"));
}

TEST_F(Revisions, TheHighestWinsAmongJobsAndRunnersAtOnce) {
  options_.on_event = nullptr;
  std::vector<std::thread> threads;
  for (int first = 1; first <= 3; ++first) {
    threads.emplace_back([this, first] {
      for (int revision = first; revision <= 12; revision += 3) {
        (first == 2 ? Replace(Revision(revision)) : Store(Revision(revision))).IgnoreError();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(InUse(), "r12");
}

TEST_F(Revisions, ADamagedFileGivesTheShippedSettingsAndAWarning) {
  ASSERT_EQ(Replace(Revision(1)), absl::OkStatus());
  const std::string folder = options_.state_dir + "/settings/";
  const std::string path = folder + ListFolder(folder).at(0);
  ASSERT_EQ(WriteFileAtomically(path, ReadFile(path, 1 << 20)->substr(0, 40)), absl::OkStatus());
  EXPECT_EQ(InUse(), "shipped");
  EXPECT_THAT(Open()->record().warnings, ElementsAre(HasSubstr("the file is damaged")));
  EXPECT_EQ(Replace(Revision(1)), absl::OkStatus());
  EXPECT_EQ(InUse(), "r1");
}

class Expiry : public App {
 protected:
  static constexpr char kExpires[] = "expires: '2030-01-01T00:00:00Z'";
  static constexpr time_t kTheMoment = 1893456000;

  Expiry() {
    options_.updates.clock = [this] { return std::chrono::system_clock::from_time_t(now_); };
  }

  time_t now_ = kTheMoment - 1;
};

TEST_F(Expiry, TheShippedSettingsReturnForGoodWhateverTheClockDoes) {
  ASSERT_EQ(Replace(Revision(1)), absl::OkStatus());
  ASSERT_EQ(Replace(Revision(2, kExpires)), absl::OkStatus());
  EXPECT_EQ(InUse(), "r2");
  now_ = kTheMoment;
  EXPECT_EQ(InUse(), "shipped");
  EXPECT_THAT(Store(Revision(3, kExpires)), IsRefused("expired at 2030-01-01T00:00:00Z"));
  now_ = 0;
  EXPECT_EQ(InUse(), "shipped");
  EXPECT_THAT(Replace(Revision(2, kExpires)), IsRefused("it expired at"));
  EXPECT_THAT(Store(Revision(2, kExpires)), IsRefused("it expired at"));
  EXPECT_THAT(Replace(Revision(1)), IsRefused("stale"));
  EXPECT_THAT(rollbacks_, ElementsAre(HasSubstr("revision 2 was withdrawn")));
  EXPECT_THAT(Logged(), ElementsAre("tried 1", "tried 2", "expired 2", "refused 3", "refused 1"));
  // A clock that was far ahead once does not bar what comes later.
  EXPECT_EQ(Store(Revision(3, kExpires)), absl::OkStatus());
  EXPECT_EQ(InUse(), "r3");
}

TEST_F(Expiry, AnOpenRunnerChangesOverWithItsState) {
  model_ = SmallModel(Memory::kResource);
  const auto runner = Open();
  const auto reference = Runner::Open(model_).value();
  ASSERT_EQ(runner->ReplaceSettings(Revision(1, kExpires)), absl::OkStatus());
  for (const char* expected : {"r1", "shipped", "shipped"}) {
    EXPECT_EQ(RunWith(*runner, 3), RunWith(*reference, 3));
    EXPECT_EQ(runner->record().candidate, expected);
    ++now_;
  }
  EXPECT_EQ(rollbacks_.size(), 1);
}

TEST_F(Expiry, AnUpdateThatWasNeverTriedExpiresAndShippedSettingsDoNot) {
  shipped_ = Revision(1, kExpires);
  ASSERT_EQ(Store(Revision(2, kExpires)), absl::OkStatus());
  ++now_;
  const auto runner = Open();
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
  EXPECT_EQ(runner->record().candidate, "r1");
}

TEST_F(Expiry, IsLoggedOnceIfTheAppSeesItBeforeTheJob) {
  ASSERT_EQ(Store(Revision(2, kExpires)), absl::OkStatus());
  ASSERT_EQ(InUse(), "r2");
  ++now_;
  ASSERT_EQ(InUse(), "shipped");
  ASSERT_EQ(Store(Revision(3)), absl::OkStatus());
  EXPECT_THAT(Logged(), ElementsAre("stored 2", "tried 2", "expired 2", "stored 3"));
  EXPECT_EQ(rollbacks_.size(), 1);
}

TEST_F(Expiry, IsLoggedOnceIfTheJobSeesItFirst) {
  ASSERT_EQ(Store(Revision(2, kExpires)), absl::OkStatus());
  ASSERT_EQ(InUse(), "r2");
  ++now_;
  EXPECT_THAT(Store(Revision(2, kExpires)), IsRefused("it expired at"));
  EXPECT_EQ(InUse(), "shipped");
  EXPECT_THAT(Logged(), ElementsAre("stored 2", "tried 2", "expired 2"));
}

TEST_F(Expiry, IsLoggedOnceIfTheAppHasMovedOn) {
  ASSERT_EQ(Store(Revision(2, kExpires)), absl::OkStatus());
  ++now_;
  ASSERT_EQ(Replace(Revision(3)), absl::OkStatus());
  ASSERT_EQ(Store(Revision(4)), absl::OkStatus());
  EXPECT_THAT(Logged(), ElementsAre("stored 2", "expired 2", "tried 3", "stored 4"));
}

TEST_F(Expiry, IsLoggedByTheJobIfNoModelTookTheUpdate) {
  ASSERT_EQ(Store(Revision(2, kExpires)), absl::OkStatus());
  ++now_;
  EXPECT_THAT(Store(Revision(2, kExpires)), IsRefused("it expired at"));
  EXPECT_EQ(InUse(), "shipped");
  EXPECT_THAT(Logged(), ElementsAre("stored 2", "expired 2"));
}

TEST_F(Expiry, TimesAreReadAsTheCLibraryWritesThem) {
  const auto read = [](const std::string& text) {
    return ExpiryOf(*PolicyOf({kXnnpack}, "expires: '" + text + "'").policy());
  };
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    const time_t time = static_cast<time_t>(random() % INT32_MAX) * (sizeof time > 4 ? 8 : 1);
    char text[32];
    std::strftime(text, sizeof text, "%FT%TZ", std::gmtime(&time));
    EXPECT_EQ(read(text).value(), time) << text;
    for (const char* end : {".000Z", "+00:00", ".999999+00:00", "-00:00", "+0000", "+00"}) {
      EXPECT_EQ(read(std::string(text, 19) + end).value(), time) << text << end;
    }
    EXPECT_EQ(read(std::string(text).replace(10, 1, " ")).value(), time) << text;
    EXPECT_EQ(read(std::string(text, 10)).value(), time - (time % 86400)) << text;
  }
  for (const char* text :
       {"2030-02-29", "2100-02-29", "2030-13-01", "2030-00-10", "2030-12-32", "2030-1-1",
        "01/02/2030", "2030-01-01T24:00:00Z", "2030-01-01T12:00:00", "2030-01-01T12:00:00+02:00",
        "1893456000", "2030-01-01T12:00:00.Z", "2030-01-01T12:00:00.5", "2030-01-01T12:00:00+00:30",
        "2030-01-01T12:00:00ZZ"}) {
    EXPECT_THAT(read(text).status(), IsRefused("is not a time in UTC")) << text;
  }
}

class Rollout : public App {
 protected:
  std::set<int> UnitsThatTake(const std::string& rollout) {
    const Settings update = Revision(1, ("rollout: " + rollout).c_str());
    std::set<int> units;
    options_.state_dir = "off";
    for (int unit = 0; unit < 300; ++unit) {
      options_.unit_id = absl::StrCat("unit-", unit);
      if (Replace(update).ok()) units.insert(unit);
    }
    return units;
  }
};

TEST_F(Rollout, AWiderShareKeepsItsDevices) {
  const std::set<int> tenth = UnitsThatTake("{share: 0.1}"), half = UnitsThatTake("{share: 0.5}");
  // Three standard deviations.
  EXPECT_NEAR(tenth.size(), 30, 16);
  EXPECT_NEAR(half.size(), 150, 26);
  EXPECT_TRUE(std::includes(half.begin(), half.end(), tenth.begin(), tenth.end()));
  EXPECT_NE(UnitsThatTake("{share: 0.1, seed: 'other'}"), tenth);
}

TEST_F(Rollout, OtherDevicesKeepWhatTheyHave) {
  ASSERT_EQ(Store(Revision(1)), absl::OkStatus());
  const Settings staged = Revision(3, "rollout: {share: 0}");
  EXPECT_EQ(StoreUpdate(shipped_, staged, options_).value(), UpdateResult::kNotInRollout);
  EXPECT_THAT(Replace(staged), IsRefused("does not include this device"));
  EXPECT_EQ(InUse(), "r1");
  EXPECT_EQ(Store(Revision(2)), absl::OkStatus());
  EXPECT_THAT(Store(Revision(4, "rollout: {share: 10}")), IsRefused("one device in ten is 0.1"));
  options_.state_dir = "off";
  EXPECT_THAT(Replace(Revision(1, "rollout: {share: 0.5}")), IsRefused("needs a unit id"));
}

}  // namespace
}  // namespace gearbox::testing
