// Our delegates through shapes that they decline, forks, and a lack of memory.

#include <sys/resource.h>

#include <atomic>
#include <fstream>
#include <optional>
#include <thread>

#include "base/sanitiser.h"
#include "base/shared_library.h"
#include "gmock/gmock.h"
#include "runtime/kernels/register.h"
#include "tests/delegates/live_model.h"
#include "tests/delegates/test_driver.h"

namespace gearbox::testing {
namespace {

using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pointwise;

constexpr char kLibrary[] = "tests/delegates/libtest_opencl.so";
constexpr char kTwoThreads[] = "{xnnpack_settings: {num_threads: 2}}";

DriverState& OpenCl() {
  setenv("GEARBOX_GPU_API", "opencl", 1);
  setenv("GEARBOX_OPENCL_LIBRARY", kLibrary, 1);
  setenv("GEARBOX_OPENCL_DEVICE", "any", 1);
  setenv("POCL_CACHE_DIR", (::testing::TempDir() + "pocl").c_str(), 0);
  std::string error;
  return *SharedLibrary::Open(kLibrary, error)->Find<DriverState*()>("TestDriverState")();
}

struct Delegated {
  Delegated(const char* plugin, const std::string& model, const std::string& json = "{}")
      : plugged(plugin, json), loaded(model) {
    EXPECT_EQ(loaded->ModifyGraphWithDelegate(plugged.delegate.get()), kTfLiteOk);
    EXPECT_EQ(loaded->AllocateTensors(), kTfLiteOk) << loaded.errors.Take();
  }

  void ExpectRightAt(const std::vector<int>& shape) {
    const Loaded reference(loaded.bytes);
    ASSERT_TRUE(Resize(*reference.interpreter, shape));
    ASSERT_TRUE(Resize(*loaded.interpreter, shape)) << loaded.errors.Take();
    EXPECT_THAT(loaded.Run(), Pointwise(FloatNear(1e-3), reference.Run()));
    EXPECT_EQ(loaded.errors.Take(), "");
  }

  Plugged plugged;
  Loaded loaded;
};

// Its first node has as many dimensions as the input, and its last has two.
std::string AbsThenFlatten() {
  ModelWriter writer;
  const int x = writer.Tensor({1, 8});
  const int flat = writer.Op("RESHAPE", {writer.Op("ABS", {x}), writer.Ints({-1, 8})});
  return writer.EndSubgraph({x}, {writer.Op("NEG", {flat})})
      .Finish(R"(version: 3, signature_defs: [{signature_key: "main",
                 inputs: [{name: "x", tensor_index: 0}]}])");
}

class EachBackEnd : public ::testing::TestWithParam<const char*> {
 protected:
  EachBackEnd() { OpenCl().controls = {}; }
};

INSTANTIATE_TEST_SUITE_P(, EachBackEnd,
                         ::testing::Values("XNNPackPlugin", "CpuPlugin", "GpuPlugin"));

TEST_P(EachBackEnd, KeepsItsNodesThroughAnEmptyBatch) {
  Delegated model(GetParam(), Dense(1, 8));
  for (const int rows : {1, 0, 1, 0, 3}) {
    model.ExpectRightAt({rows, 8});
    EXPECT_TRUE(model.loaded->IsFullyDelegated()) << rows;
  }
  EXPECT_EQ(model.plugged.events->refusals, 0);
}

TEST_P(EachBackEnd, TakesAModelWhoseFirstBatchWasEmpty) {
  Delegated model(GetParam(), Dense(0, 8));
  EXPECT_FALSE(model.loaded->IsFullyDelegated());
  model.ExpectRightAt({2, 8});
  EXPECT_TRUE(model.loaded->IsFullyDelegated());
}

TEST_P(EachBackEnd, DoesNotChooseAgainForNodesThatItNeverTakes) {
  ModelWriter writer;
  const int x = writer.Tensor({1, 8});
  const int y = writer.Op("LOCAL_RESPONSE_NORMALIZATION",
                          {writer.Op("RESHAPE", {x, writer.Ints({1, 1, -1, 8})})},
                          Options("LocalResponseNormalization", "radius: 1, bias: 1, beta: 1"));
  Delegated model(GetParam(), writer.EndSubgraph({x}, {y}).Finish());
  for (const int rows : {2, 3, 1}) model.ExpectRightAt({rows, 8});
  EXPECT_EQ(model.plugged.events->refusals, 1);
}

TEST(Resizing, TheDefaultDelegateTakesBackWhatItDeclinedInASignature) {
  const tflite::ops::builtin::BuiltinOpResolver resolver;
  const Loaded loaded(AbsThenFlatten(), &resolver);
  tflite::SignatureRunner* runner = loaded->GetSignatureRunner("main");
  for (const int rank : {2, 7, 2, 7, 3}) {
    std::vector<int> shape(rank, 1);
    shape.back() = 8;
    ASSERT_EQ(runner->ResizeInputTensor("x", shape), kTfLiteOk);
    ASSERT_EQ(runner->AllocateTensors(), kTfLiteOk);
    EXPECT_EQ(runner->Invoke(), kTfLiteOk);
    EXPECT_EQ(loaded->execution_plan().size(), rank == 7 ? 3 : 1);
  }
}

TEST(Resizing, TheGpuTakesBackWhatWasTooLargeForIt) {
  OpenCl().controls = {};
  OpenCl().controls.max_buffer_bytes = 1 << 16;
  Delegated model("GpuPlugin", AbsThenFlatten());
  for (const int rows : {1, 4096, 1}) {
    model.ExpectRightAt({rows, 8});
    EXPECT_EQ(model.loaded->IsFullyDelegated(), rows == 1);
  }
}

