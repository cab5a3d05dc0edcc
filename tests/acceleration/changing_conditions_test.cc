// Attributes, temperature and power that change under an open runner. The program exports a fake of
// the functions that Android's libandroid.so has for them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <map>
#include <set>
#include <thread>

#include "absl/strings/match.h"
#include "acceleration/device/power.h"
#include "base/shared_library.h"
#include "configuration/variables.h"
#include "tests/acceleration/frame_loop_support.h"

namespace {

struct {
  std::atomic<int> thermal_status{0};
  std::atomic<int> readings{0};
  int open_sessions = 0;
  std::set<int32_t> threads;
  int64_t target = 0;
  std::vector<int64_t> reports;
} fake;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void* AThermal_acquireManager() { return &fake; }
int AThermal_getCurrentThermalStatus(void* /*manager*/) {
  return ++fake.readings, fake.thermal_status;
}
void* APerformanceHint_getManager() { return &fake; }
void* APerformanceHint_createSession(void* manager, const int32_t* threads, size_t count,
                                     int64_t target) {
  ++fake.open_sessions;
  fake.threads = {threads, threads + count};
  fake.target = target;
  return manager;
}
int APerformanceHint_reportActualWorkDuration(void* /*session*/, int64_t time) {
  fake.reports.push_back(time);
  return 0;
}
void APerformanceHint_closeSession(void* /*session*/) { --fake.open_sessions; }
}
// NOLINTEND(readability-identifier-naming)

