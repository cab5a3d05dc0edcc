// The Settings class, and what takes FlatBuffers' own API to set up or to see. Text files are
// tested through the command, in test_settings_command.py.

#include "configuration/settings.h"

#include <fstream>

#include "configuration/settings_file.h"
#include "configuration/settings_json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "schema/configuration_generated.h"

namespace gearbox {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Encoding = SettingsEncoding;

Settings Json(absl::string_view text) { return ParseSettings(text, Encoding::kJson).value(); }

std::string Write(const Settings& settings, Encoding encoding) {
  return SerializeSettings(settings, encoding).value();
}

template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  return std::string(result.status().message());
}

template <typename Root>
std::string Finish(flatbuffers::FlatBufferBuilder& builder, Root root) {
  builder.Finish(root);
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

constexpr char kSample[] = R"({
  delegate: XNNPACK,
  xnnpack_settings: {num_threads: 0, flags: 0x204},
  nnapi_settings: {support_library_handle: -9223372036854775808, model_token: ""},
  google_edgetpu_settings: {extension_data: [0, 255, 7]},
  edgetpu_settings: {inactive_power_configs: [{inactive_timeout_us: 5}, {}], hardware_cluster_ids: []},
  mtk_neuron_settings: {compile_options: ["a", "b"], optimization_hints: [1, 77]}})";

TEST(Settings, GeneratedCodeReadsWhatWasParsed) {
  const Settings settings = Json(kSample);
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(settings.flatbuffer().data()),
                                 settings.flatbuffer().size());
  ASSERT_TRUE(verifier.VerifyBuffer<tflite::TFLiteSettings>());
  const tflite::TFLiteSettings& root = settings.tflite_settings();
  EXPECT_EQ(root.delegate(), tflite::Delegate_XNNPACK);
  EXPECT_EQ(root.xnnpack_settings()->flags(), 0x204);
  EXPECT_EQ(root.nnapi_settings()->support_library_handle(), INT64_MIN);
  EXPECT_EQ(root.google_edgetpu_settings()->extension_data()->Get(1), 255);
  EXPECT_EQ(root.edgetpu_settings()->inactive_power_configs()->Get(0)->inactive_timeout_us(), 5);
  EXPECT_EQ(root.mtk_neuron_settings()->compile_options()->Get(1)->str(), "b");
  EXPECT_EQ(root.gpu_settings(), nullptr);
  EXPECT_EQ(settings.compute_settings(), nullptr);
}

TEST(Settings, AJsonFileLoadsOrNamesThePlaceOfItsFault) {
  const std::string path = testing::TempDir() + "/downloaded";
  EXPECT_THAT(ErrorOf(LoadJsonSettings(path)), HasSubstr(path));
  std::ofstream(path) << kSample;
  EXPECT_EQ(LoadJsonSettings(path).value().flatbuffer(), Json(kSample).flatbuffer());
  std::ofstream(path) << "{\n  delgate: GPU}";
  EXPECT_THAT(ErrorOf(LoadJsonSettings(path)), HasSubstr(path + ":2:3: "));
}

TEST(Settings, ACopyKeepsEveryFieldThatWasSet) {
  const Settings copy = Settings::CopyOf(Json(kSample).tflite_settings());
  EXPECT_EQ(Write(Settings::FromFlatBuffer(copy.flatbuffer()).value(), Encoding::kJson),
            Write(Json(kSample), Encoding::kJson));
}

TEST(Settings, TheObjectApiMakesSettings) {
  tflite::TFLiteSettingsT object;
  object.cpu_settings = std::make_unique<tflite::CPUSettingsT>();
  object.cpu_settings->num_threads = 3;
  EXPECT_EQ(Write(Settings::Pack(object), Encoding::kTextProto),
            "cpu_settings {\n  num_threads: 3\n}\n");
}

TEST(Settings, ComputeSettingsGiveTheirTFLiteSettingsOrEmptyOnes) {
  const Settings full = Json("{tflite_settings: {delegate: GPU}}");
  EXPECT_EQ(full.type(), SettingsType::kComputeSettings);
  EXPECT_EQ(full.tflite_settings().delegate(), tflite::Delegate_GPU);
  const Settings bare = Json("{preference: LOW_POWER}");
  EXPECT_EQ(bare.compute_settings()->preference(), tflite::ExecutionPreference_LOW_POWER);
  EXPECT_EQ(bare.tflite_settings().delegate(), tflite::Delegate_NONE);
}

TEST(Settings, CoralsAbsentPerformanceKeepsItsMeaning) {
  const Settings from_proto = ParseSettings("coral_settings {}", Encoding::kTextProto).value();
  EXPECT_EQ(from_proto.tflite_settings().coral_settings()->performance(),
            tflite::CoralSettings_::Performance_MAXIMUM);
  EXPECT_THAT(Write(Json("{coral_settings: {}}"), Encoding::kTextProto),
              HasSubstr("performance: UNDEFINED"));
}

