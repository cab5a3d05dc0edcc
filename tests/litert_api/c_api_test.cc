// LiteRT's C API, called as its apps and bindings call it. tests/install/litert_check.py has what
// needs the installed library.

#include "tensorflow/lite/c/c_api.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "base/file.h"
#include "base/system.h"
#include "configuration/settings.h"
#include "tensorflow/lite/acceleration/configuration/delegate_registry.h"
#include "tensorflow/lite/c/c_api_experimental.h"
#include "tensorflow/lite/delegates/external/external_delegate.h"
#include "tensorflow/lite/delegates/gpu/delegate.h"
#include "tensorflow/lite/delegates/nnapi/nnapi_delegate_c_api.h"
#include "tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h"
#include "tensorflow/lite/string_util.h"
#include "tests/support/model_writer.h"
#include "tests/support/toy_delegate.h"

namespace gearbox::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Floats = std::vector<float>;

#if UINTPTR_MAX == UINT64_MAX
// As LiteRT's headers lay them out.
static_assert(sizeof(TfLiteXNNPackDelegateOptions) == 64);
static_assert(offsetof(TfLiteXNNPackDelegateOptions, flags) == 8);
static_assert(offsetof(TfLiteXNNPackDelegateOptions, weight_cache_file_path) == 32);
static_assert(sizeof(TfLiteGpuDelegateOptionsV2) == 56);
static_assert(offsetof(TfLiteGpuDelegateOptionsV2, experimental_flags) == 24);
static_assert(offsetof(TfLiteGpuDelegateOptionsV2, serialization_dir) == 40);
static_assert(sizeof(TfLiteExternalDelegateOptions) == 4120);
static_assert(sizeof(TfLiteNnapiDelegateOptions) == 56);
static_assert(sizeof(TfLiteRegistration_V1) == 64 && sizeof(TfLiteRegistration_V3) == 80);
#endif

// One op on x and x, or on x alone.
std::string OneOp(const char* op, int operands = 2) {
  ModelWriter writer;
  const int x = writer.Tensor({2}, "name: 'x', shape_signature: [-1]");
  return writer.EndSubgraph({x}, {writer.Op(op, std::vector<int>(operands, x))}).Finish();
}

Floats Read(const TfLiteTensor* tensor) {
  Floats values(TfLiteTensorByteSize(tensor) / sizeof(float));
  EXPECT_EQ(TfLiteTensorCopyToBuffer(tensor, values.data(), TfLiteTensorByteSize(tensor)),
            kTfLiteOk);
  return values;
}

TfLiteStatus Write(TfLiteTensor* tensor, const Floats& values) {
  return TfLiteTensorCopyFromBuffer(tensor, values.data(), values.size() * sizeof(float));
}

void Append(void* text, const char* format, va_list arguments) {
  char message[1000];
  std::vsnprintf(message, sizeof message, format, arguments);
  *static_cast<std::string*>(text) += message;
}

class CApi : public ::testing::Test {
 protected:
  CApi() { TfLiteInterpreterOptionsSetErrorReporter(options, Append, &errors); }
  ~CApi() override {
    TfLiteInterpreterDelete(interpreter);
    TfLiteInterpreterOptionsDelete(options);
    ChangeEnvironment("GEARBOX_SETTINGS", "");
  }

  bool Create(std::string model_file, decltype(TfLiteInterpreterCreate)* create = nullptr) {
    TfLiteInterpreterDelete(interpreter);
    file = std::move(model_file);
    TfLiteModel* model = TfLiteModelCreate(file.data(), file.size());
    interpreter = (create ? create : TfLiteInterpreterCreate)(model, options);
    TfLiteModelDelete(model);
    return interpreter != nullptr;
  }

  TfLiteTensor* input() const { return TfLiteInterpreterGetInputTensor(interpreter, 0); }
  const TfLiteTensor* output() const { return TfLiteInterpreterGetOutputTensor(interpreter, 0); }
  TfLiteStatus Allocate() const { return TfLiteInterpreterAllocateTensors(interpreter); }
  TfLiteStatus Invoke() const { return TfLiteInterpreterInvoke(interpreter); }
  TfLiteStatus Resize(int size) const {
    return TfLiteInterpreterResizeInputTensor(interpreter, 0, &size, 1);
  }
  std::string Record() const { return GearboxInterpreterRecord(interpreter); }