namespace gearbox::testing {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::SizeIs;

Settings SlowWhen(const std::string& conditions, const std::string& fields = "") {
  return PolicyOf({OnThreads("fast", 2), OnThreads("slow", 1)},
                  absl::StrCat("rules: [{when: [", conditions, "], prefer: ['slow']}], ", fields));
}

constexpr char kIsHot[] = "{variable: 'gearbox.thermal_status', at_least: '2'}";

TEST(Not, TurnsAConditionIntoItsOpposite) {
  const auto holds = [](const std::string& condition) {
    RunnerOptions options;
    options.attributes["app.a"] = "5";
    options.model_name = "Face-Detector";
    return Runner::Open(SmallModel(), SlowWhen("{" + condition + "}"), options)
               .value()
               ->record()
               .candidate == "slow";
  };
  for (const auto& [condition, expected] :
       std::map<std::string, bool>{{"variable: 'app.a', equals: '5'", true},
                                   {"variable: 'app.a', at_least: '1', at_most: '4'", false},
                                   {"variable: 'app.absent', equals: '5'", false},
                                   {"variable: 'app.absent'", false},
                                   {"variable: 'model.ops', equals: 'MUL'", true},
                                   {"variable: 'model.ops', equals: 'TANH'", false},
                                   {"variable: 'model.name', matches: 'face_*'", true}}) {
    EXPECT_EQ(holds(condition + ", not: false"), expected) << condition;
    EXPECT_EQ(holds(condition + ", not: true"), !expected) << condition;
  }
  // What is not understood does not become true by being negated.
  EXPECT_FALSE(holds("variable: 'model.colour', equals: 'red', not: true"));
}

TEST(Attributes, ChangeTheCandidateAndKeepStateAndStoreNothing) {
  RunnerOptions options;
  options.state_dir = NewFolder();
  int selections = 0;
  options.on_event = [&](const Event& event) {
    selections += event.kind == Event::Kind::kSelected ? 1 : 0;
  };
  const Settings policy = SlowWhen("{variable: 'app.load', at_least: '50'}");
  const auto model = SmallModel(Memory::kVariableTensor);
  const auto runner = Runner::Open(model, policy, options).value();
  const auto oracle = Runner::Open(model, KernelsOnly()).value();
  const std::pair<const char*, const char*> steps[] = {
      {"10", "fast"}, {"60", "slow"}, {"70", "slow"}, {"", "fast"}, {"50", "slow"}};
  for (const auto& [load, candidate] : steps) {
    ASSERT_OK(runner->UpdateAttributes({{"app.load", load}}));
    EXPECT_EQ(runner->record().candidate, candidate);
    EXPECT_EQ(RunWith(*runner, 1), RunWith(*oracle, 1));
  }
  EXPECT_EQ(selections, 4);
  EXPECT_FALSE(runner->record().is_update);
  EXPECT_EQ(Runner::Open(model, policy, options).value()->record().candidate, "fast");
}

TEST(Attributes, ApplyToReplacedSettingsToo) {
  const auto runner = Runner::Open(SmallModel()).value();
  ASSERT_OK(runner->UpdateAttributes({{"app.calm", "yes"}}));
  ASSERT_OK(
      runner->ReplaceSettings(SlowWhen("{variable: 'app.calm', equals: 'yes'}", "revision: 3")));
  EXPECT_EQ(runner->record().candidate, "slow");
  ASSERT_OK(runner->UpdateAttributes({{"app.calm", "no"}}));
  EXPECT_EQ(runner->record().candidate, "fast");
  EXPECT_TRUE(runner->record().is_update);
}

TEST(Attributes, ThatLeaveNoCandidateLeaveThePresentOne) {
  const Settings policy = PolicyOf(
      {kXnnpack},
      "strict: true, rules: [{name: 'r', when: [{variable: 'app.a'}], deny: ['xnnpack']}]");
  const auto runner = Runner::Open(SmallModel(), policy).value();
  EXPECT_THAT(runner->UpdateAttributes({{"app.a", "1"}}).message(), HasSubstr("denied by rule r"));
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
}

TEST(Attributes, MayChangeWhileAnotherThreadRuns) {
  const auto model = SmallModel(Memory::kResource);
  const auto runner = Runner::Open(model, SlowWhen("{variable: 'app.a'}")).value();
  const auto oracle = Runner::Open(model, KernelsOnly()).value();
  std::atomic<bool> is_over{false};
  std::thread other([&] {
    for (int turn = 0; turn < 30; ++turn)
      EXPECT_TRUE(runner->UpdateAttributes({{"app.a", turn % 2 == 0 ? "1" : ""}}).ok());
    is_over = true;
  });
  while (!is_over) EXPECT_EQ(RunWith(*runner, 0), RunWith(*oracle, 0));
  other.join();
}

class OnAndroid : public ::testing::Test {
  void SetUp() override {
    if (SharedLibrary::FindInProcess<void*()>("AThermal_acquireManager") == nullptr) {
      GTEST_SKIP() << "this program exports no symbols";
    }
    fake.thermal_status = 0;
  }
};

TEST_F(OnAndroid, HeatIsNoticedWhileRunsGoOnAndCoolingOnlyLater) {
  RunnerOptions options;
  options.power_state_period = std::chrono::milliseconds(1);
  const auto runner = Runner::Open(SmallModel(), SlowWhen(kIsHot), options).value();
  EXPECT_EQ(runner->record().candidate, "fast");
  fake.thermal_status = 3;
  while (runner->record().candidate == "fast") ASSERT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
  fake.thermal_status = 0;
  runner->Settle();
  EXPECT_EQ(runner->record().candidate, "slow");
  ASSERT_OK(runner->UpdateAttributes({{kThermalStatus, "0"}}));
  EXPECT_EQ(runner->record().candidate, "fast");
}

TEST_F(OnAndroid, SensorsAreLeftAloneUnlessThePolicyTestsThem) {
  RunnerOptions options;
  options.power_state_period = {};
  const int before = fake.readings;
  const auto runner = Runner::Open(SmallModel(), SlowWhen("{variable: 'app.a'}"), options).value();
  ASSERT_OK(runner->Run());
  runner->Settle();
  EXPECT_EQ(fake.readings, before);
  fake.thermal_status = 4;
  ASSERT_OK(runner->ReplaceSettings(SlowWhen(kIsHot)));
  EXPECT_EQ(runner->record().candidate, "slow");
  options.device_facts[kThermalStatus] = "1";
  EXPECT_EQ(Runner::Open(SmallModel(), SlowWhen(kIsHot), options).value()->record().candidate,
            "fast");
}

TEST_F(OnAndroid, RunsAreReportedWithTheThreadsThatMadeThem) {
  RunnerOptions options;
  options.target_run_time = std::chrono::milliseconds(8);
  auto runner = Runner::Open(ConvModel(), PolicyOf({OnThreads("two", 2)}), options).value();
  for (int run = 0; run < 3; ++run) ASSERT_OK(runner->Run());
  EXPECT_THAT(fake.reports, SizeIs(3));
  EXPECT_THAT(fake.reports, Each(Gt(0)));
  EXPECT_EQ(fake.target, 8'000'000);
  const size_t threads = std::min(2U, std::thread::hardware_concurrency());
  EXPECT_THAT(fake.threads, SizeIs(threads));
  ASSERT_OK(runner->RunAsync([](const absl::Status&) {}));
  runner->Wait();
  EXPECT_THAT(fake.threads, SizeIs(threads + 1));
  runner.reset();
  EXPECT_EQ(fake.open_sessions, 0);
}

TEST(PowerState, TheAppMayReadTheBattery) {
  std::atomic<int> percent{21};
  RunnerOptions options;
  options.read_power_state = [&] {
    return DeviceFacts{{kBatteryPercent, absl::StrCat(percent.load())}};
  };
  const auto runner =
      Runner::Open(SmallModel(), SlowWhen("{variable: 'gearbox.battery_percent', at_most: '20'}"),
                   options)
          .value();
  std::vector<std::string> chosen;
  for (const int reading : {21, 20, 21, 20, 24, 25}) {
    percent = reading;
    runner->Settle();
    chosen.push_back(runner->record().candidate);
  }
  EXPECT_THAT(chosen, ElementsAre("fast", "slow", "slow", "slow", "slow", "fast"));
}

TEST(PowerState, TheThermalStatusFallsToTheHighestOfTheLastHalfMinute) {
  PowerHysteresis hysteresis;
  const auto at = [&](int seconds, const char* reading) {
    const PowerHysteresis::Clock::time_point now{std::chrono::seconds(seconds)};
    return hysteresis.Filter({{kThermalStatus, reading}}, now)[kThermalStatus];
  };
  EXPECT_THAT(
      (std::vector{at(0, "1"), at(1, "3"), at(20, "0"), at(21, "3"), at(30, "2"), at(40, ""),
                   at(50, "0"), at(51, "0"), at(80, "0"), at(81, "0"), at(200, "")}),
      ElementsAre("1", "3", "3", "3", "3", "3", "3", "2", "2", "0", ""));
}

struct FakeLinux : System {
  std::string Property(const char* /*name*/) const override { return ""; }
  std::string Text(const char* path) const override {
    return files.count(path) == 0 ? "" : files.at(path) + "\n";
  }
  std::vector<std::string> Names(const char* folder) const override {
    std::set<std::string> names;
    const std::string start = absl::StrCat(folder, "/");
    for (const auto& [path, text] : files) {
      if (absl::StartsWith(path, start))
        names.insert(path.substr(start.size(), path.find('/', start.size()) - start.size()));
    }
    return {names.begin(), names.end()};
  }
  void Add(const std::string& folder, const std::map<std::string, std::string>& texts) {
    const std::string start = "/sys/" + folder + "/";
    for (const auto& [name, text] : texts) files[start + name] = text;
  }

