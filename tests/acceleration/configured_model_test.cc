#include "acceleration/configured_model.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "base/file.h"
#include "runtime/c/builtin_ops.h"
#include "schema/configuration_generated.h"
#include "schema/model_generated.h"

namespace gearbox {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The model is a chain of this many nodes, each of which adds one.
constexpr int kNodes = 3;

std::string ChainModel() {
  flatbuffers::FlatBufferBuilder builder;
  const auto ints = [&builder](int value) { return builder.CreateVector(&value, 1); };
  std::vector<flatbuffers::Offset<tflite::Tensor>> tensors = {
      tflite::CreateTensor(builder, ints(1))};
  std::vector<flatbuffers::Offset<tflite::Operator>> nodes;
  for (int i = 0; i < kNodes; ++i) {
    tensors.push_back(tflite::CreateTensor(builder, ints(1)));
    nodes.push_back(tflite::CreateOperator(builder, 0, ints(i), ints(i + 1)));
  }
  const auto code = tflite::CreateOperatorCodeDirect(builder, tflite::BuiltinOperator_CUSTOM,
                                                     "AddOne", 1, tflite::BuiltinOperator_CUSTOM);
  const auto graph = tflite::CreateSubGraph(builder, builder.CreateVector(tensors), ints(0),
                                            ints(kNodes), builder.CreateVector(nodes));
  const auto buffer = tflite::CreateBuffer(builder);
  tflite::FinishModelBuffer(builder, tflite::CreateModel(builder, 3, builder.CreateVector(&code, 1),
                                                         builder.CreateVector(&graph, 1), 0,
                                                         builder.CreateVector(&buffer, 1)));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

TfLiteStatus PrepareAdd(TfLiteContext* context, TfLiteNode* node) {
  return context->ResizeTensor(context, &context->tensors[node->outputs->data[0]],
                               TfLiteIntArrayCopy(context->tensors[node->inputs->data[0]].dims));
}

TfLiteStatus Add(TfLiteContext* context, const TfLiteNode* node, float amount) {
  const TensorView input(&context->tensors[node->inputs->data[0]]);
  float* output = context->tensors[node->outputs->data[0]].data.f;
  for (int64_t i = 0; i < input.elements(); ++i) output[i] = input.data<float>()[i] + amount;
  return kTfLiteOk;
}

enum class Fault : uint8_t { kNone, kCreate, kPrepare, kInvoke };

// Takes the first two nodes, and fails where it is told to.
class FaultyPlugin : public PluginRegistry::Plugin {
 public:
  explicit FaultyPlugin(Fault fault) : fault_(fault) {}

  tflite::TfLiteDelegatePtr Create() override {
    if (fault_ == Fault::kCreate) return NullDelegate();
    delegate_.data_ = &fault_;
    delegate_.Prepare = Apply;
    return {&delegate_, [](TfLiteDelegate*) {}};
  }
  int GetDelegateErrno(TfLiteDelegate* /*from_delegate*/) override { return 0; }

 private:
  static bool Fails(TfLiteContext* context, const TfLiteDelegate* delegate, Fault here) {
    if (*static_cast<const Fault*>(delegate->data_) != here) return false;
    context->ReportError(context, "planted fault");
    return true;
  }

  static TfLiteStatus Apply(TfLiteContext* context, TfLiteDelegate* delegate) {
    if (Fails(context, delegate, Fault::kPrepare)) return kTfLiteError;
    TfLiteRegistration kernel{};
    kernel.builtin_code = kTfLiteBuiltinDelegate;
    kernel.prepare = PrepareAdd;
    kernel.invoke = [](TfLiteContext* running, TfLiteNode* node) {
      if (!Fails(running, node->delegate, Fault::kInvoke)) return Add(running, node, 2);
      running->tensors[node->inputs->data[0]].data.f[0] = -1;
      return kTfLiteError;
    };
    return context->ReplaceNodeSubsetsWithDelegateKernels(
        context, kernel, MakeIntArray(std::vector{0, 1}).get(), delegate);
  }

  Fault fault_;
  TfLiteDelegate delegate_ = TfLiteDelegateCreate();
};

class ConfiguredModelTest : public ::testing::Test {
 protected:
  ConfiguredModelTest() {
    TfLiteRegistration add_one{};
    add_one.prepare = PrepareAdd;
    add_one.invoke = [](TfLiteContext* context, TfLiteNode* node) { return Add(context, node, 1); };
    resolver_.AddCustom("AddOne", &add_one);
    options_.registry = &registry_;
  }

  void Link(const std::string& name, Fault fault) {
    registry_.Register(name, [this, fault](const tflite::TFLiteSettings& settings) {
      settings.UnPackTo(&received_);
      return std::make_unique<FaultyPlugin>(fault);
    });
  }

  void Choose(tflite::Delegate delegate, bool on_compilation = false, bool on_execution = false) {
    settings_.delegate = delegate;
    auto& fallback = settings_.fallback_settings = std::make_unique<tflite::FallbackSettingsT>();
    fallback->allow_automatic_fallback_on_compilation_error = on_compilation;
    fallback->allow_automatic_fallback_on_execution_error = on_execution;
  }

  // Resizes the input and runs the model. A success must give the right answer.
  absl::Status OpenAndRun() {
    const std::string path = ::testing::TempDir() + "chain.tflite";
    EXPECT_TRUE(WriteFileAtomically(path, ChainModel()).ok());
    model_ = ConfiguredModel::Open(path, resolver_, Settings::Pack(settings_), options_).value();
    model_->ResizeInput(0, {5});
    if (absl::Status status = model_->Prepare(); !status.ok()) return status;
    const auto time = model_->Run([this] {
      std::fill_n(model_->input(0).data<float>(), 5, 10);
      return absl::OkStatus();
    });
    if (!time.ok()) return time.status();
    const TensorView output = model_->output(0);
    EXPECT_EQ(std::vector(output.data<float>(), output.data<float>() + output.elements()),
              std::vector<float>(5, 10 + kNodes));
    return absl::OkStatus();
  }

  std::vector<std::string> History() const {
    std::vector<std::string> history;
    for (const Attempt& attempt : model_->attempts()) {
      history.push_back(attempt.candidate + " " + OutcomeName(attempt.outcome));
    }
    return history;
  }

  tflite::TFLiteSettingsT settings_;
  tflite::TFLiteSettingsT received_;
  tflite::MutableOpResolver resolver_;
  PluginRegistry registry_;
  ConfiguredModel::Options options_;
  std::unique_ptr<ConfiguredModel> model_;
};

TEST_F(ConfiguredModelTest, RunsOnTheChosenPluginAndReportsPlacement) {
  Link("GpuPlugin", Fault::kNone);
  Link("XNNPackPlugin", Fault::kNone);
  Choose(tflite::Delegate_GPU);
  ASSERT_EQ(OpenAndRun(), absl::OkStatus());
  EXPECT_THAT(History(), ElementsAre("gpu ok"));
  const Placement placement = model_->placement();
  EXPECT_EQ(placement.total_nodes, kNodes);
  EXPECT_EQ(placement.delegated_nodes, 2);
  EXPECT_THAT(placement.partitions, ElementsAre(ElementsAre(0, 1)));
}

TEST_F(ConfiguredModelTest, UnlinkedPluginIsUnavailableAndNamesItsTarget) {
  Choose(tflite::Delegate_XNNPACK);
  const absl::Status status = OpenAndRun();
  EXPECT_TRUE(absl::IsUnavailable(status));
  EXPECT_THAT(status.ToString(), HasSubstr("//delegates/xnnpack"));
}

TEST_F(ConfiguredModelTest, UnlinkedDefaultDelegateIsPassedOver) {
  ASSERT_EQ(OpenAndRun(), absl::OkStatus());
  EXPECT_THAT(History(), ElementsAre("xnnpack unavailable", "cpu ok"));
}

TEST_F(ConfiguredModelTest, FailureOfTheDefaultDelegateIsAnError) {
  Link("XNNPackPlugin", Fault::kPrepare);
  EXPECT_THAT(OpenAndRun().ToString(), HasSubstr("planted fault"));
}

TEST_F(ConfiguredModelTest, OnlyTheMatchingFlagAllowsAFallback) {
  Link("XNNPackPlugin", Fault::kNone);
  for (const auto& [fault, first] : {std::pair(Fault::kCreate, "gpu unavailable"),
                                     std::pair(Fault::kPrepare, "gpu compilation_error"),
                                     std::pair(Fault::kInvoke, "gpu execution_error")}) {
    Link("GpuPlugin", fault);
    const bool late = fault == Fault::kInvoke;
    Choose(tflite::Delegate_GPU, late, !late);
    EXPECT_FALSE(OpenAndRun().ok());
    EXPECT_THAT(History(), ElementsAre(first));
    Choose(tflite::Delegate_GPU, !late, late);
    EXPECT_EQ(OpenAndRun(), absl::OkStatus());
    EXPECT_THAT(History(), ElementsAre(first, "xnnpack ok"));
  }
}

TEST_F(ConfiguredModelTest, FallsBackAsFarAsTheCpu) {
  Link("GpuPlugin", Fault::kInvoke);
  Link("XNNPackPlugin", Fault::kPrepare);
  Choose(tflite::Delegate_GPU, false, true);
  ASSERT_EQ(OpenAndRun(), absl::OkStatus());
  EXPECT_THAT(History(), ElementsAre("gpu execution_error", "xnnpack compilation_error", "cpu ok"));
  EXPECT_THAT(model_->attempts()[0].reason, HasSubstr("planted fault"));
  EXPECT_EQ(model_->placement().delegated_nodes, 0);
}

TEST_F(ConfiguredModelTest, XnnpackIsNotTriedTwice) {
  Link("XNNPackPlugin", Fault::kPrepare);
  Choose(tflite::Delegate_XNNPACK, true);
  ASSERT_EQ(OpenAndRun(), absl::OkStatus());
  EXPECT_THAT(History(), ElementsAre("xnnpack compilation_error", "cpu ok"));
}

TEST_F(ConfiguredModelTest, DisabledDefaultDelegateIsNoFallbackEither) {
  Link("XNNPackPlugin", Fault::kNone);
  Choose(tflite::Delegate_GPU, true);
  settings_.disable_default_delegates = true;
  ASSERT_EQ(OpenAndRun(), absl::OkStatus());
  EXPECT_THAT(History(), ElementsAre("gpu unavailable", "cpu ok"));
}

TEST_F(ConfiguredModelTest, ThreadCountReplacesThoseInTheSettings) {
  Link("XNNPackPlugin", Fault::kNone);
  settings_.xnnpack_settings = std::make_unique<tflite::XNNPackSettingsT>();
  settings_.xnnpack_settings->num_threads = 5;
  options_.num_threads = 2;
  ASSERT_EQ(OpenAndRun(), absl::OkStatus());
  EXPECT_EQ(received_.xnnpack_settings->num_threads, 2);
  EXPECT_EQ(received_.cpu_settings->num_threads, 2);
}

}  // namespace
}  // namespace gearbox
