// Outputs that are carried over to inputs. The oracle is a runner on the CPU kernels, whose state
// the test copies by hand.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "acceleration/validation/child.h"
#include "base/pages.h"
#include "delegates/testing/fault_plugin.h"
#include "tests/acceleration/runner_support.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

constexpr int kLength = 8;

// How a model makes the new cache of the old one.
enum class Update {
  kRows,
  kColumns,
  kBetweenReshapes,
  kScatter,
  kScatterOfRows,  // As PyTorch's index_copy is exported.
  kScatterThatAdds,
  kAtFloatPosition,  // In place, but its region cannot be known beforehand.
  kOldIsReadLater,
  kWhole,  // As an RNN does.
};

std::string Port(const std::string& name, int tensor) {
  return absl::StrCat("{name: '", name, "', tensor_index: ", tensor, "},");
}

// Adds a subgraph that writes `count` rows of x to the cache at a position, and gives its
// signature. y depends on the whole cache, and passes through the custom op "Gate".
std::string AddStep(ModelWriter& writer, Update update, const std::string& key, int subgraph,
                    int count) {
  const bool by_columns = update == Update::kColumns;
  const std::vector<int> shape = by_columns ? std::vector{2, kLength} : std::vector{kLength, 2};
  const int x = writer.Tensor(by_columns ? std::vector{2, count} : std::vector{count, 2});
  const int position = writer.Tensor({1}, "type: INT32");
  const int cache = writer.Tensor(shape);
  const int next = writer.Tensor(shape);
  int offset = position;
  if (update == Update::kAtFloatPosition) {
    offset = writer.Tensor({1}, "type: INT32");
    writer.Node("CAST", {writer.Op("CAST", {position})}, {offset});
  }
  const int start = writer.Tensor({2}, "type: INT32");
  const int zero = writer.Ints({0});
  writer.Node("CONCATENATION", {by_columns ? zero : offset, by_columns ? offset : zero}, {start},
              Options("Concatenation", "axis: 0"));
  const int rows = writer.Op("MUL", {x, writer.Constant<float>({1}, {2})});
  if (update == Update::kWhole) {
    const int faded = writer.Op("MUL", {cache, writer.Constant<float>({1}, {0.5})});
    writer.Node("ADD", {faded, writer.Op("SUM", {rows, zero})}, {next});
  } else if (update == Update::kBetweenReshapes) {
    const int old = writer.Op("RESHAPE", {cache, writer.Ints(shape)});
    writer.Node("RESHAPE",
                {writer.Op("DYNAMIC_UPDATE_SLICE", {old, rows, start}), writer.Ints(shape)},
                {next});
  } else if (update == Update::kScatter || update == Update::kScatterThatAdds) {
    writer.Node("STABLEHLO_SCATTER", {cache, start, rows}, {next},
                "builtin_options_2_type: StablehloScatterOptions, builtin_options_2: {"
                "update_window_dims: [0, 1], inserted_window_dims: [], index_vector_dim: 0, "
                "scatter_dims_to_operand_dims: [0, 1], update_computation_subgraph_index: 2}");
  } else if (update == Update::kScatterOfRows) {
    const int steps = writer.Constant<int32_t>(
        {count, 1}, count == 1 ? std::vector{0} : std::vector{2, -1, 0}, "type: INT32");
    const int indices = writer.Tensor({count, 1}, "type: INT32");
    writer.Node("ADD", {steps, position}, {indices});
    writer.Node("STABLEHLO_SCATTER", {cache, indices, rows}, {next},
                "builtin_options_2_type: StablehloScatterOptions, builtin_options_2: {"
                "update_window_dims: [1], inserted_window_dims: [0], index_vector_dim: 1, "
                "scatter_dims_to_operand_dims: [0], update_computation_subgraph_index: 2}");
  } else {
    writer.Node("DYNAMIC_UPDATE_SLICE", {cache, rows, start}, {next});
  }
  const int seen = update == Update::kOldIsReadLater ? writer.Op("SUB", {next, cache}) : next;
  const int y = writer.Op("Gate", {writer.Op("SUM", {seen, writer.Ints({by_columns ? 1 : 0})})});
  writer.EndSubgraph({x, position, cache}, {y, next});
  return absl::StrCat("{signature_key: '", key, "', subgraph_index: ", subgraph, ", inputs: [",
                      Port("x", x), Port("position", position), Port("cache", cache),
                      "], outputs: [", Port("y", y), Port("cache", next), "]},");
}