  // The candidate in use, which the record names first.
  std::string Candidate() const {
    const std::string record = Record(), key = R"("candidate":")";
    const size_t start = record.find(key) + key.size();
    return record.substr(start, record.find('"', start) - start);
  }

  // Empty if a call fails.
  Floats Run(const Floats& values) const {
    const bool works = Resize(static_cast<int>(values.size())) == kTfLiteOk &&
                       Allocate() == kTfLiteOk && Write(input(), values) == kTfLiteOk &&
                       Invoke() == kTfLiteOk;
    return works ? Read(output()) : Floats();
  }

  TfLiteStatus SetSettings(const std::string& json) const {
    return GearboxInterpreterOptionsSetSettings(options, json.data(), json.size());
  }

  // It outlives the interpreter.
  ToyDelegate toy{kStatic};
  TfLiteInterpreterOptions* options = TfLiteInterpreterOptionsCreate();
  TfLiteInterpreter* interpreter = nullptr;
  std::string file;
  std::string errors;
};

// Tensors and shapes.

TEST_F(CApi, DescribesTensorsBeforeItAllocates) {
  ASSERT_TRUE(Create(OneOp("ADD")));
  TfLiteTensor* const early = input();
  EXPECT_STREQ(TfLiteTensorName(early), "x");
  EXPECT_EQ(TfLiteTensorType(early), kTfLiteFloat32);
  EXPECT_EQ(TfLiteTensorDim(early, 0), 2);
  EXPECT_EQ(TfLiteTensorByteSize(early), 8);
  EXPECT_EQ(Write(early, {1, 2}), kTfLiteError);
  EXPECT_EQ(GearboxInterpreterRecord(interpreter), nullptr);

  EXPECT_THAT(Run({1, 2, 3}), ElementsAre(2, 4, 6));
  EXPECT_EQ(input(), early);
  EXPECT_EQ(TfLiteInterpreterGetTensor(interpreter, 1), output());
  EXPECT_EQ(TfLiteInterpreterOutputTensorIndices(interpreter)[0], 1);
  EXPECT_EQ(Candidate(), "xnnpack");
  EXPECT_THAT(Run(Floats(5000, 1)), Floats(5000, 2));
  EXPECT_THAT(errors, IsEmpty());
}

TEST_F(CApi, AModelsOwnShapesNeedNotWork) {
  ModelWriter writer;
  const int x = writer.Tensor({2});
  const int y = writer.Op("ADD", {x, writer.Constant<float>({3}, {10, 20, 30})});
  TfLiteDelegate* xnnpack = TfLiteXNNPackDelegateCreate(nullptr);
  TfLiteInterpreterOptionsAddDelegate(options, xnnpack);
  ASSERT_TRUE(Create(writer.EndSubgraph({x}, {y}).Finish()));
  EXPECT_THAT(errors, IsEmpty());
  EXPECT_THAT(Read(TfLiteInterpreterGetTensor(interpreter, 1)), ElementsAre(10, 20, 30));
  EXPECT_EQ(Write(TfLiteInterpreterGetTensor(interpreter, 1), {0, 0, 0}), kTfLiteError);

  EXPECT_THAT(Run({1, 2, 3}), ElementsAre(11, 22, 33));
  EXPECT_THAT(Run({1, 2, 3, 4}), IsEmpty());
  EXPECT_THAT(errors, HasSubstr("ADD"));
  EXPECT_EQ(Invoke(), kTfLiteError);
  EXPECT_THAT(Run({1}), ElementsAre(11, 21, 31));
  TfLiteXNNPackDelegateDelete(xnnpack);
}

TEST_F(CApi, DoesNotRunWithoutAllocating) {
  ASSERT_TRUE(Create(OneOp("ADD")));
  EXPECT_EQ(Invoke(), kTfLiteError);
  EXPECT_THAT(errors, HasSubstr("call AllocateTensors"));
  ASSERT_THAT(Run({1, 2}), ElementsAre(2, 4));
  ASSERT_EQ(Resize(2), kTfLiteOk);
  EXPECT_EQ(Invoke(), kTfLiteOk);
  ASSERT_EQ(Resize(3), kTfLiteOk);
  EXPECT_EQ(Write(input(), {1, 2, 3}), kTfLiteError);
  EXPECT_EQ(Invoke(), kTfLiteError);
}

