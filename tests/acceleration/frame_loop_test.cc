// Runs that are asynchronous, cancelled or late, and trimming memory between them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <future>
#include <thread>

#include "tests/acceleration/frame_loop_support.h"

namespace gearbox::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Clock = std::chrono::steady_clock;

// Called in the middle of each run of HookedModel.
std::function<TfLiteStatus()> hook;

enum class State { kNone, kVariableTensor, kResource, kCarried };

// Adds its input to a total if it has one, then calls the hook, and then doubles the total.
std::unique_ptr<Runner> OpenHooked(State state, const Settings& settings = {}) {
  ModelWriter writer;
  std::vector<int> inputs = {writer.Tensor({1, 2})};
  int total = inputs[0];
  if (state == State::kVariableTensor) {
    const int identity = writer.Constant<float>({2, 2}, {1, 0, 0, 1});
    total = writer.Op("RNN", {total, identity, identity, writer.Constant<float>({2}, {0, 0}),
                              writer.Tensor({1, 2}, "is_variable: true")});
  } else if (state == State::kResource) {
    const int handle = writer.Tensor({}, "type: RESOURCE");
    const int old = writer.Tensor({1, 2});
    writer.Node("CALL_ONCE", {}, {}, Options("CallOnce", "init_subgraph_index: 1"));
    writer.Node("VAR_HANDLE", {}, {handle});
    writer.Node("READ_VARIABLE", {handle}, {old});
    total = writer.Op("ADD", {old, total});
    writer.Node("ASSIGN_VARIABLE", {handle, total}, {});
  } else if (state == State::kCarried) {
    inputs.push_back(writer.Tensor({1, 2}));
    total = writer.Op("ADD", {inputs[1], total});
  }
  const int passed = writer.Tensor({1, 2});
  writer.Node("Hook", {total}, {passed});
  std::vector<int> outputs = {writer.Op("ADD", {passed, passed})};
  if (state == State::kCarried) outputs.push_back(total);
  writer.EndSubgraph(inputs, outputs);
  if (state == State::kResource) {
    const int handle = writer.Tensor({}, "type: RESOURCE");
    writer.Node("VAR_HANDLE", {}, {handle});
    writer.Node("ASSIGN_VARIABLE", {handle, writer.Constant<float>({1, 2}, {0, 0})}, {});
    writer.EndSubgraph({}, {});
  }
  TfLiteRegistration kernel = {};
  kernel.invoke = [](TfLiteContext* context, TfLiteNode* node) {
    std::copy_n(context->tensors[node->inputs->data[0]].data.f, 2,
                context->tensors[node->outputs->data[0]].data.f);
    return hook ? hook() : kTfLiteOk;
  };
  hook = nullptr;
  RunnerOptions options;
  options.custom_ops.AddCustom("Hook", &kernel);
  auto runner = Runner::Open(ModelFrom(writer.Finish()), settings, options).value();
  if (state == State::kCarried) runner->CarryOver(1, *runner, 1).IgnoreError();
  std::fill_n(runner->typed_input<float>(0), 2, 1);
  return runner;
}

float Answer(const Runner& runner) { return runner.typed_output<float>(0)[0]; }

class Stopping : public ::testing::TestWithParam<State> {};

TEST_P(Stopping, LeavesTheStateAndTheBackEndAsTheyWere) {
  for (const Settings& settings : {Settings(), KernelsOnly(), PolicyOf({kXnnpack})}) {
    const auto runner = OpenHooked(GetParam(), settings);
    const auto after_runs = [](int runs) { return GetParam() == State::kNone ? 2 : 2 * runs; };
    const auto cancel = [&] { return runner->Cancel(), kTfLiteOk; };
    hook = cancel;
    EXPECT_TRUE(absl::IsCancelled(runner->Run(RunOptions())));
    hook = nullptr;
    ASSERT_OK(runner->Run());
    EXPECT_EQ(Answer(*runner), after_runs(1));

    const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(5);
    hook = [&] { return std::this_thread::sleep_until(deadline), kTfLiteOk; };
    EXPECT_TRUE(absl::IsDeadlineExceeded(runner->Run({deadline})));
    hook = nullptr;
    runner->Cancel();  // Too early for the next run.
    ASSERT_OK(runner->Run({Clock::now() + std::chrono::hours(1)}));
    EXPECT_EQ(Answer(*runner), after_runs(2));

    hook = cancel;
    EXPECT_EQ(runner->Run().ok(), GetParam() != State::kNone);
    hook = nullptr;
    ASSERT_OK(runner->Run());
    EXPECT_EQ(Answer(*runner), after_runs(4));
    EXPECT_EQ(runner->record().attempts.size(), 1);
  }
}

