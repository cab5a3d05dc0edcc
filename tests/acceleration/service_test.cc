// Several runners in one service.

#include "acceleration/service.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <thread>

#include "schema/configuration_generated.h"
#include "tests/acceleration/frame_loop_support.h"

namespace gearbox::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

ServiceOptions WithBudget(int threads) {
  ServiceOptions options;
  options.max_threads = threads;
  return options;
}

RunnerOptions Named(const std::string& name) {
  RunnerOptions options;
  options.model_name = name;
  return options;
}

// Calls a function in the middle of each partition's run.
struct InsideRuns : DelegateObserver {
  explicit InsideRuns(std::function<void()> given) : call(std::move(given)) {}
  void OnOpTimed(const TfLiteContext*, std::string_view, std::chrono::nanoseconds) override {
    call();
  }
  std::function<void()> call;
};

RunnerOptions Calling(std::function<void()> call) {
  RunnerOptions options;
  options.observer = std::make_shared<InsideRuns>(std::move(call));
  options.profile_ops = true;
  return options;
}

TEST(Service, FourRunnersOfTwoThreadsStartOneWorkerAndAgreeWithLoneOnes) {
  if (std::thread::hardware_concurrency() < 2) GTEST_SKIP() << "no pool is made for one processor";
  const Settings policy = PolicyOf({OnThreads("two", 2)});
  std::vector<std::unique_ptr<Runner>> alone, shared;
  for (int i = 0; i < 4; ++i) alone.push_back(Runner::Open(ConvModel(64 + 8 * i), policy).value());
  const int before = CountThreads();
  {
    const Service service(policy, WithBudget(2));
    for (int i = 0; i < 4; ++i) shared.push_back(service.Open(ConvModel(64 + 8 * i)).value());
  }
  for (int i = 0; i < 4; ++i) EXPECT_EQ(RunWith(*shared[i], i), RunWith(*alone[i], i));
  EXPECT_EQ(CountThreads(), before + 1);

  std::vector<std::thread> callers;
  callers.reserve(4);
  for (int i = 0; i < 4; ++i) {
    callers.emplace_back([&, i] {
      for (int run = 0; run < 3 + 2 * i; ++run) {
        EXPECT_EQ(RunWith(*shared[i], run), RunWith(*alone[i], run));
        if (run == i) ASSERT_OK(shared[i]->TrimMemory());
      }
      shared[i].reset();
    });
  }
  for (std::thread& caller : callers) caller.join();
}