TEST_F(CApi, AnOutputFollowsADynamicShape) {
  ModelWriter writer;
  const int x = writer.Tensor({4}), y = writer.Tensor({1});
  writer.Node("UNIQUE", {x}, {y, writer.Tensor({4}, "type: INT32")},
              Options("Unique", "idx_out_type: INT32"));
  ASSERT_TRUE(Create(writer.EndSubgraph({x}, {y, x, y}).Finish()));
  EXPECT_THAT(Run({7, 7, 7, 7}), ElementsAre(7));
  EXPECT_THAT(Run({1, 2, 1, 3}), ElementsAre(1, 2, 3));
  EXPECT_EQ(TfLiteTensorDim(output(), 0), 3);
  EXPECT_THAT(Read(TfLiteInterpreterGetOutputTensor(interpreter, 1)), ElementsAre(1, 2, 1, 3));
  EXPECT_THAT(Read(TfLiteInterpreterGetOutputTensor(interpreter, 2)), ElementsAre(1, 2, 3));
}

TEST_F(CApi, TakesAndGivesStrings) {
  ModelWriter writer;
  const int x = writer.Tensor({1}, "type: STRING"), y = writer.Tensor({1}, "type: STRING");
  writer.Node("GATHER", {x, writer.Ints({1, 0})}, {y}, Options("Gather", "axis: 0"));
  ASSERT_TRUE(Create(writer.EndSubgraph({x}, {y}).Finish()));
  ASSERT_EQ(Allocate(), kTfLiteOk);
  EXPECT_EQ(Invoke(), kTfLiteError);

  tflite::DynamicBuffer strings;
  strings.AddString("one", 3);
  strings.AddString("three", 5);
  strings.WriteToTensorAsVector(input());
  ASSERT_EQ(Invoke(), kTfLiteOk) << errors;
  const auto first = [this] {
    const tflite::StringRef text = tflite::GetString(output(), 0);
    return std::string(text.str, text.len);
  };
  EXPECT_EQ(first(), "three");

  const int32_t encoded[] = {2, 16, 17, 20, 0x64636261};
  ASSERT_EQ(TfLiteTensorCopyFromBuffer(input(), encoded, sizeof encoded), kTfLiteOk);
  ASSERT_EQ(Invoke(), kTfLiteOk);
  EXPECT_EQ(first(), "bcd");
}

TEST_F(CApi, UsesTheAppsMemory) {
  ASSERT_TRUE(Create(OneOp("ADD")));
  float in[2] = {1, 2}, out[3] = {};
  const TfLiteCustomAllocation allocation = {out, sizeof out};
  ASSERT_EQ(TfLiteInterpreterSetCustomAllocationForTensor(interpreter, 1, &allocation, 0),
            kTfLiteOk);
  ASSERT_EQ(Allocate(), kTfLiteOk);
  input()->data.f = in;
  ASSERT_EQ(Invoke(), kTfLiteOk);
  EXPECT_THAT(out, ElementsAre(2, 4, 0));
  EXPECT_THAT(Run({3, 4, 5}), ElementsAre(6, 8, 10));
  EXPECT_THAT(out, ElementsAre(6, 8, 10));
  EXPECT_THAT(in, ElementsAre(1, 2));

  EXPECT_THAT(Run({1, 2, 3, 4}), IsEmpty());
  EXPECT_THAT(errors, HasSubstr("needs 16 bytes, but the app's memory has 12"));
  EXPECT_EQ(TfLiteInterpreterSetCustomAllocationForTensor(interpreter, 9, &allocation, 0),
            kTfLiteError);
}

TEST_F(CApi, KeepsStateUntilItIsReset) {
  ModelWriter writer;
  const int x = writer.Tensor({1, 1}), one = writer.Constant<float>({1, 1}, {1});
  const int state = writer.Tensor({1, 1}, "is_variable: true");
  const int y = writer.Op("RNN", {x, one, one, writer.Constant<float>({1}, {0}), state},
                          Options("RNN", "fused_activation_function: NONE"));
  ASSERT_TRUE(Create(writer.EndSubgraph({x}, {y}).Finish()));
  const auto add = [this](float value) {
    EXPECT_EQ(Allocate(), kTfLiteOk);
    EXPECT_EQ(Write(input(), {value}), kTfLiteOk);
    EXPECT_EQ(Invoke(), kTfLiteOk);
    return Read(output())[0];
  };
  EXPECT_EQ(add(1), 1);
  EXPECT_EQ(add(2), 3);
  EXPECT_EQ(TfLiteInterpreterResetVariableTensors(interpreter), kTfLiteOk);
  EXPECT_EQ(add(5), 5);
  EXPECT_EQ(TfLiteInterpreterGetVariableTensorCount(interpreter), 1);
}

