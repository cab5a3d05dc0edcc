// What the command cannot show of a decision: history, laziness, and the candidates' insides.

#include "acceleration/policy/decision.h"

#include <fnmatch.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "configuration/settings_json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

using Names = std::vector<std::string>;

constexpr char kCandidates[] = R"(candidates: [
    {name: "gpu", tflite_settings: {delegate: GPU}},
    {name: "vendor", external: {path: "libv.so", options: "a:1"}, cache_directory: "/c"},
    {name: "fast", tflite_settings: {delegate: XNNPACK, xnnpack_settings: {num_threads: 3}}}])";

Decision Decided(absl::string_view json, const DecisionInputs& inputs = {}) {
  return Decide(ParseJsonSettings(json).value(), inputs).value();
}

Decision UnderRules(absl::string_view rules, const DecisionInputs& inputs = {}) {
  return Decided(absl::StrCat("{policy_version: 1, ", kCandidates, ", rules: [", rules, "]}"),
                 inputs);
}

Names NamesOf(const Decision& decision) {
  Names names;
  for (const Candidate& candidate : decision.candidates) names.push_back(candidate.name);
  return names;
}

DecisionInputs Barring(const std::string& kind) {
  DecisionInputs inputs;
  inputs.is_barred = [kind](const Candidate& candidate) {
    return candidate.kind == kind ? std::optional<std::string>("it crashed") : std::nullopt;
  };
  return inputs;
}

TEST(Decide, APolicysCandidatesCarryAllThatTheirPluginsNeed) {
  const Decision decision = UnderRules("{keep_off: [{candidates: ['fast'], ops: ['ADD']}]}");
  ASSERT_EQ(NamesOf(decision), (Names{"gpu", "vendor", "fast", "cpu"}));
  EXPECT_TRUE(decision.fall_back_on_compilation_error && decision.fall_back_on_execution_error &&
              decision.pass_over_idle);
  const Candidate& vendor = decision.candidates[1];
  EXPECT_EQ(vendor.plugin.value(), "ExternalDelegatePlugin");
  EXPECT_EQ(vendor.options,
            (std::map<std::string, std::string>{{"path", "libv.so"}, {"options", "a:1"}}));
  EXPECT_EQ(vendor.cache_directory, "/c");
  const Candidate& leftovers = *decision.candidates[0].for_leftovers;
  EXPECT_EQ(leftovers.settings.tflite_settings().xnnpack_settings()->num_threads(), 3);
  EXPECT_EQ(leftovers.excluded_ops, std::set<std::string>{"ADD"});
  EXPECT_EQ(decision.candidates[2].for_leftovers, nullptr);
  EXPECT_TRUE(decision.candidates[3].is_cpu());
}

TEST(Decide, OnArmFastestAlsoTimesXnnpackWithoutTheEngine) {
  const auto decided = [](const char* architecture, const char* selection, const char* options) {
    DecisionInputs inputs;
    inputs.attributes["gearbox.architecture"] = architecture;
    return Decided(absl::StrCat("{policy_version: 1, selection: ", selection,
                                ", candidates: [{name: 'x', tflite_settings: {delegate: XNNPACK},",
                                "options: [", options, "]}]}"),
                   inputs);
  };
  const Decision both = decided("aarch64", "FASTEST", "");
  ASSERT_EQ(NamesOf(both), (Names{"x", "x+own_kernels=off", "cpu"}));
  EXPECT_EQ(both.candidates[1].options.at("own_kernels"), "off");
  for (const Decision& one :
       {decided("x86_64", "FASTEST", ""), decided("aarch64", "FIRST_WORKING", ""),
        decided("aarch64", "FASTEST", "{key: 'own_kernels', value: 'auto'}"),
        decided("aarch64", "FASTEST", "{key: 'precision', value: 'int8'}")}) {
    EXPECT_EQ(NamesOf(one), (Names{"x", "cpu"}));
  }
}