TEST(Service, NoMoreRunAtOnceThanTheBudgetAllows) {
  const Service service(PolicyOf({kXnnpack}), WithBudget(2));
  std::atomic<int> inside{0};
  std::atomic<bool> was_over_budget{false};
  const auto count = [&] {
    if (++inside > 2) was_over_budget = true;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    --inside;
  };
  std::vector<std::thread> callers;
  callers.reserve(5);
  for (int i = 0; i < 5; ++i) {
    callers.emplace_back([&] {
      const auto runner = service.Open(ConvModel(4), Calling(count)).value();
      for (int run = 0; run < 20; ++run) ASSERT_OK(runner->Run());
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_FALSE(was_over_budget);
}

TEST(Service, ADeadlineHoldsWhileAnotherRunnerHasTheThreads) {
  const Service service(PolicyOf({OnThreads("eight", 8)}), WithBudget(1));
  std::promise<void> entered, may_leave;
  std::once_flag once;
  const auto hold = [&] {
    std::call_once(once, [&] { entered.set_value(), may_leave.get_future().wait(); });
  };
  const auto holder = service.Open(ConvModel(4), Calling(hold)).value();
  const auto waiter = service.Open(ConvModel(4)).value();
  EXPECT_EQ(waiter->record().effective_settings.tflite_settings().cpu_settings()->num_threads(), 1);
  ASSERT_OK(holder->RunAsync([](const absl::Status&) {}));
  entered.get_future().wait();
  EXPECT_TRUE(absl::IsDeadlineExceeded(
      waiter->Run({std::chrono::steady_clock::now() + std::chrono::milliseconds(10)})));
  may_leave.set_value();
  ASSERT_OK(waiter->Run());
}

TEST(Service, OnePolicyTellsModelsApartByNameAndReachesEveryRunner) {
  const Service service(
      PolicyOf({OnThreads("a", 1), OnThreads("b", 1), OnThreads("c", 1)}, R"(rules: [
    {when: [{variable: 'app.mode', equals: 'calm'}], prefer: ['c']},
    {when: [{variable: 'model.name', equals: 'detector', not: true}], deny: ['a']}])"));
  const auto detector = service.Open(SmallModel(), Named("detector")).value();
  auto other = service.Open(SmallModel(), Named("landmarks")).value();
  const auto in_use = [](const auto&... runners) {
    return std::vector{runners->record().candidate...};
  };
  EXPECT_THAT(in_use(detector, other), ElementsAre("a", "b"));
  other.reset();
  ASSERT_OK(service.UpdateAttributes({{"app.mode", "calm"}}));
  other = service.Open(SmallModel()).value();
  EXPECT_THAT(in_use(detector, other), ElementsAre("c", "c"));
  ASSERT_OK(service.UpdateAttributes({{"app.mode", ""}}));
  EXPECT_THAT(in_use(detector, other), ElementsAre("a", "b"));

  EXPECT_THAT(service.ReplaceSettings(SettingsFrom("{delegate: NNAPI}")).message(),
              HasSubstr("detector: "));
  ASSERT_OK(service.ReplaceSettings(PolicyOf({OnThreads("d", 1)})));
  ASSERT_OK(service.TrimMemory());
  EXPECT_THAT(in_use(detector, other, service.Open(SmallModel()).value()),
              ElementsAre("d", "d", "d"));
  EXPECT_THAT(RunWith(*other, 2), ElementsAre(4, 7));
}

TEST(Service, AListenerMayOpenAndCloseOtherRunnersDuringAChange) {
  const Service service(PolicyOf({OnThreads("a", 1), OnThreads("b", 1)},
                                 "rules: [{when: [{variable: 'app.b'}], prefer: ['b']}]"));
  std::unique_ptr<Runner> other;
  RunnerOptions options;
  options.on_event = [&](const Event& event) {
    if (event.kind == Event::Kind::kSelected) other = service.Open(SmallModel()).value();
  };
  const auto runner = service.Open(SmallModel(), options).value();
  ASSERT_OK(service.UpdateAttributes({{"app.b", "1"}}));
  EXPECT_EQ(other->record().candidate, "b");
  ASSERT_OK(service.ReplaceSettings(PolicyOf({OnThreads("c", 1)})));
  EXPECT_EQ(other->record().candidate, "c");
}

TEST(Service, RunnersComeAndGoWhileOtherThreadsChangeAndTrimThem) {
  const Service service(PolicyOf({OnThreads("a", 1), OnThreads("b", 1)},
                                 "rules: [{when: [{variable: 'app.b'}], prefer: ['b']}]"));
  std::atomic<bool> is_over{false};
  std::thread changer([&] {
    for (int turn = 0; turn <= 20; ++turn) {
      EXPECT_EQ(service.UpdateAttributes({{"app.b", turn % 2 == 0 ? "1" : ""}}), absl::OkStatus());
      EXPECT_EQ(service.TrimMemory(), absl::OkStatus());
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    is_over = true;
  });
  std::unique_ptr<Runner> runners[3];
  for (size_t turn = 0; turn < 3 || !is_over; ++turn) {
    runners[turn % 3] = service.Open(SmallModel()).value();
    EXPECT_THAT(RunWith(*runners[turn % 3], 2), ElementsAre(4, 7));
  }
  changer.join();
  for (const auto& runner : runners) EXPECT_EQ(runner->record().candidate, "b");
}

TEST(Service, ARunnersOptionsGoOnTopOfItsOwn) {
  ServiceOptions shared;
  shared.state_dir = NewFolder();
  shared.attributes = {{"app.a", "1"}, {"app.b", "1"}};
  std::string heard;
  shared.on_event = [&heard](const Event&) { heard += "service "; };
  const Service service(PolicyOf({kXnnpack}, R"(rules: [{name: 'both', prefer: ['xnnpack'],
    when: [{variable: 'app.a', equals: '1'}, {variable: 'app.b', equals: '2'}]}])"),
                        shared);
  RunnerOptions own;
  own.attributes["app.b"] = "2";
  own.on_event = [&heard](const Event&) { heard += "runner "; };
  EXPECT_THAT(service.Open(ConvModel(4), own).value()->record().matched_rules, ElementsAre("both"));
  EXPECT_EQ(heard, "service runner ");
  EXPECT_FALSE(ListFolder(shared.state_dir).empty());
  own.state_dir = NewFolder();
  EXPECT_THAT(service.Open(SmallModel(), own).status().message(),
              HasSubstr("service's state folder"));
  EXPECT_THAT(service.Open("missing.tflite", "name").status().message(),
              HasSubstr("missing.tflite"));
}

}  // namespace
}  // namespace gearbox::testing