TEST_F(CApi, RunsSignaturesByName) {
  ModelWriter writer;
  for (const char* op : {"ADD", "MUL"}) {
    const int x = writer.Tensor({1});
    writer.EndSubgraph({x}, {writer.Op(op, {x, x})});
  }
  const std::string names = "inputs: [{name: 'x'}], outputs: [{name: 'y', tensor_index: 1}]";
  ASSERT_TRUE(
      Create(writer.Finish("version: 3, signature_defs: [{signature_key: 'double', " + names +
                           "}, {signature_key: 'square', subgraph_index: 1, " + names + "}]")));
  ASSERT_EQ(TfLiteInterpreterGetSignatureCount(interpreter), 2);
  EXPECT_STREQ(TfLiteInterpreterGetSignatureKey(interpreter, 1), "square");
  EXPECT_EQ(TfLiteInterpreterGetSignatureRunner(interpreter, "cube"), nullptr);
  EXPECT_THAT(errors, HasSubstr("no signature 'cube'"));

  const auto run = [this](const char* key, const Floats& values) {
    TfLiteSignatureRunner* signature = TfLiteInterpreterGetSignatureRunner(interpreter, key);
    const int size = static_cast<int>(values.size());
    EXPECT_STREQ(TfLiteSignatureRunnerGetInputName(signature, 0), "x");
    EXPECT_EQ(TfLiteSignatureRunnerResizeInputTensor(signature, "x", &size, 1), kTfLiteOk);
    EXPECT_EQ(TfLiteSignatureRunnerAllocateTensors(signature), kTfLiteOk);
    EXPECT_EQ(Write(TfLiteSignatureRunnerGetInputTensor(signature, "x"), values), kTfLiteOk);
    EXPECT_EQ(TfLiteSignatureRunnerInvoke(signature), kTfLiteOk);
    const Floats result = Read(TfLiteSignatureRunnerGetOutputTensor(signature, "y"));
    TfLiteSignatureRunnerDelete(signature);
    return result;
  };
  EXPECT_THAT(run("square", {3, 4}), ElementsAre(9, 16));
  EXPECT_THAT(run(nullptr, {3, 4, 5}), ElementsAre(6, 8, 10));
  EXPECT_THAT(Read(output()), ElementsAre(6, 8, 10));
  EXPECT_THAT(run("square", {5}), ElementsAre(25));
}

TEST_F(CApi, RefusesBadArguments) {
  EXPECT_EQ(TfLiteModelCreateWithErrorReporter("100% junk", 9, Append, &errors), nullptr);
  EXPECT_EQ(TfLiteModelCreateFromFileWithErrorReporter("no %s file", Append, &errors), nullptr);
  EXPECT_THAT(errors, HasSubstr("no %s file"));
  EXPECT_EQ(TfLiteInterpreterCreate(nullptr, options), nullptr);
  EXPECT_EQ(Invoke(), kTfLiteError);
  EXPECT_EQ(input(), nullptr);

  ASSERT_TRUE(Create(OneOp("ADD")));
  const int size = 1;
  EXPECT_EQ(TfLiteInterpreterGetInputTensor(interpreter, -1), nullptr);
  EXPECT_EQ(TfLiteInterpreterGetOutputTensor(interpreter, 1), nullptr);
  EXPECT_EQ(TfLiteInterpreterResizeInputTensor(interpreter, 1, &size, 1), kTfLiteError);
  EXPECT_THAT(errors, HasSubstr("there is no input 1"));
  EXPECT_EQ(TfLiteInterpreterResizeInputTensor(interpreter, 0, &size, -1), kTfLiteError);
  EXPECT_EQ(TfLiteInterpreterResizeInputTensor(interpreter, 0, &size, 1 << 30), kTfLiteError);
  EXPECT_EQ(Resize(-2), kTfLiteError);
  EXPECT_EQ(TfLiteTensorDim(input(), 1), -1);
  EXPECT_THAT(Run({1}), ElementsAre(2));
  EXPECT_EQ(Write(input(), {1, 2}), kTfLiteError);
}

// Kernels.

TfLiteStatus PrepareLikeInput(TfLiteContext* context, TfLiteNode* node) {
  return context->ResizeTensor(context, &context->tensors[node->outputs->data[0]],
                               TfLiteIntArrayCopy(context->tensors[node->inputs->data[0]].dims));
}