std::shared_ptr<const tflite::FlatBufferModel> CachingModel(Update update) {
  ModelWriter writer;
  std::string signatures = AddStep(writer, update, "prefill", 0, 3);
  signatures += AddStep(writer, update, "decode", 1, 1);
  const std::vector<int> pair = {writer.Tensor({}), writer.Tensor({})};
  if (update == Update::kScatter || update == Update::kScatterOfRows)
    writer.EndSubgraph(pair, {pair[1]});
  if (update == Update::kScatterThatAdds) writer.EndSubgraph(pair, {writer.Op("ADD", pair)});
  return ModelFrom(writer.Finish(absl::StrCat("version: 3, signature_defs: [", signatures, "]")));
}

// "Gate" passes its input on, but fails this many times first.
int gate_failures = 0;

// A plugin that lets the runner lend it memory, as the GPU's does.
class Borrower : public PluginRegistry::Plugin {
 public:
  explicit Borrower(std::unique_ptr<PluginRegistry::Plugin> inner) : inner_(std::move(inner)) {}

  tflite::TfLiteDelegatePtr Create() override { return inner_->Create(); }
  int GetDelegateErrno(TfLiteDelegate* /*delegate*/) override { return 0; }
  bool LeavesInputsIntact() const override { return true; }

 private:
  std::unique_ptr<PluginRegistry::Plugin> inner_;
};

[[maybe_unused]] const bool kRegistered = PluginRegistry::Global().Register(
    "BorrowerPlugin", [](const tflite::TFLiteSettings&, const PluginContext& context) {
      return std::make_unique<Borrower>(MakeFaultPlugin(context.options));
    });

std::string Borrowing(const std::string& name, const std::string& options) {
  std::string candidate = Faulty(name, options);
  return candidate.replace(candidate.find("Fault"), 5, "Borrower");
}

void AddGate(tflite::MutableOpResolver& resolver) {
  TfLiteRegistration gate = {};
  gate.prepare = [](TfLiteContext* context, TfLiteNode* node) {
    return context->ResizeTensor(context, &context->tensors[node->outputs->data[0]],
                                 TfLiteIntArrayCopy(context->tensors[node->inputs->data[0]].dims));
  };
  gate.invoke = [](TfLiteContext* context, TfLiteNode* node) {
    if (gate_failures > 0 && gate_failures-- > 0) return kTfLiteError;
    const TfLiteTensor& input = context->tensors[node->inputs->data[0]];
    std::copy_n(input.data.raw, input.bytes, context->tensors[node->outputs->data[0]].data.raw);
    return kTfLiteOk;
  };
  resolver.AddCustom("Gate", &gate);
}

std::unique_ptr<Runner> Open(const std::shared_ptr<const tflite::FlatBufferModel>& model,
                             const Settings& settings) {
  RunnerOptions options;
  AddGate(options.custom_ops);
  return Runner::Open(model, settings, options).value();
}

std::vector<float> ValuesOf(const TfLiteTensor* tensor) {
  const size_t count = tensor->bytes / sizeof(float);
  return {tensor->data.f, tensor->data.f + count};
}

absl::Status Step(Entry& entry, int position) {
  for (size_t i = 0; i < entry.input("x")->bytes / sizeof(float); ++i) {
    entry.typed_input<float>("x")[i] = static_cast<float>(position + i + 1) / 8;
  }
  *entry.typed_input<int32_t>("position") = position;
  return entry.Run();
}

// A prefill at position 0, and decodes at the others, beside the oracle.
class Conversation {
 public:
  Conversation(Update update, const Settings& settings)
      : model_(CachingModel(update)),
        runner_(Open(model_, settings)),
        oracle_(Open(model_, KernelsOnly())) {
    EXPECT_EQ(runner_->CarryOverByName().value_or(0), 1);
  }

  Runner& runner() { return *runner_; }
  Entry& entry(int position) { return EntryOf(*runner_, position); }
  const std::vector<float>& cache() const { return cache_; }

