// A child whose driver has damaged its memory. Its real replies are changed on their way to the
// app, which must neither crash nor give a wrong answer. GEARBOX_MUTANTS sets how many are tried.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <cstdlib>
#include <cstring>
#include <random>

#include "absl/strings/str_cat.h"
#include "acceleration/isolation/isolation.h"
#include "acceleration/validation/child.h"
#include "base/wire.h"
#include "runtime/model_state.h"
#include "tests/acceleration/runner_support.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {
namespace {

using ::testing::ElementsAre;

constexpr char kSeedVariable[] = "GEARBOX_TEST_DAMAGE";
constexpr int kRuns = 4;

bool is_child = false;

// Numbers take eight bytes each, and text may shift them.
void Damage(std::mt19937& random, std::string& bytes) {
  const size_t at =
      random() % 4 == 0 ? random() % (bytes.size() - 7) : random() % (bytes.size() / 8) * 8;
  int64_t word = 0;
  std::memcpy(&word, &bytes[at], sizeof word);
  const int64_t others[] = {0,        1,    -1,      word ^ 1,   word ^ 2,
                            word ^ 8, 1000, 1 << 20, 0xFFFFFFFF, INT64_MIN};
  std::memcpy(&bytes[at], &others[random() % std::size(others)], sizeof word);
}

// The seed chooses one of a child's messages after the two of its start.
void DamageIfChosen(std::string& message) {
  static const char* const kSeed = std::getenv(kSeedVariable);
  static unsigned sent = 0;
  std::mt19937 random(kSeed == nullptr ? 0 : std::atoi(kSeed));
  if (kSeed != nullptr && sent++ == 2 + random() % 14) Damage(random, message);
}

// Passes two values on. In a child, a large one makes it write on past its output.
TfLiteRegistration Overrunner() {
  TfLiteRegistration kernel = {};
  kernel.invoke = [](TfLiteContext* context, TfLiteNode* node) {
    const float* const input = context->tensors[node->inputs->data[0]].data.f;
    volatile float* output = context->tensors[node->outputs->data[0]].data.f;
    std::copy_n(input, 2, output);
    while (is_child && *input > 1000) *output++ = -1;
    return kTfLiteOk;
  };
  return kernel;
}

void AddOps(tflite::MutableOpResolver& ops) {
  const TfLiteRegistration kernel = Overrunner();
  ops.AddCustom("Overrunner", &kernel);
}

struct Listener : NodeProfiler, DelegateObserver {
  void OnNodeTimed(int subgraph, int node, std::chrono::nanoseconds /*time*/) override {
    EXPECT_TRUE(subgraph >= 0 && subgraph < 2 && node >= 0);
  }
  void OnNodeRefused(const TfLiteContext* subgraph, int node, std::string_view /*why*/) override {
    EXPECT_TRUE(subgraph->tensors_size > 0 && node >= 0 && node < 10);
  }
};

TEST(DamagedChild, NoReplyHarmsTheApp) {
  const char* wanted = std::getenv("GEARBOX_MUTANTS");
  const int mutants = wanted == nullptr ? 200 : std::atoi(wanted);
  const auto listener = std::make_shared<Listener>();
  const std::shared_ptr<const tflite::FlatBufferModel> models[] = {
      SmallModel(), SmallModel(Memory::kVariableTensor), SmallModel(Memory::kResource)};
  // Those limits end the wait for a message that claims to be longer than it is.
  const auto policy = [](bool validates) {
    return PolicyOf({Isolated(kXnnpack)},
                    absl::StrCat("guard: {run_timeout_ms: 200}, validation: {timeout_ms: 300, ",
                                 "enabled: ", validates ? "true" : "false", "}"));
  };
  int rejected = 0;
  for (int seed = 0; seed < mutants; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    setenv(kSeedVariable, std::to_string(seed).c_str(), 1);
    RunnerOptions options;
    options.state_dir = "off";
    options.observer = listener;
    options.profiler = seed % 2 == 0 ? listener.get() : nullptr;
    const auto runner = Runner::Open(models[seed % 3], policy(seed % 5 == 0), options).value();
    const auto oracle = Runner::Open(models[seed % 3], KernelsOnly()).value();
    for (int run = 0; run < kRuns; ++run) ASSERT_EQ(RunWith(*runner, run), RunWith(*oracle, run));
    rejected += runner->record().is_isolated ? 0 : 1;
  }
  unsetenv(kSeedVariable);
  EXPECT_GT(rejected, mutants / 4);
}

TEST(DamagedChild, NorDoDamagedVariables) {
  std::mt19937 random(1);
  for (const Memory memory : {Memory::kVariableTensor, Memory::kResource}) {
    const std::string file(SmallModel(memory)->bytes());
    const Loaded first(file);
    ASSERT_EQ(first->AllocateTensors(), kTfLiteOk);
    ASSERT_FALSE(first.Run().empty());
    ModelState state(*first.interpreter);
    wire::Writer out;
    ASSERT_EQ(state.EncodeVariablesOf(*first.interpreter, out), absl::OkStatus());
    const std::string whole = out.Take();
    for (size_t size = 0; size < whole.size(); ++size) {
      EXPECT_FALSE(state.Decode(whole.substr(0, size), ""));
    }
    for (int mutant = 0; mutant < 1000; ++mutant) {
      std::string bytes = whole;
      Damage(random, bytes);
      if (!state.Decode(bytes, "")) continue;
      const Loaded next(file);
      ASSERT_EQ(next->AllocateTensors(), kTfLiteOk);
      state.Restore(*next.interpreter);
      next.Run();
    }
  }
}

TEST(DamagedChild, AnOverrunOfAnOutputDoesNotReachTheState) {
  ModelWriter writer;
  const int x = writer.Tensor({1, 2});
  const int one = writer.Constant<float>({2, 2}, {1, 0, 0, 1});
  const int total = writer.Op("RNN", {x, one, one, writer.Constant<float>({2}, {0, 0}),
                                      writer.Tensor({1, 2}, "is_variable: true")});
  const int y = writer.Tensor({1, 2});
  writer.Node("Overrunner", {total}, {y});
  const auto model = ModelFrom(writer.EndSubgraph({x}, {y}).Finish());
  RunnerOptions options;
  AddOps(options.custom_ops);
  const auto runner =
      Runner::Open(model, PolicyOf({Isolated(kXnnpack), "{name: 'cpu'}"}), options).value();
  const auto oracle = Runner::Open(model, KernelsOnly(), options).value();
  // Each new buffer is mapped beside those that the child already has.
  std::vector<SharedBuffer> outputs;
  for (const int seed : {1, 2, 3, 4000, 5}) {
    const SharedBuffer& output = outputs.emplace_back(SharedBuffer::Create(8).value());
    ASSERT_EQ(runner->BindOutput(0, output.data(), output.capacity()), absl::OkStatus());
    EXPECT_EQ(RunWith(*runner, seed), RunWith(*oracle, seed));
  }
  for (const SharedBuffer& output : outputs) EXPECT_GT(*static_cast<float*>(output.data()), 0);
  EXPECT_THAT(Attempts(*runner), ElementsAre("xnnpack crashed", "cpu ok"));
}

}  // namespace
}  // namespace gearbox::testing

// In place of the C library's, for all of this program.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t send(int socket, const void* bytes, size_t size, int flags) {
  std::string message(static_cast<const char*>(bytes), size);
  if (gearbox::testing::is_child) gearbox::testing::DamageIfChosen(message);
  return sendto(socket, message.data(), size, flags, nullptr, 0);
}

int main(int argc, char** argv) {
  gearbox::testing::is_child = true;
  gearbox::ServeValidationIfAsked(argc, argv, gearbox::testing::AddOps);
  gearbox::testing::is_child = false;
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