TEST_P(Stopping, TrimmingKeepsTensorsAndState) {
  for (const Settings& settings : {Settings(), KernelsOnly(), PolicyOf({Faulty("own", "")})}) {
    const auto runner = OpenHooked(GetParam(), settings);
    for (int runs = 1; runs <= 3; ++runs) {
      ASSERT_OK(runner->TrimMemory());
      ASSERT_OK(runner->Run());
      ASSERT_OK(runner->TrimMemory());
      EXPECT_EQ(Answer(*runner), GetParam() == State::kNone ? 2 : 2 * runs);
    }
    EXPECT_EQ(runner->record().attempts.size(), 1);
  }
}

INSTANTIATE_TEST_SUITE_P(All, Stopping,
                         ::testing::Values(State::kNone, State::kVariableTensor, State::kResource,
                                           State::kCarried));

TEST(Cancel, TakesEffectInsideAPartition) {
  struct Canceller : DelegateObserver {
    void OnOpTimed(const TfLiteContext*, std::string_view, std::chrono::nanoseconds) override {
      if (runner != nullptr) runner->Cancel();
    }
    Runner* runner = nullptr;
  };
  const auto canceller = std::make_shared<Canceller>();
  RunnerOptions options;
  options.observer = canceller;
  options.profile_ops = true;
  const auto runner = Runner::Open(ConvModel(64, 8),
                                   PolicyOf({OnThreads("two", 2, "plugin: 'CpuPlugin'")}), options)
                          .value();
  const std::vector<float> expected = RunWith(*runner, 1);
  ASSERT_EQ(runner->record().partitions.size(), 1);
  canceller->runner = runner.get();
  EXPECT_TRUE(absl::IsCancelled(runner->Run()));
  canceller->runner = nullptr;
  EXPECT_EQ(RunWith(*runner, 1), expected);
}

TEST(Cancel, AtAnyMomentNeverGivesAWrongAnswer) {
  const auto runner = Runner::Open(ConvModel(), PolicyOf({OnThreads("two", 2)})).value();
  const std::vector<float> expected[] = {RunWith(*runner, 0), RunWith(*runner, 1)};
  std::atomic<bool> is_over{false};
  std::thread other([&] {
    for (int turn = 0; !is_over; ++turn) {
      std::this_thread::sleep_for(std::chrono::microseconds(turn % 20 * 100));
      turn % 5 == 0 ? runner->TrimMemory().IgnoreError() : runner->Cancel();
    }
  });
  for (int run = 0; run < 60; ++run) {
    const std::vector<float> answer = RunWith(*runner, run % 2);
    EXPECT_TRUE(answer.empty() || answer == expected[run % 2]);
  }
  is_over = true;
  other.join();
  EXPECT_THAT(Attempts(*runner), ElementsAre("two ok"));
}

TEST(Cancel, EndsALoopThatNeverWould) {
  ModelWriter writer;
  const int x = writer.Tensor({1});
  const int y =
      writer.Op("WHILE", {x}, Options("While", "cond_subgraph_index: 1, body_subgraph_index: 2"));
  writer.EndSubgraph({x}, {y});
  const int tested = writer.Tensor({1});
  const int is_positive = writer.Tensor({1}, "type: BOOL");
  writer.Node("GREATER", {tested, writer.Constant<float>({1}, {0})}, {is_positive});
  writer.EndSubgraph({tested}, {is_positive});
  const int old = writer.Tensor({1});
  writer.EndSubgraph({old}, {writer.Op("SUB", {old, writer.Constant<float>({1}, {1})})});
  const auto runner = Runner::Open(ModelFrom(writer.Finish())).value();
  *runner->typed_input<float>(0) = 1e20F;
  EXPECT_TRUE(absl::IsDeadlineExceeded(runner->Run({Clock::now() + std::chrono::milliseconds(5)})));
  ASSERT_OK(runner->TrimMemory());
  *runner->typed_input<float>(0) = 2.5;
  ASSERT_OK(runner->Run());
  EXPECT_EQ(Answer(*runner), -0.5);
}

TEST(Cancel, ThatTheAppDidNotAskForIsAFailure) {
  const auto runner = OpenHooked(State::kNone, PolicyOf({kXnnpack}));
  int calls = 0;
  hook = [&] { return ++calls == 1 ? kTfLiteCancelled : kTfLiteOk; };
  ASSERT_OK(runner->Run());
  EXPECT_THAT(Attempts(*runner), ElementsAre("xnnpack execution_error", "cpu ok"));
}

TEST(Cancel, DuringAFallbackKeepsTheNewCandidate) {
  const auto runner = OpenHooked(State::kVariableTensor, PolicyOf({kXnnpack}));
  int calls = 0;
  hook = [&] { return ++calls == 1 ? kTfLiteError : (runner->Cancel(), kTfLiteOk); };
  EXPECT_TRUE(absl::IsCancelled(runner->Run(RunOptions())));
  hook = nullptr;
  ASSERT_OK(runner->Run());
  EXPECT_EQ(Answer(*runner), 2);
  EXPECT_THAT(Attempts(*runner), ElementsAre("xnnpack execution_error", "cpu ok"));
}

