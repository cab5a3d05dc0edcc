// Tensors, buffers and state, where the delegate lives in a child process.

#include <algorithm>
#include <chrono>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "acceleration/isolation/isolation.h"
#include "acceleration/service.h"
#include "tests/acceleration/isolation_fixture.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST_F(Isolation, EntriesKeepTheirShapesAndShareVariablesOverARestart) {
  const auto runner = OpenWith(State::kResource, PolicyOf({Isolated(kXnnpack)}));
  Entry& main = *runner->Signature("main").value();
  ASSERT_EQ(main.ResizeInput("x", {2, 2}), absl::OkStatus());
  EXPECT_THAT(RunWith(*runner, 0), ElementsAre(20, 40));
  EXPECT_THAT(RunWith(main, 0), ElementsAre(18, 36, 20, 38));
  KillTheChild();
  EXPECT_THAT(RunWith(*runner, 0), ElementsAre(18, 35));
  EXPECT_THAT(RunWith(main, 0), ElementsAre(16, 31, 18, 33));
  runner->ResetState();
  EXPECT_THAT(RunWith(*runner, 0), ElementsAre(20, 40));
  EXPECT_THAT(Attempts(*runner), ElementsAre("xnnpack ok"));
  EXPECT_GT(runner->record().delegated_nodes, 0);
}

TEST_F(Isolation, OutputsMayBeAliasedConstantOrDynamic) {
  constexpr int kValues = 5000;
  ModelWriter writer;
  const int x = writer.Tensor({kValues});
  const int twice = writer.Op("ADD", {x, x});
  const int distinct = writer.Tensor({});
  writer.Node("UNIQUE", {twice}, {distinct, writer.Tensor({}, "type: INT32")},
              Options("Unique", "idx_out_type: INT32"));
  writer.EndSubgraph({x}, {twice, x, twice, writer.Constant<float>({1}, {9}), distinct});
  const Model model = ModelFrom(writer.Finish());
  const auto oracle = Runner::Open(model, KernelsOnly()).value();
  for (const std::string& candidate : {Faulty("a", ""), std::string(kXnnpack)}) {
    const auto runner = Runner::Open(model, PolicyOf({Isolated(candidate)})).value();
    for (const int kinds : {1, 3, kValues / 2, 2, kValues, kValues}) {
      for (Runner* each : {runner.get(), oracle.get()}) {
        for (int i = 0; i < kValues; ++i) each->typed_input<float>(0)[i] = float(i % kinds);
        ASSERT_EQ(each->Run(), absl::OkStatus());
      }
      for (size_t i = 0; i < 5; ++i) {
        ASSERT_EQ(ValuesOf(runner->output(i)), ValuesOf(oracle->output(i))) << "output " << i;
      }
      EXPECT_EQ(runner->output(4)->dims->data[0], kinds);
    }
    EXPECT_TRUE(runner->record().is_isolated);
  }
}