  void ExpectStep(int position) {
    SCOPED_TRACE(absl::StrCat("position ", position));
    ASSERT_EQ(Step(entry(position), position), absl::OkStatus());
    Entry& plain = EntryOf(*oracle_, position);
    std::copy(cache_.begin(), cache_.end(), plain.typed_input<float>("cache"));
    ASSERT_EQ(Step(plain, position), absl::OkStatus());
    cache_ = ValuesOf(plain.output("cache"));
    EXPECT_THAT(ValuesOf(entry(position).output("y")),
                Pointwise(FloatNear(1e-5), ValuesOf(plain.output("y"))));
    for (const TfLiteTensor* view : {entry(0).output("cache"), entry(3).output("cache")}) {
      EXPECT_THAT(ValuesOf(view), Pointwise(FloatNear(1e-5), cache_));
      EXPECT_EQ(view->data.raw, entry(3).input("cache")->data.raw);
    }
  }

  void Reset() {
    runner_->ResetState();
    std::fill(cache_.begin(), cache_.end(), 0.0F);
  }

 private:
  static Entry& EntryOf(Runner& runner, int position) {
    return position == 0 ? runner : *runner.Signature("decode").value();
  }

  std::shared_ptr<const tflite::FlatBufferModel> model_;
  std::unique_ptr<Runner> runner_;
  std::unique_ptr<Runner> oracle_;
  std::vector<float> cache_ = std::vector<float>(2 * kLength);
};

// The last is past the end. A slice is moved back from there, and a scatter is left out.
constexpr int kPositions[] = {0, 3, 4, 5, 6, 7, 20};

class EachUpdate : public ::testing::TestWithParam<Update> {};

TEST_P(EachUpdate, GivesTheOraclesAnswersOnEachKindOfBackEnd) {
  for (const Settings& settings :
       {KernelsOnly(), Settings(), PolicyOf({kXnnpack}), PolicyOf({Faulty("foreign", "")}),
        PolicyOf({Borrowing("gpu", "")}), PolicyOf({Isolated(kXnnpack)}),
        PolicyOf({Isolated(Faulty("foreign", ""))}), PolicyOf({Isolated(Borrowing("gpu", ""))})}) {
    Conversation conversation(GetParam(), settings);
    for (int round = 0; round < 2; ++round) {
      for (const int position : kPositions) conversation.ExpectStep(position);
      conversation.Reset();
      EXPECT_THAT(ValuesOf(conversation.entry(3).input("cache")), Each(0));
    }
    EXPECT_THAT(Attempts(conversation.runner()), ElementsAre(HasSubstr(" ok")));
  }
}

TEST_P(EachUpdate, GoesOnAfterAFaultInTheMiddle) {
  const std::string update_kept_off =
      ", rules: [{keep_off: [{candidates: ['first'], ops: ['DYNAMIC_UPDATE_SLICE', 'RESHAPE']}]}]";
  const std::tuple<std::string, std::string, const char*> cases[] = {
      {Faulty("first", "fault:fail;from_run:3"), "", "first execution_error"},
      {Faulty("first", "fault:nan;from_run:3"), "", "first wrong"},
      {Borrowing("first", "fault:nan;from_run:3"), "", "first wrong"},
      {Borrowing("first", "fault:nan;op:MUL;from_run:3"), update_kept_off, "first wrong"},
      {Isolated(Faulty("first", "fault:crash;from_run:3")), "", "first crashed"},
      {Isolated(Borrowing("first", "fault:crash;from_run:3")), update_kept_off, "first crashed"},
      {Isolated(Borrowing("first", "fault:nan;op:MUL;from_run:3")), update_kept_off, "first wrong"},
  };
  for (const auto& [candidate, rules, failure] : cases) {
    SCOPED_TRACE(candidate);
    Conversation conversation(GetParam(), PolicyOf({candidate, kXnnpack}, kUnvalidated + rules));
    for (const int position : kPositions) conversation.ExpectStep(position);
    EXPECT_THAT(Attempts(conversation.runner()), ElementsAre(failure, "xnnpack ok"));
  }
}

TEST_P(EachUpdate, GoesOnAfterAFailureThatFollowsTheUpdate) {
  Conversation conversation(GetParam(), PolicyOf({kXnnpack}));
  for (const int position : kPositions) {
    gate_failures = position == 5 ? 1 : 0;
    conversation.ExpectStep(position);
  }
  EXPECT_THAT(Attempts(conversation.runner()), ElementsAre("xnnpack execution_error", "cpu ok"));
}