TEST(Decide, XnnpackThatIsRuledOutTakesNoLeftovers) {
  EXPECT_EQ(UnderRules("{deny: ['fast']}").candidates[0].for_leftovers, nullptr);
  EXPECT_EQ(UnderRules("", Barring("xnnpack")).candidates[0].for_leftovers, nullptr);
  EXPECT_NE(Decided("{delegate: GPU}").candidates[0].for_leftovers, nullptr);
  EXPECT_EQ(Decided("{delegate: GPU}", Barring("xnnpack")).candidates[0].for_leftovers, nullptr);
  EXPECT_EQ(Decided("{delegate: GPU, disable_default_delegates: true}").candidates[0].for_leftovers,
            nullptr);
}

TEST(Decide, BareSettingsPassABarredBackEndOnlyIfTheyMay) {
  const Decision stopped = Decided("{delegate: GPU}", Barring("gpu"));
  EXPECT_EQ(NamesOf(stopped), Names{});
  EXPECT_EQ(stopped.excluded.at(0).reason, "it crashed");
  EXPECT_EQ(
      NamesOf(Decided(
          "{delegate: GPU, fallback_settings: {allow_automatic_fallback_on_execution_error: true}}",
          Barring("gpu"))),
      (Names{"xnnpack", "cpu"}));
  DecisionInputs unsupported;
  unsupported.device_fact = [](const std::string&) { return "UNSUPPORTED"; };
  for (const std::string stage : {"compilation", "execution"}) {
    const std::string flag = "allow_automatic_fallback_on_" + stage + "_error: true";
    EXPECT_EQ(Decided("{delegate: GPU, fallback_settings: {" + flag + "}}", unsupported)
                  .candidates.empty(),
              stage == "execution");
  }
  EXPECT_EQ(NamesOf(Decided("{}", Barring("xnnpack"))), Names{"cpu"});
  EXPECT_EQ(NamesOf(Decided("{delegate: XNNPACK}", Barring("xnnpack"))), Names{});
  EXPECT_EQ(NamesOf(Decided("{}", Barring("cpu"))), (Names{"xnnpack", "cpu"}));
}

TEST(Decide, APreferenceFillsInThreadsAndTheCallersCountBeatsAll) {
  const auto threads = [](absl::string_view json, const DecisionInputs& inputs) {
    return Decided(json, inputs)
        .candidates[0]
        .settings.tflite_settings()
        .cpu_settings()
        ->num_threads();
  };
  DecisionInputs inputs;
  inputs.attributes["gearbox.cpu.cores"] = "8";
  EXPECT_EQ(threads("{preference: LOW_LATENCY}", inputs), 4);
  inputs.attributes["gearbox.cpu.little_cores"] = "6";
  EXPECT_EQ(threads("{preference: LOW_LATENCY}", inputs), 2);
  EXPECT_EQ(threads("{preference: LOW_POWER}", inputs), 1);
  EXPECT_EQ(
      threads("{preference: LOW_POWER, tflite_settings: {cpu_settings: {num_threads: 2}}}", inputs),
      2);
  inputs.num_threads = 7;
  EXPECT_EQ(threads("{preference: LOW_POWER}", inputs), 7);
  const Decision decision = UnderRules("", inputs);
  for (const Candidate& candidate : decision.candidates) {
    EXPECT_EQ(candidate.settings.tflite_settings().cpu_settings()->num_threads(), 7);
  }
  EXPECT_EQ(decision.candidates[2].settings.tflite_settings().xnnpack_settings()->num_threads(), 7);
}

TEST(Decide, AsksForADriversFactsOnlyWhenTheyMatter) {
  Names asked;
  DecisionInputs inputs;
  inputs.device_fact = [&](const std::string& variable) {
    asked.push_back(variable);
    return "30";
  };
  UnderRules(R"({when: [{variable: "tflite.gpu_model", equals: "x"},
                        {variable: "tflite.android_sdk_version", at_most: "28"}]},
                {deny: ["gpu"]})",
             inputs);
  Decided("{delegate: XNNPACK}", inputs);
  Decided("{preference: FORCE_CPU, tflite_settings: {delegate: GPU}}", inputs);
  EXPECT_EQ(asked, Names{"tflite.android_sdk_version"});
  UnderRules("", inputs);
  EXPECT_EQ(asked.back(), "tflite.gpu.status");
}

