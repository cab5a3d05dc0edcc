// The CPU engine's planner: how it cuts paths, and which stages it makes of a model.

#include <map>
#include <random>

#include "delegates/cpu/plan/cuts.h"
#include "gmock/gmock.h"
#include "tests/delegates/live_model.h"

namespace gearbox::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pair;
using ::testing::Pointwise;

// Only its sizes and traits matter.
struct SizedLayer : cpu::Layer {
  SizedLayer(const compute::Kernels& kernels, const cpu::Image& from, const cpu::Image& to)
      : Layer(kernels, from, to) {
    traits.weight_bytes = int64_t{4} * from.channels * to.channels;
    traits.cycles = to.elements() * from.channels / 16;
    traits.channel_step = 16;
  }
  void Run(const cpu::Job& /*job*/) const override {}
};

class Planner : public ::testing::Test {
 protected:
  void SetUp() override {
    if (compute::BestKernels() == nullptr) GTEST_SKIP() << "the engine has no kernels here";
  }

  // Pointwise layers on a square image, from each number of channels to the next.
  static cpu::Layers PathOf(int side, const std::vector<int>& channels) {
    cpu::Layers path;
    for (size_t at = 1; at < channels.size(); ++at) {
      path.push_back(std::make_unique<SizedLayer>(*compute::BestKernels(),
                                                  cpu::Image{1, side, side, channels[at - 1]},
                                                  cpu::Image{1, side, side, channels[at]}));
    }
    return path;
  }

  static std::vector<int> Ends(const cpu::Layers& path) {
    std::vector<int> ends;
    for (const cpu::Cut& cut : cpu::CutIntoChains(path, 1)) ends.push_back(cut.end);
    return ends;
  }

  struct Recorder : DelegateObserver {
    void OnNodeRefused(const TfLiteContext*, int node, std::string_view reason) override {
      refusals[node] = reason;
    }
    void OnOpTimed(const TfLiteContext*, std::string_view name, std::chrono::nanoseconds) override {
      stages.emplace_back(name);
    }

    std::map<int, std::string> refusals;
    std::vector<std::string> stages;
  };

  // Runs the model on CpuPlugin at each shape, and compares it with the plain kernels. The stages
  // are those of the last run.
  static Recorder Run(const std::string& model, const std::vector<std::vector<int>>& shapes) {
    const auto recorder = std::make_shared<Recorder>();
    const auto plugin = *PluginRegistry::Global().Create(
        "CpuPlugin", ParseJsonSettings("{}")->tflite_settings(), {{}, recorder, true});
    const tflite::TfLiteDelegatePtr delegate = plugin->Create();
    const Loaded subject(model);
    const Loaded reference(model);
    EXPECT_EQ(subject->ModifyGraphWithDelegate(delegate.get()), kTfLiteOk);
    for (const std::vector<int>& shape : shapes) {
      EXPECT_TRUE(Resize(*subject.interpreter, shape) && Resize(*reference.interpreter, shape));
      recorder->stages.clear();
      EXPECT_THAT(subject.Run(), Pointwise(FloatNear(1e-4), reference.Run()));
    }
    return *recorder;
  }

  int FullyConnected(int x, int from, int to, const std::string& fields = "") {
    std::vector<float> weights(size_t{1} * from * to);
    for (size_t at = 0; at < weights.size(); ++at)
      weights[at] = static_cast<float>(at % 7) / 64 - 0.05F;
    return writer_.Op("FULLY_CONNECTED", {x, writer_.Constant({to, from}, weights)}, fields);
  }

  ModelWriter writer_;
};

TEST_F(Planner, CutsWhereTheTensorIsNarrow) {
  EXPECT_THAT(Ends(PathOf(112, {16, 96, 96, 96, 8, 96, 96, 96, 16})), ElementsAre(4, 8));
}