TEST_P(EachUpdate, KeepsTheStateIfNoCandidateSucceeds) {
  Conversation conversation(GetParam(), PolicyOf({Faulty("foreign", ""), kXnnpack}));
  conversation.ExpectStep(0);
  conversation.ExpectStep(3);
  gate_failures = 3;
  EXPECT_FALSE(Step(conversation.entry(1), 1).ok());
  EXPECT_EQ(gate_failures, 0);
  EXPECT_EQ(ValuesOf(conversation.entry(1).input("cache")), conversation.cache());
  EXPECT_EQ(ValuesOf(conversation.entry(1).output("cache")), conversation.cache());
  conversation.ExpectStep(4);
}

TEST_P(EachUpdate, KeepsTheStateWhenTheSettingsAreReplaced) {
  Conversation conversation(GetParam(), PolicyOf({kXnnpack}));
  conversation.ExpectStep(0);
  conversation.ExpectStep(3);
  ASSERT_EQ(conversation.runner().ReplaceSettings(PolicyOf({Faulty("foreign", "")})),
            absl::OkStatus());
  conversation.ExpectStep(4);
  for (const std::string& candidate : {std::string(kXnnpack), Faulty("foreign", "")}) {
    ASSERT_EQ(conversation.runner().ReplaceSettings(PolicyOf({Isolated(candidate)})),
              absl::OkStatus());
    conversation.ExpectStep(5);
    EXPECT_TRUE(conversation.runner().record().is_isolated);
  }
}

INSTANTIATE_TEST_SUITE_P(CarryOver, EachUpdate,
                         ::testing::Values(Update::kRows, Update::kColumns,
                                           Update::kBetweenReshapes, Update::kScatter,
                                           Update::kScatterOfRows, Update::kScatterThatAdds,
                                           Update::kAtFloatPosition, Update::kOldIsReadLater,
                                           Update::kWhole));

TEST(CarryOver, ACacheStaysInOneBuffer) {
  for (const Update update : {Update::kRows, Update::kColumns, Update::kBetweenReshapes,
                              Update::kScatter, Update::kScatterOfRows}) {
    for (const Settings& settings :
         {KernelsOnly(), Settings(), PolicyOf({kXnnpack}),
          PolicyOf({Faulty("foreign", "fault:fail;from_run:3")}, kUnvalidated),
          PolicyOf({Isolated(kXnnpack)})}) {
      Conversation conversation(update, settings);
      const float* const memory = conversation.runner().typed_input<float>("cache");
      for (const int position : kPositions) {
        conversation.ExpectStep(position);
        EXPECT_EQ(conversation.runner().typed_input<float>("cache"), memory);
      }
    }
  }
}

// A prefill may have no other output in which the fault would show.
TEST(CarryOver, NanThatOnlyReachesTheCacheCondemnsTheCandidate) {
  ModelWriter writer;
  const int x = writer.Tensor({1});
  const int position = writer.Tensor({1}, "type: INT32");
  const int cache = writer.Tensor({kLength});
  const int next = writer.Op("DYNAMIC_UPDATE_SLICE", {cache, writer.Op("MUL", {x, x}), position});
  const auto model = ModelFrom(writer.EndSubgraph({x, position, cache}, {next}).Finish());
  RunnerOptions options;
  options.state_dir = NewFolder();
  const Settings settings = PolicyOf({Faulty("liar", "fault:nan;op:MUL;from_run:2")}, kUnvalidated);
  const auto runner = Runner::Open(model, settings, options).value();
  ASSERT_EQ(runner->CarryOver(0, *runner, 2), absl::OkStatus());
  for (int i = 0; i < 3; ++i) {
    *runner->typed_input<float>(0) = static_cast<float>(i + 1);
    *runner->typed_input<int32_t>(1) = i;
    ASSERT_EQ(runner->Run(), absl::OkStatus());
  }
  EXPECT_THAT(ValuesOf(runner->output(0)), ElementsAre(1, 4, 9, 0, 0, 0, 0, 0));
  EXPECT_EQ(Runner::Open(model, settings, options).value()->record().excluded.size(), 1);
}