TEST(Decide, PatternsMatchAsTheSystemsDo) {
  std::mt19937 random(1);
  const auto word = [&](absl::string_view letters) {
    std::string text(1 + (random() % 7), ' ');
    for (char& c : text) c = letters[random() % letters.size()];
    return text;
  };
  for (int i = 0; i < 1000; ++i) {
    const std::string pattern = word("ab*?");
    DecisionInputs inputs;
    const std::string value = inputs.attributes["app.x"] = word("ab");
    const Decision decision =
        UnderRules(absl::StrCat("{when: [{variable: 'app.x', matches: '", pattern, "'}]}"), inputs);
    ASSERT_EQ(decision.matched_rules.size() == 1, fnmatch(pattern.c_str(), value.c_str(), 0) == 0)
        << pattern << " " << value;
  }
}

// As a later release would write it: with a test in the next free slot.
Settings PolicyWithANewTest(bool denies) {
  flatbuffers::FlatBufferBuilder builder;
  const auto variable = builder.CreateString("app.absent");
  schema::ConditionBuilder condition(builder);
  condition.add_variable(variable);
  builder.AddElement<uint8_t>(schema::Condition::VT_NOT_ + 2, 1);
  const std::vector conditions = {condition.Finish()};
  const std::vector names = {builder.CreateString("b")};
  const std::vector rules = {schema::CreateRuleDirect(
      builder, &conditions, denies ? &names : nullptr, denies ? nullptr : &names)};
  const std::vector candidates = {schema::CreateCandidateDirect(builder, "a"),
                                  schema::CreateCandidateDirect(builder, "b")};
  schema::FinishPolicyBuffer(builder, schema::CreatePolicyDirect(builder, 1, &candidates, &rules));
  return Settings::FromFlatBuffer(
             {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()})
      .value();
}

TEST(Decide, AFlatBuffersUnknownTestRestrictsAndNeverPrefers) {
  EXPECT_EQ(NamesOf(Decide(PolicyWithANewTest(true), {}).value()), (Names{"a", "cpu"}));
  EXPECT_EQ(NamesOf(Decide(PolicyWithANewTest(false), {}).value()), (Names{"a", "b", "cpu"}));
}

TEST(Decide, AStoredCopyOfANewerPolicyIsAsWaryAsTheOriginal) {
  const Settings original =
      ParseJsonSettings(
          absl::StrCat(
              "{policy_version: 2, min_reader_version: 1, ", kCandidates,
              ", rules: [{when: [{variable: 'app.absent', is_absent: true}], deny: ['gpu']}]}"))
          .value();
  const Settings copy = Settings::FromFlatBuffer(original.flatbuffer()).value();
  EXPECT_EQ(NamesOf(Decide(copy, {}).value()), (Names{"vendor", "fast", "cpu"}));
}

TEST(Decide, APolicyMadeInCodeIsAPolicyFile) {
  schema::PolicyT policy;
  policy.candidates.push_back(std::make_unique<schema::CandidateT>());
  policy.candidates[0]->name = "mine";
  policy.candidates[0]->plugin = "MyPlugin";
  EXPECT_TRUE(absl::IsInvalidArgument(Decide(Settings::Pack(policy), {}).status()));
  policy.policy_version = 2;
  EXPECT_TRUE(absl::IsUnimplemented(Decide(Settings::Pack(policy), {}).status()));
  policy.policy_version = 1;
  const Settings read = Settings::FromFlatBuffer(Settings::Pack(policy).flatbuffer()).value();
  EXPECT_EQ(Decide(read, {}).value().candidates[0].plugin.value(), "MyPlugin");
}

}  // namespace
}  // namespace gearbox