template <int kValue>
TfLiteStatus Fill(TfLiteContext* context, TfLiteNode* node) {
  const TfLiteTensor& output = context->tensors[node->outputs->data[0]];
  std::fill_n(output.data.f, output.bytes / sizeof(float), kValue);
  return kTfLiteOk;
}

// Its output is the number of threads that the interpreter recommends.
constexpr TfLiteRegistration kThreadsOp = {
    nullptr, nullptr, PrepareLikeInput, [](TfLiteContext* context, TfLiteNode* node) {
      *context->tensors[node->outputs->data[0]].data.f =
          static_cast<float>(context->recommended_num_threads);
      return kTfLiteOk;
    }};

TEST_F(CApi, AnOpWithoutAKernelFailsAllocation) {
  ASSERT_TRUE(Create(OneOp("Mine", 1)));
  EXPECT_EQ(Allocate(), kTfLiteUnresolvedOps);
  EXPECT_THAT(errors, HasSubstr("Mine"));
}

TEST_F(CApi, ARegistrationsLaterMembersMayBeUnset) {
  TfLiteRegistration kernel;
  std::memset(&kernel, 0xAB, sizeof kernel);
  kernel.init = nullptr;
  kernel.free = nullptr;
  kernel.prepare = PrepareLikeInput;
  kernel.invoke = Fill<7>;
  TfLiteInterpreterOptionsAddCustomOp(options, "Mine", &kernel, 1, INT32_MAX);
  ASSERT_TRUE(Create(OneOp("Mine", 1)));
  EXPECT_THAT(Run({0, 0, 0}), ElementsAre(7, 7, 7));

  TfLiteInterpreterOptionsAddBuiltinOp(options, kTfLiteBuiltinAdd, &kernel, 1, 1);
  ASSERT_TRUE(Create(OneOp("ADD"), TfLiteInterpreterCreateWithSelectedOps));
  EXPECT_THAT(Run({1}), ElementsAre(7));
}

TEST_F(CApi, AsksTheAppForKernels) {
  static constexpr TfLiteRegistration_V1 kKernel = {nullptr, nullptr, PrepareLikeInput, Fill<8>};
  std::string asked;
  const auto find = [](void* log, const char* name, int version) {
    static_cast<std::string*>(log)->append(name).append(std::to_string(version));
    return &kKernel;
  };
  TfLiteInterpreterOptionsSetOpResolverV1(options, nullptr, find, &asked);
  ASSERT_TRUE(Create(OneOp("Mine", 1)));
  EXPECT_EQ(asked, "Mine1");
  EXPECT_THAT(Run({0}), ElementsAre(8));
}

TEST_F(CApi, RunsAnOpaqueOperator) {
  int live = 0;
  TfLiteOperator* op = TfLiteOperatorCreate(kTfLiteBuiltinCustom, "Mine", 1, &live);
  TfLiteOperatorSetInitWithData(op, [](void* count, TfLiteOpaqueContext*, const char*, size_t) {
    ++*static_cast<int*>(count);
    return static_cast<void*>(new float(100));
  });
  TfLiteOperatorSetFreeWithData(op, [](void* count, TfLiteOpaqueContext*, void* own) {
    --*static_cast<int*>(count);
    delete static_cast<float*>(own);
  });
  TfLiteOperatorSetPrepare(op, [](TfLiteOpaqueContext* context, TfLiteOpaqueNode* node) {
    return TfLiteOpaqueContextResizeTensor(context, TfLiteOpaqueNodeGetOutput(context, node, 0),
                                           TfLiteIntArrayCreate(0));
  });
  TfLiteOperatorSetInvoke(op, [](TfLiteOpaqueContext* context, TfLiteOpaqueNode* node) {
    return TfLiteOpaqueTensorCopyFromBuffer(TfLiteOpaqueNodeGetOutput(context, node, 0),
                                            TfLiteOpaqueNodeGetUserData(node), sizeof(float));
  });
  TfLiteInterpreterOptionsAddOperator(options, op);
  ASSERT_TRUE(Create(OneOp("Mine", 1)));
  EXPECT_THAT(Run({0}), ElementsAre(100));
  EXPECT_EQ(live, 1);
  TfLiteInterpreterDelete(std::exchange(interpreter, nullptr));
  EXPECT_EQ(live, 0);
  TfLiteOperatorDelete(op);
}