TEST(Async, ReturnsBeforeTheRunEndsAndLaterCallsWait) {
  const auto runner = OpenHooked(State::kVariableTensor);
  std::promise<void> returned;
  hook = [go = returned.get_future().share()] { return go.wait(), kTfLiteOk; };
  std::vector<float> answers;
  const auto note = [&](const absl::Status& status) {
    answers.push_back(status.ok() ? Answer(*runner) : -1);
  };
  ASSERT_OK(runner->RunAsync(note));
  returned.set_value();
  ASSERT_OK(runner->RunAsync(note));
  ASSERT_OK(runner->Run());
  ASSERT_OK(runner->RunAsync(note, {Clock::now()}));
  runner->Wait();
  EXPECT_THAT(answers, ElementsAre(2, 4, -1));
  EXPECT_THAT(runner->RunAsync(nullptr).message(), HasSubstr("callback"));
}

TEST(Async, ACallbackMayAskForOneMoreRun) {
  const auto runner = OpenHooked(State::kVariableTensor);
  int runs = 0;
  std::function<void(absl::Status)> again = [&](const absl::Status& status) {
    ASSERT_OK(status);
    runner->Wait();
    if (++runs == 100) return;
    ASSERT_OK(runner->RunAsync(again));
    EXPECT_TRUE(absl::IsFailedPrecondition(runner->RunAsync(again)));
  };
  ASSERT_OK(runner->RunAsync(again));
  runner->Wait();
  EXPECT_EQ(Answer(*runner), 200);
}

TEST(Async, ClosingEndsAnEndlessChainOfRuns) {
  auto runner = OpenHooked(State::kNone);
  std::promise<void> has_run;
  int started = 1, ended = 0;
  std::function<void(absl::Status)> again = [&, &entry = *runner](const absl::Status&) {
    if (++ended == 1) has_run.set_value();
    started += entry.RunAsync(again).ok() ? 1 : 0;
  };
  ASSERT_OK(runner->RunAsync(again));
  has_run.get_future().wait();
  runner.reset();
  EXPECT_EQ(started, ended);
}

TEST(Async, ACallbackMayCloseItsRunner) {
  Runner* const runner = OpenHooked(State::kNone).release();
  const auto last = std::make_shared<std::promise<absl::Status>>();
  std::future<absl::Status> result = last->get_future();
  ASSERT_OK(runner->RunAsync([runner, last](const absl::Status&) {
    runner->RunAsync([last](const absl::Status& status) { last->set_value(status); }).IgnoreError();
    delete runner;
  }));
  EXPECT_TRUE(absl::IsCancelled(result.get()));
}

TEST(Async, AForkedChildGetsAThreadOfItsOwn) {
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
  GTEST_SKIP() << "ThreadSanitizer allows no new thread after such a fork";
#endif
#endif
  auto runner = OpenHooked(State::kVariableTensor);
  ASSERT_OK(runner->RunAsync([](const absl::Status&) {}));
  runner->Wait();
  const pid_t child = fork();
  if (child == 0) {
    runner->RunAsync([](const absl::Status&) {}).IgnoreError();
    runner->Wait();
    const int answer = static_cast<int>(Answer(*runner));
    runner.reset();
    _exit(answer);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 4);
}

TEST(Trim, NeitherValidatesNorPacksAgain) {
  const char* const kinds[] = {"plugin: 'CpuPlugin'",
                               "options: [{key: 'own_kernels', value: 'off'}]"};
  for (const char* kind : kinds) {
    RunnerOptions options;
    options.state_dir = NewFolder();
    int events = 0;
    options.on_event = [&events](const Event&) { ++events; };
    const auto runner =
        Runner::Open(ConvModel(), PolicyOf({OnThreads("two", 2, kind)}, "validation: {}"), options)
            .value();
    const std::vector<float> expected = RunWith(*runner, 3);
    const auto count_misses = [&] { return runner->record().caches.at(0).misses; };
    const auto before = std::pair(events, count_misses());
    ASSERT_OK(runner->TrimMemory());
    EXPECT_EQ(RunWith(*runner, 3), expected);
    EXPECT_EQ(std::pair(events, count_misses()), before);
    ASSERT_OK(runner->TrimMemory());
    ASSERT_OK(runner->ResizeInput(0, {1, 8, 8, 16}));
    EXPECT_EQ(RunWith(*runner, 3).size(), 8 * 8 * 16);
  }
}

}  // namespace
}  // namespace gearbox::testing
