// What only an app with an open runner can do to an experiment.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>

#include "absl/strings/str_cat.h"
#include "acceleration/experiments/events.h"
#include "tests/acceleration/runner_support.h"

namespace gearbox::testing {
namespace {

using ::testing::HasSubstr;

Settings PolicyWith(const std::string& arms, int revision) {
  return PolicyOf({kXnnpack}, absl::StrCat("revision: ", revision,
                                           ", experiments: [{key: 'trial', arms: [", arms, "]}]"));
}

RunnerOptions InArm(const char* arm) {
  RunnerOptions options;
  options.state_dir = NewFolder();
  options.forced_arms["trial"] = arm;
  options.model_variants.Add("summing", SmallModel(Memory::kResource));
  return options;
}

TEST(ExperimentRunnerTest, AnOpenRunnerKeepsItsModelAndSetsNoArmApart) {
  constexpr char kArms[] = "{name: 'a'}, {name: 'b', model: 'summing'}";
  for (const char* arm : {"a", "b"}) {
    const RunnerOptions options = InArm(arm);
    const Settings shipped = PolicyWith(kArms, 1);
    auto runner = Runner::Open(SmallModel(), shipped, options).value();
    const DecisionRecord first = runner->record();
    const bool is_variant = first.experiments.at(0).arm == "b";
    EXPECT_EQ(first.model_variant, is_variant ? "summing" : "");

    ASSERT_TRUE(runner->ReplaceSettings(PolicyWith(kArms, 2)).ok());
    EXPECT_THAT(runner->record().experiments, ::testing::IsEmpty());
    EXPECT_EQ(runner->record().model_variant, first.model_variant);
    EXPECT_EQ(runner->record().model_fingerprint, first.model_fingerprint);
    EXPECT_EQ(RunWith(*runner, 1) != RunWith(*runner, 1), is_variant);

    runner = Runner::Open(SmallModel(), shipped, options).value();
    EXPECT_EQ(runner->record().experiments.size(), 1);
    EXPECT_EQ(runner->record().model_variant, first.model_variant);
  }
}

TEST(ExperimentRunnerTest, MetricsMayComeFromAnyThread) {
  const RunnerOptions options = InArm("b");
  auto runner =
      Runner::Open(SmallModel(), PolicyWith("{name: 'a'}, {name: 'b'}", 1), options).value();
  const auto log = [&] {
    for (int i = 0; i < 1000; ++i) ASSERT_TRUE(runner->LogMetric({"m", Better::kHigher}, 2).ok());
  };
  std::thread first(log), second(log);
  for (int run = 0; run < 100; ++run) RunWith(*runner, run);
  first.join();
  second.join();
  EXPECT_THAT(ExportEvents(options.state_dir).value().lines, HasSubstr("m:higher:mean:2000:4000"));
}

}  // namespace
}  // namespace gearbox::testing