// While it lives, the process can get only a little more memory.
class MemoryShortage {
 public:
  MemoryShortage() {
    getrlimit(RLIMIT_AS, &before_);
    size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlimit limit = {pages * getpagesize() + (size_t{96} << 20), before_.rlim_max};
    setrlimit(RLIMIT_AS, &limit);
  }
  ~MemoryShortage() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_ = {};
};

TEST(Resizing, TheDefaultDelegateComesBackAfterALackOfMemory) {
#ifdef GEARBOX_ADDRESS_SANITISER
  GTEST_SKIP() << "a sanitiser cannot work under a limit on address space";
#endif
  // The tensor in the middle is 16,384 times the input.
  ModelWriter writer;
  const int x = writer.Tensor({1, 1});
  const int row = writer.Constant({1, 1 << 14}, std::vector<float>(1 << 14, 1));
  const int sum =
      writer.Op("SUM", {writer.Op("MUL", {x, row}, Options("Mul", "")), writer.Ints({1})},
                Options("Reducer", ""));
  const tflite::ops::builtin::BuiltinOpResolver resolver;
  Loaded loaded(writer.EndSubgraph({x}, {sum}).Finish(), &resolver);
  ASSERT_EQ(loaded->AllocateTensors(), kTfLiteOk);
  {
    const MemoryShortage shortage;
    if (Resize(*loaded.interpreter, {1 << 13, 1})) GTEST_SKIP() << "the limit has no effect here";
  }
  EXPECT_THAT(loaded.errors.Take(), HasSubstr("there is no memory for the tensors"));
  ASSERT_TRUE(Resize(*loaded.interpreter, {2, 1}));
  EXPECT_TRUE(loaded->IsFullyDelegated());
}

TEST(Forking, AChildRunsResizesAndDestroysAnInterpreterThatHasWorkers) {
  const std::string bytes = Dense(2048, 128);
  std::optional<Delegated> model(std::in_place, "XNNPackPlugin", bytes, kTwoThreads);
  const std::vector<float> expected = model->loaded.Run();
  InChild([&] { model.reset(); });
  InChild([&] {
    EXPECT_EQ(model->loaded.Run(), expected);
    InChild([&] { EXPECT_EQ(model->loaded.Run(), expected); });
    model->ExpectRightAt({2100, 128});
    model.emplace("XNNPackPlugin", bytes, kTwoThreads);
    EXPECT_EQ(model->loaded.Run(), expected);
    model.reset();
  });
  EXPECT_EQ(model->loaded.Run(), expected);
}

TEST(Forking, AChildFindsNoLockHeldByTheThreadsThatItLacks) {
  const std::string bytes = Dense(2048, 128);
  const std::string settings = "{xnnpack_settings: {num_threads: 2, weight_cache_file_path: '" +
                               ::testing::TempDir() + "forked'}}";
  std::optional<Delegated> idle(std::in_place, "XNNPackPlugin", bytes, settings);
  const std::vector<float> expected = idle->loaded.Run();
  const auto run_another = [&] {
    const Loaded another(bytes);
    EXPECT_EQ(another->ModifyGraphWithDelegate(idle->plugged.delegate.get()), kTfLiteOk);
    EXPECT_EQ(another->AllocateTensors(), kTfLiteOk);
    EXPECT_EQ(another.Run(), expected);
  };
  std::atomic<bool> is_done = false;
  std::thread busy([&] {
    while (!is_done) run_another();
  });
  for (int round = 0; round < 30; ++round) {
    InChild([&] {
      EXPECT_EQ(idle->loaded.Run(), expected);
      run_another();
      idle.reset();
    });
  }
  is_done = true;
  busy.join();
}

TEST(Forking, AnInterpreterThatWasInUseGivesAnErrorAndCanBeDestroyed) {
  std::optional<Delegated> model(std::in_place, "XNNPackPlugin", Dense(2048, 128), kTwoThreads);
  // 1 once the run has begun, and 2 once it may go on.
  std::atomic<int> stage = 0;
  model->loaded->SetCancellationFunction(&stage, [](void* data) {
    auto& shared = *static_cast<std::atomic<int>*>(data);
    for (shared = 1; shared != 2;) std::this_thread::yield();
    return false;
  });
  std::thread running([&] { model->loaded.Run(); });
  while (stage != 1) std::this_thread::yield();
  InChild([&] {
    EXPECT_THAT(model->loaded.Run(), IsEmpty());
    EXPECT_THAT(model->loaded.errors.Take(), HasSubstr("when this process was forked"));
    model.reset();
  });
  stage = 2;
  running.join();
}

TEST(Forking, TheGpuIsUnavailableInAChildWhichNeverCallsTheDriver) {
  DriverState& opencl = OpenCl();
  opencl.controls = {};
  const std::string bytes = Dense(1, 8);
  std::optional<Delegated> model(std::in_place, "GpuPlugin", bytes);
  model->ExpectRightAt({1, 8});
  InChild([&] {
    const auto before = std::pair(opencl.controls.calls, opencl.live_objects);
    const auto refusal = HasSubstr("unavailable in a process that was forked");
    EXPECT_THAT(model->loaded.Run(), IsEmpty());
    EXPECT_THAT(model->loaded.errors.Take(), refusal);
    EXPECT_FALSE(Resize(*model->loaded.interpreter, {2, 8}));
    EXPECT_THAT(model->loaded.errors.Take(), refusal);
    const Plugged another("GpuPlugin", "{}");
    EXPECT_EQ(another.delegate, nullptr);
    EXPECT_TRUE(absl::IsUnavailable(another.plugin->CreateStatus()));
    model.reset();
    EXPECT_EQ(std::pair(opencl.controls.calls, opencl.live_objects), before);
  });
  model->ExpectRightAt({2, 8});
}

}  // namespace
}  // namespace gearbox::testing