TEST(Settings, ABinaryOfTheOtherTypeIsRefused) {
  for (const char* text : {"{tflite_settings: {delegate: XNNPACK}}",
                           "{tflite_settings: {delegate: GPU, gpu_settings: {force_backend: 1}}}",
                           "{tflite_settings: {xnnpack_settings: {num_threads: 2}}}",
                           "{tflite_settings: {cpu_settings: {num_threads: 2}}}",
                           "{preference: LOW_POWER, model_namespace_for_statistics: 'app'}"}) {
    for (const Encoding encoding : {Encoding::kFlatBuffer, Encoding::kProtobuf}) {
      const std::string bytes = Write(Json(text), encoding);
      EXPECT_THAT(ErrorOf(ParseSettings(bytes, encoding)), HasSubstr("--type ComputeSettings"))
          << text;
      EXPECT_TRUE(ParseSettings(bytes, encoding, SettingsType::kComputeSettings).ok()) << text;
    }
  }
  for (const Encoding encoding : {Encoding::kFlatBuffer, Encoding::kProtobuf}) {
    EXPECT_THAT(ErrorOf(ParseSettings(Write(Json(kSample), encoding), encoding,
                                      SettingsType::kComputeSettings)),
                HasSubstr("--type TFLiteSettings"));
  }
}

TEST(Settings, ANewerFlatBufferLoadsButDoesNotSilentlyLoseFields) {
  flatbuffers::FlatBufferBuilder builder;
  const flatbuffers::uoffset_t start = builder.StartTable();
  builder.AddElement<int32_t>(tflite::TFLiteSettings::VT_DELEGATE, tflite::Delegate_GPU);
  builder.AddElement<int32_t>(flatbuffers::FieldIndexToOffset(30), 1);
  const std::string bytes = Finish(builder, flatbuffers::Offset<void>(builder.EndTable(start)));

  const Settings settings = Settings::FromFlatBuffer(bytes).value();
  EXPECT_EQ(settings.tflite_settings().delegate(), tflite::Delegate_GPU);
  EXPECT_THAT(settings.unknown_fields(), ElementsAre("slot 30 of the root"));
  EXPECT_EQ(Write(settings, Encoding::kFlatBuffer), bytes);
  EXPECT_THAT(ErrorOf(SerializeSettings(settings, Encoding::kJson)), HasSubstr("slot 30"));
  EXPECT_EQ(SerializeSettings(settings, Encoding::kTextProto, UnknownFields::kDrop).value(),
            "delegate: GPU\n");
}

TEST(Settings, AFlatBufferCutShortIsRefusedOrLosesOnlyPadding) {
  const std::string bytes = Write(Json(kSample), Encoding::kFlatBuffer);
  for (size_t size = 0; size < bytes.size(); ++size) {
    if (Settings::FromFlatBuffer(bytes.substr(0, size)).ok()) {
      EXPECT_EQ(bytes.find_first_not_of('\0', size), std::string::npos) << size;
    }
  }
}

TEST(Settings, WhatIsAcceptedAfterDamageAlsoPassesTheGeneratedVerifier) {
  const std::string bytes = Write(Json(kSample), Encoding::kFlatBuffer);
  for (size_t bit = 0; bit < bytes.size() * 8; ++bit) {
    std::string damaged = bytes;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << (bit % 8)));
    if (!Settings::FromFlatBuffer(damaged).ok()) continue;
    flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(damaged.data()),
                                   damaged.size());
    EXPECT_TRUE(verifier.VerifyBuffer<tflite::TFLiteSettings>()) << bit;
  }
}

TEST(Settings, SharedStringsAreFineUntilTheyAddUpToTooMuch) {
  const auto with_copies = [](size_t count) {
    flatbuffers::FlatBufferBuilder builder;
    const auto options =
        builder.CreateVector(std::vector(count, builder.CreateString(std::string(100000, 'x'))));
    tflite::MtkNeuronSettingsBuilder neuron(builder);
    neuron.add_compile_options(options);
    const auto table = neuron.Finish();
    tflite::TFLiteSettingsBuilder root(builder);
    root.add_mtk_neuron_settings(table);
    return Settings::FromFlatBuffer(Finish(builder, root.Finish())).status().code();
  };
  EXPECT_EQ(with_copies(3), absl::StatusCode::kOk);
  EXPECT_EQ(with_copies(100000), absl::StatusCode::kResourceExhausted);
}

}  // namespace
}  // namespace gearbox