TEST(CarryOver, EachCacheHasItsOwnRegion) {
  ModelWriter writer;
  std::vector<int> inputs = {writer.Tensor({1}), writer.Tensor({2}),
                             writer.Tensor({1}, "type: INT32"), writer.Tensor({1}, "type: INT32")};
  std::vector<int> outputs;
  for (const auto& [values, position] : {std::pair(0, 2), {0, 2}, {1, 2}, {0, 3}}) {
    inputs.push_back(writer.Tensor({4}));
    outputs.push_back(
        writer.Op("DYNAMIC_UPDATE_SLICE", {inputs.back(), inputs[values], inputs[position]}));
  }
  const auto model = ModelFrom(writer.EndSubgraph(inputs, outputs).Finish());
  const auto runner = Runner::Open(model, PolicyOf({Faulty("foreign", "")})).value();
  for (size_t i = 0; i < outputs.size(); ++i) {
    ASSERT_EQ(runner->CarryOver(i, *runner, 4 + i), absl::OkStatus());
  }
  *runner->typed_input<float>(0) = 5;
  std::fill_n(runner->typed_input<float>(1), 2, 6.0F);
  *runner->typed_input<int32_t>(2) = 1;
  *runner->typed_input<int32_t>(3) = 3;
  ASSERT_EQ(runner->Run(), absl::OkStatus());
  EXPECT_THAT(ValuesOf(runner->output(0)), ElementsAre(0, 5, 0, 0));
  EXPECT_THAT(ValuesOf(runner->output(1)), ElementsAre(0, 5, 0, 0));
  EXPECT_THAT(ValuesOf(runner->output(2)), ElementsAre(0, 6, 6, 0));
  EXPECT_THAT(ValuesOf(runner->output(3)), ElementsAre(0, 0, 0, 5));
}

#ifdef __linux__
TEST(CarryOver, PagesThatAreNotWrittenTakeNoMemory) {
  constexpr int kValues = 4 << 20;
  ModelWriter writer;
  const std::vector<int> inputs = {writer.Tensor({kValues}), writer.Tensor({1}),
                                   writer.Tensor({1}, "type: INT32")};
  const int next = writer.Op("DYNAMIC_UPDATE_SLICE", inputs);
  const auto model = ModelFrom(writer.EndSubgraph(inputs, {next}).Finish());
  for (const Settings& settings : {KernelsOnly(), Settings(), PolicyOf({kXnnpack}, "guard: {}")}) {
    const auto runner = Runner::Open(model, settings).value();
    ASSERT_EQ(runner->CarryOver(0, *runner, 0), absl::OkStatus());
    *runner->typed_input<float>(1) = 5;
    for (int i = 0; i < 3; ++i) {
      *runner->typed_input<int32_t>(2) = i;
      ASSERT_EQ(runner->Run(), absl::OkStatus());
    }
    EXPECT_EQ(runner->typed_output<float>(0)[2], 5);
    // It tells of pages that have only been read, too.
    std::vector<unsigned char> pages(runner->input(0)->bytes / PageBytes());
    ASSERT_EQ(mincore(runner->input(0)->data.raw, runner->input(0)->bytes, pages.data()), 0);
    EXPECT_LT(std::count(pages.begin(), pages.end(), 1), pages.size() / 4);
  }
}
#endif

TEST(CarryOver, TheAppMaySaveAndRestoreTheState) {
  for (const Update update : {Update::kRows, Update::kWhole}) {
    Conversation conversation(update, PolicyOf({Faulty("foreign", "")}));
    conversation.ExpectStep(0);
    Entry& decode = conversation.entry(3);
    ASSERT_EQ(Step(decode, 5), absl::OkStatus());
    std::copy(conversation.cache().begin(), conversation.cache().end(),
              decode.typed_input<float>("cache"));
    conversation.ExpectStep(3);
  }
}

TEST(CarryOver, JoinsPortsOneByOne) {
  const auto runner = Open(CachingModel(Update::kRows), {});
  Entry& prefill = *runner->Signature("prefill").value();
  Entry& decode = *runner->Signature("decode").value();
  ASSERT_EQ(prefill.CarryOver("cache", decode, "cache"), absl::OkStatus());
  ASSERT_EQ(decode.CarryOver("cache", decode, "cache"), absl::OkStatus());
  ASSERT_EQ(Step(prefill, 0), absl::OkStatus());
  ASSERT_EQ(Step(decode, 3), absl::OkStatus());
  EXPECT_THAT(ValuesOf(decode.output("y")), ElementsAre(3.25, 4.25));
  // The prefill's own input was not joined, so it starts afresh.
  EXPECT_THAT(ValuesOf(prefill.input("cache")), Each(0));
  ASSERT_EQ(Step(prefill, 0), absl::OkStatus());
  EXPECT_THAT(ValuesOf(prefill.output("y")), ElementsAre(2.25, 3));
}