TEST_F(CApi, CancelsTheRunInProgress) {
  static const TfLiteInterpreter* to_cancel = nullptr;
  const auto cancel = [](TfLiteContext* context, TfLiteNode* node) {
    std::thread(TfLiteInterpreterCancel, std::exchange(to_cancel, nullptr)).join();
    return Fill<1>(context, node);
  };
  const TfLiteRegistration kernel = {nullptr, nullptr, PrepareLikeInput, cancel};
  TfLiteInterpreterOptionsAddCustomOp(options, "Cancel", &kernel, 1, 1);
  ModelWriter writer;
  const int x = writer.Tensor({1});
  writer.EndSubgraph({x}, {writer.Op("NEG", {writer.Op("Cancel", {x})})});
  ASSERT_TRUE(Create(writer.Finish()));
  EXPECT_EQ(TfLiteInterpreterCancel(interpreter), kTfLiteError);

  TfLiteInterpreterOptionsEnableCancellation(options, true);
  ASSERT_TRUE(Create(writer.Finish()));
  EXPECT_EQ(TfLiteInterpreterCancel(interpreter), kTfLiteOk);
  EXPECT_THAT(Run({0}), ElementsAre(-1));
  to_cancel = interpreter;
  EXPECT_EQ(Invoke(), kTfLiteCancelled);
  EXPECT_THAT(Run({0}), ElementsAre(-1));
}

// Delegates.

TEST_F(CApi, FallsBackPastDelegatesThatTheDeviceLacks) {
  const TfLiteExternalDelegateOptions vendor = TfLiteExternalDelegateOptionsDefault("no-such.so");
  TfLiteDelegate* all[] = {TfLiteNnapiDelegateCreate(nullptr), TfLiteGpuDelegateV2Create(nullptr),
                           TfLiteExternalDelegateCreate(&vendor)};
  for (TfLiteDelegate* delegate : all) TfLiteInterpreterOptionsAddDelegate(options, delegate);
  TfLiteInterpreterOptionsSetUseNNAPI(options, true);
  ASSERT_TRUE(Create(OneOp("ADD")));
  EXPECT_NE(TfLiteTensorData(input()), nullptr);
  EXPECT_THAT(Run({1, 2}), ElementsAre(2, 4));
  EXPECT_THAT(Record(), HasSubstr(R"(["nnapi","nnapi-2","gpu","external","xnnpack","cpu"])"));
  EXPECT_EQ(Candidate(), "xnnpack");
  TfLiteNnapiDelegateDelete(all[0]);
  TfLiteGpuDelegateV2Delete(all[1]);
  TfLiteExternalDelegateDelete(all[2]);
}

TEST_F(CApi, PassesXnnpackItsOptions) {
  std::string cache = ::testing::TempDir() + "/weights";
  TfLiteXNNPackDelegateOptions given = TfLiteXNNPackDelegateOptionsDefault();
  given.num_threads = 2;
  given.weight_cache_file_path = cache.c_str();
  TfLiteDelegate* xnnpack = TfLiteXNNPackDelegateCreate(&given);
  cache.back() = '!';
  EXPECT_THAT(TfLiteXNNPackDelegateGetOptions(xnnpack)->weight_cache_file_path,
              ::testing::EndsWith("/weights"));
  TfLiteInterpreterOptionsAddCustomOp(options, "Threads", &kThreadsOp, 1, 1);
  ASSERT_TRUE(Create(OneOp("Threads", 1)));
  ASSERT_THAT(Run({0}), ElementsAre(-1));
  ASSERT_EQ(TfLiteInterpreterModifyGraphWithDelegate(interpreter, xnnpack), kTfLiteOk);
  EXPECT_THAT(Run({0}), ElementsAre(2));
  TfLiteXNNPackDelegateDelete(xnnpack);
}