  std::map<std::string, std::string> files;
};

TEST(PowerState, ComesFromSysfsOnLinux) {
  FakeLinux system;
  EXPECT_THAT(PowerFacts(system), IsEmpty());
  system.Add("class/power_supply/AC", {{"type", "Mains"}});
  system.Add("class/power_supply/BAT0",
             {{"type", "Battery"}, {"capacity", "37"}, {"status", "Discharging"}});
  system.Add("class/power_supply/mouse",
             {{"type", "Battery"}, {"capacity", "5"}, {"scope", "Device"}});
  system.Add("firmware/acpi", {{"platform_profile", "low-power"}});
  system.Add(
      "class/thermal/thermal_zone0",
      {{"temp", "40000"}, {"trip_point_0_type", "passive"}, {"trip_point_0_temp", "-274000"}});
  EXPECT_THAT(PowerFacts(system), ElementsAre(Pair(kBatteryPercent, "37"), Pair(kOnBattery, "true"),
                                              Pair(kPowerSaving, "true")));
  system.Add("class/thermal/thermal_zone1", {{"trip_point_0_type", "active"},
                                             {"trip_point_0_temp", "45000"},
                                             {"trip_point_1_type", "passive"},
                                             {"trip_point_1_temp", "80000"},
                                             {"trip_point_2_type", "critical"},
                                             {"trip_point_2_temp", "105000"}});
  for (const auto& [temperature, status] : std::map<std::string, std::string>{
           {"60000", "0"}, {"76000", "1"}, {"80000", "2"}, {"96000", "3"}, {"101000", "4"}}) {
    system.Add("class/thermal/thermal_zone1", {{"temp", temperature}});
    EXPECT_THAT(PowerFacts(system), Contains(Pair(kThermalStatus, status))) << temperature;
  }
}

}  // namespace
}  // namespace gearbox::testing