TEST(CarryOver, AStateMayGrowAndBeResized) {
  ModelWriter writer;
  const int x = writer.Tensor({1});
  const int past = writer.Tensor({1}, "shape_signature: [-1]");
  const int all = writer.Op("CONCATENATION", {past, x}, Options("Concatenation", "axis: 0"));
  const auto runner =
      Runner::Open(ModelFrom(writer.EndSubgraph({x, past}, {all}).Finish())).value();
  ASSERT_EQ(runner->CarryOver(0, *runner, 1), absl::OkStatus());
  for (int round = 0; round < 2; ++round) {
    for (const float value : {1.0F, 2.0F, 3.0F}) {
      *runner->typed_input<float>(0) = value;
      ASSERT_EQ(runner->Run(), absl::OkStatus());
    }
    EXPECT_THAT(ValuesOf(runner->input(1)), ElementsAre(0, 1, 2, 3));
    runner->ResetState();
  }
  ASSERT_EQ(runner->ResizeInput(1, {2}), absl::OkStatus());
  ASSERT_EQ(runner->Run(), absl::OkStatus());
  EXPECT_THAT(ValuesOf(runner->output(0)), ElementsAre(0, 0, 3));
}

TEST(CarryOver, AQuantisedStateStartsAtItsZeroPoint) {
  ModelWriter writer;
  const std::string fields = "type: INT8, quantization: {scale: [0.5], zero_point: [-3]}";
  const int x = writer.Tensor({2}, fields);
  const int state = writer.Tensor({2}, fields);
  const int next = writer.Tensor({2}, fields);
  writer.Node("ADD", {x, state}, {next});
  const auto runner =
      Runner::Open(ModelFrom(writer.EndSubgraph({x, state}, {next}).Finish())).value();
  ASSERT_EQ(runner->CarryOver(0, *runner, 1), absl::OkStatus());
  std::fill_n(runner->typed_input<int8_t>(0), 2, -1);
  for (const int expected : {-1, 1, 3}) {
    ASSERT_EQ(runner->Run(), absl::OkStatus());
    EXPECT_EQ(runner->typed_output<int8_t>(0)[1], expected);
  }
  runner->ResetState();
  EXPECT_EQ(runner->typed_input<int8_t>(1)[1], -3);
}

TEST(CarryOver, RefusesWhatDoesNotFit) {
  const auto model = CachingModel(Update::kRows);
  const auto runner = Open(model, {});
  Entry& decode = *runner->Signature("decode").value();
  const auto refusal = [](const absl::Status& status) { return std::string(status.message()); };
  EXPECT_THAT(refusal(runner->CarryOver("cache", decode, "x")),
              HasSubstr("is float32 [8, 2], but input 2 'x' of 'decode' is float32 [1, 2]"));
  EXPECT_THAT(refusal(runner->CarryOver("none", decode, "x")), HasSubstr("no output is named"));
  EXPECT_THAT(refusal(runner->CarryOver("cache", decode, "none")), HasSubstr("no input is named"));
  EXPECT_THAT(refusal(runner->CarryOver(2, decode, 0)), HasSubstr("there is no output 2"));
  EXPECT_THAT(refusal(runner->CarryOver(1, decode, 3)), HasSubstr("there is no input 3"));
  EXPECT_THAT(refusal(runner->CarryOver("cache", *Open(model, {}), "cache")),
              HasSubstr("another runner"));
  EXPECT_THAT(refusal(Runner::Open(SmallModel()).value()->CarryOverByName().status()),
              HasSubstr("no output of a signature"));

  ModelWriter writer;
  const int x = writer.Tensor({2});
  const std::vector<int> outputs = {writer.Op("NEG", {x}), writer.Op("ABS", {x})};
  const auto two = Runner::Open(ModelFrom(writer.EndSubgraph({x}, outputs).Finish())).value();
  ASSERT_EQ(two->CarryOver(0, *two, 0), absl::OkStatus());
  EXPECT_THAT(refusal(two->CarryOver(1, *two, 0)), HasSubstr("would both go to one input"));
}

}  // namespace
}  // namespace gearbox::testing

int main(int argc, char** argv) {
  gearbox::ServeValidationIfAsked(argc, argv, gearbox::testing::AddGate);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