TEST_F(Planner, CutsBeforeALayerThatNeedsAllItsInput) {
  const cpu::Layers path = PathOf(112, {16, 96, 16});
  EXPECT_THAT(Ends(path), ElementsAre(2));
  path[1]->traits.image_quantizing = cpu::ImageQuantizing::kSymmetric;
  EXPECT_THAT(Ends(path), ElementsAre(1, 2));
}

TEST_F(Planner, SharesOnePixelByChannelsAndASmallLayerNotAtAll) {
  const cpu::Division large = cpu::CutIntoChains(PathOf(1, {2048, 2048}), 4).at(0).division;
  EXPECT_TRUE(large.by_channels);
  EXPECT_EQ(large.tasks, 4);
  EXPECT_EQ(cpu::CutIntoChains(PathOf(4, {16, 16}), 4).at(0).division.tasks, 1);
}

TEST_F(Planner, AnyPathIsCoveredByChainsThatCanRun) {
  std::mt19937 random(1);
  const auto up_to = [&random](int most) { return static_cast<int>(1 + random() % most); };
  for (int round = 0; round < 300; ++round) {
    std::vector<int> channels(1 + up_to(15));
    for (int& count : channels) count = up_to(400);
    const int side = up_to(120);
    const cpu::Layers path = PathOf(side, channels);
    int begin = 0;
    for (const auto& [end, division] : cpu::CutIntoChains(path, up_to(8))) {
      ASSERT_GT(end, begin);
      EXPECT_LE(end - begin, division.by_channels ? 1 : cpu::kLongestChain);
      EXPECT_GE(division.tasks, 1);
      EXPECT_LE(division.tasks, division.by_channels ? channels[end] / 16 : side);
      begin = end;
    }
    EXPECT_EQ(begin, path.size());
  }
}

TEST_F(Planner, ChainsLayersAndMakesEpiloguesOfWhatFollowsThem) {
  const int x = writer_.Tensor({4096, 16});
  const int wide = writer_.Op("HARD_SWISH", {FullyConnected(x, 16, 96)});
  const int y = writer_.Op("ADD", {FullyConnected(wide, 96, 16), x}, Options("Add", ""));
  EXPECT_THAT(Run(writer_.EndSubgraph({x}, {y}).Finish(), {{3, 16}, {4096, 16}}).stages,
              ElementsAre("Pointwise + Pointwise"));
}

TEST_F(Planner, ATensorThatIsAlsoAnOutputEndsItsChain) {
  const int x = writer_.Tensor({4096, 16});
  const int wide = FullyConnected(x, 16, 96);
  const int y = FullyConnected(wide, 96, 16);
  EXPECT_THAT(Run(writer_.EndSubgraph({x}, {wide, y}).Finish(), {{4096, 16}}).stages,
              ElementsAre("Pointwise", "Pointwise"));
}

TEST_F(Planner, CopiesAReshapeOnlyIfTheHostHoldsItsResult) {
  const int x = writer_.Tensor({8, 32});
  const int rows = writer_.Op("RESHAPE", {x, writer_.Ints({-1, 16})});
  const int y = writer_.Op("RESHAPE", {FullyConnected(rows, 16, 24), writer_.Ints({-1})});
  EXPECT_THAT(Run(writer_.EndSubgraph({x}, {y}).Finish(), {{8, 32}, {5, 32}}).stages,
              ElementsAre("Pointwise", "Copy"));
}

TEST_F(Planner, LeavesOtherNodesToTheHostAndSaysWhy) {
  const int x = writer_.Tensor({8, 16});
  const int sine = writer_.Op("SIN", {FullyConnected(x, 16, 16)});
  const int product = writer_.Op("FULLY_CONNECTED", {sine, x});
  const int y = FullyConnected(product, 8, 16);
  const Recorder seen = Run(writer_.EndSubgraph({x}, {y}).Finish(), {{8, 16}});
  EXPECT_THAT(seen.stages, ElementsAre("Pointwise", "Pointwise"));
  EXPECT_THAT(seen.refusals,
              ElementsAre(Pair(1, HasSubstr("no kernel")), Pair(2, HasSubstr("not constant"))));
}

}  // namespace
}  // namespace gearbox::testing