TEST_F(CApi, PassesTheGpuItsOptions) {
  static Settings seen;
  PluginRegistry::Global().Register("GpuPlugin", [](const tflite::TFLiteSettings& settings) {
    seen = Settings::CopyOf(settings);
    return nullptr;
  });
  const auto settings_for = [this](const TfLiteGpuDelegateOptionsV2& given) {
    TfLiteDelegate* gpu = TfLiteGpuDelegateV2Create(&given);
    EXPECT_TRUE(Create(OneOp("ADD")));
    EXPECT_EQ(TfLiteInterpreterModifyGraphWithDelegate(interpreter, gpu), kTfLiteOk);
    TfLiteGpuDelegateV2Delete(gpu);
    return seen.tflite_settings().gpu_settings();
  };
  TfLiteGpuDelegateOptionsV2 given = TfLiteGpuDelegateOptionsV2Default();
  given.inference_priority1 = TFLITE_GPU_INFERENCE_PRIORITY_MIN_LATENCY;
  given.serialization_dir = "cache";
  const tflite::GPUSettings* gpu = settings_for(given);
  EXPECT_EQ(gpu->inference_priority1(), tflite::GPUInferencePriority_GPU_PRIORITY_MIN_LATENCY);
  EXPECT_TRUE(gpu->enable_quantized_inference());
  EXPECT_EQ(gpu->cache_directory(), nullptr);
  EXPECT_EQ(seen.tflite_settings().max_delegated_partitions(), 1);

  given.is_precision_loss_allowed = 0;
  given.experimental_flags = TFLITE_GPU_EXPERIMENTAL_FLAGS_ENABLE_SERIALIZATION;
  gpu = settings_for(given);
  EXPECT_EQ(gpu->inference_priority1(), tflite::GPUInferencePriority_GPU_PRIORITY_AUTO);
  EXPECT_FALSE(gpu->is_precision_loss_allowed() || gpu->enable_quantized_inference());
  EXPECT_EQ(gpu->cache_directory()->str(), "cache");
}

TEST_F(CApi, ReadsOnlyTheThreadsOfAnOlderXnnpackStruct) {
  // What lies after the 24 bytes that the binding allocates.
  TfLiteXNNPackDelegateOptions memory;
  std::memset(&memory, 0xAB, sizeof memory);
  std::memset(&memory, 0, 24);
  memory.num_threads = 3;
  TfLiteDelegate* xnnpack = TfLiteXNNPackDelegateCreate(&memory);
  EXPECT_EQ(TfLiteXNNPackDelegateGetOptions(xnnpack)->num_threads, 3);
  EXPECT_EQ(TfLiteXNNPackDelegateGetFlags(xnnpack), TfLiteXNNPackDelegateOptionsDefault().flags);
  TfLiteXNNPackDelegateDelete(xnnpack);
}

TEST_F(CApi, RefusesExternalOptionsThatWouldBeMisread) {
  for (const auto& [key, value] : {std::pair("a:b", "c"), {"a", "b;c:d"}, {" ", "b"}}) {
    TfLiteExternalDelegateOptions vendor = TfLiteExternalDelegateOptionsDefault("vendor.so");
    ASSERT_EQ(vendor.insert(&vendor, key, value), kTfLiteOk);
    EXPECT_EQ(TfLiteExternalDelegateCreate(&vendor), nullptr) << key;
  }
  TfLiteExternalDelegateOptions full = TfLiteExternalDelegateOptionsDefault("vendor.so");
  full.count = kExternalDelegateMaxOptions;
  EXPECT_EQ(TfLiteExternalDelegateOptionsInsert(&full, "a", "b"), kTfLiteError);
  EXPECT_EQ(TfLiteExternalDelegateCreate(&full), nullptr);
  EXPECT_EQ(TfLiteExternalDelegateCreate(nullptr), nullptr);
}

TEST_F(CApi, AppliesTheAppsOwnDelegateOnce) {
  TfLiteInterpreterOptionsAddDelegate(options, toy.get());
  ASSERT_TRUE(Create(OneOp("ADD")));
  EXPECT_THAT(Run({1, 2}), ElementsAre(2, 4));
  EXPECT_EQ(toy.times_applied, 1);
  EXPECT_EQ(toy.kernel_invokes, 1);
  EXPECT_EQ(Candidate(), "app");

  toy.fault = ToyDelegate::Fault::kInvoke;
  EXPECT_THAT(Run({3, 4}), ElementsAre(6, 8));
  EXPECT_EQ(Candidate(), "xnnpack");
  EXPECT_EQ(toy.live_kernels, 0);
}

// It takes every node, and answers 9.
TfLiteDelegate NinesDelegate() {
  TfLiteDelegate delegate = TfLiteDelegateCreate();
  delegate.flags = kDynamic;
  delegate.Prepare = [](TfLiteContext* context, TfLiteDelegate* self) {
    TfLiteIntArray* plan = nullptr;
    context->GetExecutionPlan(context, &plan);
    const TfLiteRegistration kernel = {nullptr, nullptr, PrepareLikeInput, Fill<9>};
    return context->ReplaceNodeSubsetsWithDelegateKernels(context, kernel, plan, self);
  };
  return delegate;
}