TEST_F(Isolation, StringsAndHashTablesOutlastTheChild) {
  ModelWriter writer;
  const std::string table =
      Options("Hashtable", "table_id: 1, key_dtype: INT64, value_dtype: STRING");
  const int keys = writer.Tensor({2}, "type: INT64");
  const int other = writer.Tensor({1}, "type: STRING");
  const int handle = writer.Tensor({1}, "type: RESOURCE");
  const int found = writer.Tensor({2}, "type: STRING");
  writer.Node("CALL_ONCE", {}, {}, Options("CallOnce", "init_subgraph_index: 1"));
  writer.Node("HASHTABLE", {}, {handle}, table);
  writer.Node("HASHTABLE_FIND", {handle, keys, other}, {found});
  writer.EndSubgraph({keys, other}, {found});
  const int inner = writer.Tensor({1}, "type: RESOURCE");
  writer.Node("HASHTABLE", {}, {inner}, table);
  writer.Node(
      "HASHTABLE_IMPORT",
      {inner, writer.Constant<int64_t>({1}, {7}, "type: INT64"),
       writer.Stored({1}, std::string("\1\0\0\0\14\0\0\0\21\0\0\0seven", 17), "type: STRING")},
      {});
  const auto runner = Runner::Open(ModelFrom(writer.EndSubgraph({}, {}).Finish()),
                                   PolicyOf({Isolated("{name: 'cpu'}")}))
                          .value();
  runner->typed_input<int64_t>(0)[1] = 7;
  for (const std::string& word : {std::string("a"), std::string(100'000, 'b'), std::string()}) {
    ASSERT_EQ(runner->SetStrings(1, {word}), absl::OkStatus());
    for (int run = 0; run < 2; ++run) {
      ASSERT_EQ(runner->Run(), absl::OkStatus());
      EXPECT_THAT(runner->GetStrings(0).value(), ElementsAre(word, "seven"));
    }
    KillTheChild();
  }
  ASSERT_EQ(runner->ReplaceSettings(KernelsOnly()), absl::OkStatus());
  ASSERT_EQ(runner->Run(), absl::OkStatus());
  EXPECT_THAT(runner->GetStrings(0).value(), ElementsAre("", "seven"));
}

TEST_F(Isolation, AVariableThatIsAnInputAdvancesOncePerCall) {
  ModelWriter writer;
  const int x = writer.Tensor({1, 1});
  const int total = writer.Tensor({1, 1}, "is_variable: true");
  const int one = writer.Constant<float>({1, 1}, {1});
  const int y = writer.Op("RNN", {x, one, one, writer.Constant<float>({1}, {0}), total});
  const auto runner = Runner::Open(ModelFrom(writer.EndSubgraph({x, total}, {y}).Finish()),
                                   IsolatedPolicy("fault:crash;from_run:3"))
                          .value();
  for (const float expected : {1.F, 2.F, 3.F, 4.F}) {
    EXPECT_THAT(RunWith(*runner, 2), ElementsAre(expected));
    EXPECT_EQ(*runner->typed_input<float>(1), expected);
  }
}

TEST_F(Isolation, LargeVariablesSurviveACrashAtAnyRun) {
  constexpr int kValues = 50'000;
  ModelWriter writer;
  const int x = writer.Tensor({kValues});
  const int handle = writer.Tensor({}, "type: RESOURCE");
  const int last = writer.Tensor({kValues});
  writer.Node("CALL_ONCE", {}, {}, Options("CallOnce", "init_subgraph_index: 1"));
  writer.Node("VAR_HANDLE", {}, {handle});
  writer.Node("READ_VARIABLE", {handle}, {last});
  const int total = writer.Op("ADD", {last, x});
  writer.Node("ASSIGN_VARIABLE", {handle, total}, {});
  writer.EndSubgraph({x}, {total});
  const int inner = writer.Tensor({}, "type: RESOURCE");
  writer.Node("VAR_HANDLE", {}, {inner});
  const int zeros = writer.Op("FILL", {writer.Ints({kValues}), writer.Constant<float>({}, {0})});
  writer.Node("ASSIGN_VARIABLE", {inner, zeros}, {});
  const Model model = ModelFrom(writer.EndSubgraph({}, {}).Finish());
  for (int from_run = 2; from_run <= 5; ++from_run) {
    const auto runner =
        Runner::Open(model, IsolatedPolicy(absl::StrCat("fault:crash;from_run:", from_run)))
            .value();
    std::fill_n(runner->typed_input<float>(0), kValues, 1.F);
    for (int run = 1; run <= 6; ++run) {
      ASSERT_EQ(runner->Run(), absl::OkStatus());
      ASSERT_THAT(ValuesOf(runner->output(0)), Each(run));
    }
    EXPECT_THAT(Attempts(*runner), Contains("a crashed"));
  }
}

TEST_F(Isolation, SettingsMayBeReplacedIntoAndOutOfIt) {
  for (const State state : {State::kResource, State::kCarried}) {
    const auto runner = OpenWith(state, PolicyOf({kXnnpack}));
    const auto oracle = OpenWith(state, KernelsOnly());
    const float* const input = runner->typed_input<float>(0);
    for (const bool isolates : {true, false, true}) {
      EXPECT_EQ(RunWith(*runner, 1), RunWith(*oracle, 1));
      ASSERT_EQ(runner->ReplaceSettings(PolicyOf({isolates ? Isolated(kXnnpack) : kXnnpack})),
                absl::OkStatus());
      EXPECT_EQ(RunWith(*runner, 2), RunWith(*oracle, 2));
      EXPECT_EQ(runner->record().is_isolated, isolates);
      EXPECT_EQ(runner->typed_input<float>(0), input);
    }
  }
}

TEST_F(Isolation, AnInstantStartMovesIntoItWithItsState) {
  const auto runner = OpenWith(State::kResource, IsolatedPolicy("", "startup: INSTANT"));
  const auto oracle = OpenWith(State::kResource, KernelsOnly());
  EXPECT_EQ(RunWith(*runner, 1), RunWith(*oracle, 1));
  runner->Settle();
  EXPECT_EQ(RunWith(*runner, 2), RunWith(*oracle, 2));
  EXPECT_TRUE(runner->record().is_isolated);
}

TEST_F(Isolation, TheGuardReplaysFromTheStateBeforeTheRun) {
  const auto runner = OpenWith(State::kResource, IsolatedPolicy("", "guard: {replay_share: 1}"));
  const auto oracle = OpenWith(State::kResource, KernelsOnly());
  for (int run = 1; run <= 20; ++run) {
    for (Runner* each : {runner.get(), oracle.get()}) {
      ASSERT_EQ(each->ResizeInput(0, {1 + run / 4, 2}), absl::OkStatus());
    }
    EXPECT_EQ(RunWith(*runner, run), RunWith(*oracle, run));
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  EXPECT_THAT(Attempts(*runner), ElementsAre("a ok"));
}

TEST_F(Isolation, TheAppsBuffersAreFilledWhetherOrNotTheyAreShared) {
  const auto runner = OpenWith(State::kNone, IsolatedPolicy("fault:crash;from_run:6"));
  for (int frame = 0; frame < 8; ++frame) {
    const SharedBuffer shared = SharedBuffer::Create(16).value();
    float plain[4] = {};
    float* const values = frame % 2 == 0 ? plain : static_cast<float*>(shared.data());
    ASSERT_EQ(runner->BindInput(0, values, 8), absl::OkStatus());
    ASSERT_EQ(runner->BindOutput(0, values + 2, 8), absl::OkStatus());
    values[0] = values[1] = static_cast<float>(frame);
    ASSERT_EQ(runner->Run(), absl::OkStatus());
    EXPECT_THAT(std::vector(values, values + 4),
                ElementsAre(frame, frame, 2 * frame + 2, 2 * frame + 4));
  }
  EXPECT_THAT(Attempts(*runner), ElementsAre("a crashed", "xnnpack ok"));
}

TEST_F(Isolation, BuffersThatComeAndGoDoNotPileUpInTheChild) {
  const auto runner = OpenWith(State::kNone, PolicyOf({Isolated(kXnnpack)}));
  std::set<size_t> counts;
  for (int frame = 0; frame < 50; ++frame) {
    const SharedBuffer output = SharedBuffer::Create(8).value();
    ASSERT_EQ(runner->BindOutput(0, output.data(), output.capacity()), absl::OkStatus());
    EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
    const std::string maps = ProcFile(absl::StrCat(Children().at(0), "/maps"));
    counts.insert(std::vector<std::string>(absl::StrSplit(maps, "memfd:gearbox")).size());
  }
  EXPECT_LT(*counts.rbegin(), 12);
}

TEST_F(Isolation, ADeadlineEndsEvenARunThatHangsAndCostsNothingUnlessThatKeepsHappening) {
  RunnerOptions options;
  options.state_dir = NewFolder();
  const Model model = SmallModel(Memory::kResource);
  const auto runner = Runner::Open(model, IsolatedPolicy(kHangsOnTrigger), options).value();
  const auto oracle = Runner::Open(model, KernelsOnly()).value();
  for (int round = 0; round < 4; ++round) {
    EXPECT_EQ(RunWith(*runner, 1), RunWith(*oracle, 1));
    EXPECT_THAT(Attempts(*runner), ElementsAre("a ok"));
    *runner->typed_input<float>(0) = kTrigger;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
    EXPECT_EQ(runner->Run({deadline}).code(), absl::StatusCode::kDeadlineExceeded);
  }
  EXPECT_EQ(RunWith(*runner, 2), RunWith(*oracle, 2));
  EXPECT_THAT(Attempts(*runner), ElementsAre("a timed_out", "xnnpack ok"));
  EXPECT_THAT(ListQuarantines(options.state_dir).value(), IsEmpty());
}

// Each frame has a buffer of its own and runs asynchronously, while another thread does all that
// may be done from any thread, and kills children.
TEST_F(Isolation, NothingThatHappensAroundAFrameLoopLosesOrRepeatsAStep) {
  for (const State state : {State::kVariableTensor, State::kResource, State::kCarried}) {
    const Service service(PolicyOf(
        {Isolated(Faulty("a", "fault:crash;from_run:40")), Isolated(kXnnpack), Faulty("b", "")},
        absl::StrCat(kUnvalidated, ", rules: [{when: [{variable: 'app.b'}], prefer: ['b']}]")));
    const auto runner = service.Open(ModelWith(state)).value();
    if (state == State::kCarried) ASSERT_EQ(runner->CarryOver(1, *runner, 1), absl::OkStatus());
    const auto oracle = OpenWith(state, KernelsOnly());
    std::atomic<bool> is_over{false};
    std::thread other([&] {
      std::mt19937 random(1);
      for (int turn = 0; turn < 60; ++turn) {
        std::this_thread::sleep_for(std::chrono::microseconds(random() % 8000));
        const unsigned choice = random() % 6;
        if (choice == 0) EXPECT_EQ(service.TrimMemory(), absl::OkStatus());
        if (choice == 1) {
          EXPECT_EQ(service.UpdateAttributes({{"app.b", turn % 3 == 0 ? "1" : ""}}),
                    absl::OkStatus());
        }
        for (const pid_t child : choice == 2 ? Children() : std::vector<pid_t>())
          kill(child, SIGKILL);
        if (choice > 2) runner->Cancel();
      }
      is_over = true;
    });
    const SharedBuffer shared = SharedBuffer::Create(8).value();
    float plain[2][2];
    for (int frame = 0; !is_over; ++frame) {
      float* const input = frame % 2 == 0 ? plain[0] : static_cast<float*>(shared.data());
      input[0] = input[1] = static_cast<float>(frame % 3 - 1);
      EXPECT_EQ(runner->BindInput(0, input, 8), absl::OkStatus());
      EXPECT_EQ(runner->BindOutput(0, plain[1], 8), absl::OkStatus());
      const auto check = [&](const absl::Status& status) {
        if (absl::IsCancelled(status)) return;
        ASSERT_EQ(status, absl::OkStatus());
        std::copy_n(input, 2, oracle->typed_input<float>(0));
        ASSERT_EQ(oracle->Run(), absl::OkStatus());
        EXPECT_EQ(std::vector(plain[1], plain[1] + 2), ValuesOf(oracle->output(0)));
      };
      EXPECT_EQ(runner->RunAsync(check), absl::OkStatus());
      runner->Wait();
      if (HasFailure()) break;
    }
    other.join();
  }
}

TEST_F(Isolation, TrimmingKeepsTheChildAndTheState) {
  const auto runner =
      OpenWith(State::kVariableTensor, PolicyOf({Isolated(kXnnpack)}, "strict: true"));
  const auto oracle = OpenWith(State::kVariableTensor, KernelsOnly());
  const std::vector<pid_t> child = Children();
  for (int run = 0; run < 3; ++run) {
    EXPECT_EQ(RunWith(*runner, run), RunWith(*oracle, run));
    ASSERT_EQ(runner->TrimMemory(), absl::OkStatus());
  }
  EXPECT_EQ(Children(), child);
}

TEST_F(Isolation, TheAppsProfilerAndObserverHearFromTheChild) {
  struct Listener : NodeProfiler, DelegateObserver {
    void OnNodeTimed(int /*subgraph*/, int /*node*/, std::chrono::nanoseconds /*time*/) override {
      ++nodes;
    }
    void OnNodeRefused(const TfLiteContext* subgraph, int node, std::string_view reason) override {
      refusals.insert(absl::StrCat(node, " of ", subgraph->tensors_size > 0, ": ", reason));
    }
    int nodes = 0;
    std::set<std::string> refusals;
  };
  const auto listener = std::make_shared<Listener>();
  RunnerOptions options;
  options.profiler = listener.get();
  options.observer = listener;
  const Settings settings = PolicyOf(
      {Isolated(kXnnpack)}, "rules: [{keep_off: [{candidates: ['xnnpack'], ops: ['MUL']}]}]");
  const auto runner = Runner::Open(SmallModel(), settings, options).value();
  EXPECT_THAT(RunWith(*runner, 2), ElementsAre(4, 7));
  EXPECT_EQ(listener->nodes, 2);
  EXPECT_THAT(listener->refusals, ElementsAre("1 of 1: the policy keeps it off this back end"));
}

}  // namespace
}  // namespace gearbox::testing