TEST_F(CApi, WithholdsTheWrongAnswersOfTheAppsOwnDelegate) {
  static TfLiteDelegate nines = NinesDelegate();
  TfLiteInterpreterOptionsAddDelegate(options, &nines);
  ASSERT_TRUE(Create(OneOp("ADD")));
  EXPECT_EQ(Candidate(), "app");
  EXPECT_THAT(Run({1, 2}), ElementsAre(2, 4));
  EXPECT_EQ(Candidate(), "xnnpack");
}

TEST_F(CApi, TheAppsOwnDelegateMayTakeAnOpThatHasNoKernel) {
  static TfLiteDelegate nines = NinesDelegate();
  TfLiteInterpreterOptionsAddDelegate(options, &nines);
  ASSERT_TRUE(Create(OneOp("compiled-for-an-npu", 1)));
  EXPECT_THAT(Run({1, 2}), ElementsAre(9, 9)) << errors;
}

// Settings.

constexpr char kLiarFirst[] = R"({"policy_version": 1, "candidates": [
  {"name": "liar", "plugin": "FaultPlugin", "options": [{"key": "fault", "value": "lie"}]},
  {"name": "phone", "tflite_settings": {"delegate": "XNNPACK"}},
  {"name": "tablet", "tflite_settings": {"delegate": "XNNPACK"}}],
  "rules": [{"when": [{"variable": "app.form", "equals": "tablet"}], "deny": ["phone"]}]})";

TEST_F(CApi, TheEnvironmentGivesAPolicy) {
  const std::string path = ::testing::TempDir() + "/policy.json";
  ASSERT_TRUE(WriteFileAtomically(path, kLiarFirst).ok());
  ChangeEnvironment("GEARBOX_SETTINGS", path);
  ASSERT_TRUE(Create(OneOp("ADD")));
  EXPECT_THAT(Run({1, 2}), ElementsAre(2, 4));
  EXPECT_EQ(Candidate(), "phone");
  EXPECT_THAT(Record(), HasSubstr(R"("outcome":"wrong")"));

  ChangeEnvironment("GEARBOX_SETTINGS", path + ".missing");
  EXPECT_FALSE(Create(OneOp("ADD")));
  EXPECT_THAT(errors, HasSubstr("GEARBOX_SETTINGS: "));
  EXPECT_THAT(errors, HasSubstr("policy.json.missing"));
}

TEST_F(CApi, ACallBeatsTheEnvironment) {
  ChangeEnvironment("GEARBOX_SETTINGS", "missing.json");
  ASSERT_EQ(SetSettings(kLiarFirst), kTfLiteOk);
  ASSERT_EQ(GearboxInterpreterOptionsSet(options, "app.form", "tablet"), kTfLiteOk);
  ASSERT_TRUE(Create(OneOp("ADD")));
  EXPECT_THAT(Run({1}), ElementsAre(2));
  EXPECT_EQ(Candidate(), "tablet");
}

TEST_F(CApi, TheAppsThreadsCountUnlessTheSettingsHaveSome) {
  TfLiteInterpreterOptionsSetNumThreads(options, 2);
  TfLiteInterpreterOptionsAddCustomOp(options, "Threads", &kThreadsOp, 1, 1);
  const auto threads = [this] { return Create(OneOp("Threads", 1)) ? Run({0}) : Floats(); };
  EXPECT_THAT(threads(), ElementsAre(2));
  ASSERT_EQ(SetSettings(R"({"delegate": "XNNPACK"})"), kTfLiteOk);
  EXPECT_THAT(threads(), ElementsAre(2));
  ASSERT_EQ(SetSettings(R"({"cpu_settings": {"num_threads": 3}})"), kTfLiteOk);
  EXPECT_THAT(threads(), ElementsAre(3));
}

TEST_F(CApi, FaultySettingsMakeNoInterpreter) {
  EXPECT_EQ(SetSettings(R"({"delegat": "GPU"})"), kTfLiteError);
  EXPECT_EQ(GearboxInterpreterOptionsSet(options, "signature", "other"), kTfLiteError);
  errors.clear();
  EXPECT_FALSE(Create(OneOp("ADD")));
  EXPECT_THAT(errors, HasSubstr(R"(did you mean "delegate")"));
}

}  // namespace
}  // namespace gearbox::testing
