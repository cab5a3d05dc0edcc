// The GPU delegate's behaviour beyond single ops, which the conformance cases cover. It runs on
// PoCL, through a library that counts calls and objects and fails when told to.

#include <cstdlib>
#include <map>
#include <thread>

#include "base/file.h"
#include "base/folder.h"
#include "tests/delegates/on_gpu.h"

namespace gearbox::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::SizeIs;

class GpuTest : public ::testing::Test {
 protected:
  GpuTest() { UsePocl(); }
  void TearDown() override { EXPECT_EQ(state_.live_objects, 0); }

  int TakeCalls(const std::string& function) {
    return std::exchange(opencl_.calls_by_function[function], 0);
  }
  std::string Cached(const std::string& fields = "") const {
    return Gpu("cache_directory: '" + folder_ + "', " + fields);
  }
  // Loads and checks a model, and says whether its programs were in the cache.
  bool HitsCache() const {
    OnGpu model(Convolutions(), Cached());
    model.ExpectRight();
    return model.heard().hits.at("programs");
  }

  DriverState& state_ = StateOf(kOpenClLibrary);
  DriverControls& opencl_ = state_.controls;
  const std::string folder_ =
      ::testing::TempDir() + ::testing::UnitTest::GetInstance()->current_test_info()->name();
};

TEST_F(GpuTest, SaysWhyItIsUnavailable) {
  const auto reason = [] {
    const absl::Status status = OnGpu(Convolutions()).create_status();
    EXPECT_TRUE(absl::IsUnavailable(status)) << status;
    return std::string(status.message());
  };
  setenv("GEARBOX_OPENCL_DEVICE", "", 1);
  EXPECT_THAT(reason(), AllOf(HasSubstr("is not a GPU"), HasSubstr("GEARBOX_OPENCL_DEVICE=any")));
  setenv("GEARBOX_OPENCL_DEVICE", "no such device", 1);
  EXPECT_THAT(reason(), HasSubstr("no OpenCL device matches"));
  setenv("GEARBOX_OPENCL_LIBRARY", "libm.so.6", 1);
  EXPECT_THAT(reason(), HasSubstr("it lacks cl"));
  setenv("GEARBOX_OPENCL_LIBRARY", "./missing.so", 1);
  EXPECT_THAT(reason(), HasSubstr("missing.so"));
}

TEST_F(GpuTest, RefusesBadSettingsBeforeLoadingTheDriver) {
  EXPECT_TRUE(
      absl::IsUnimplemented(OnGpu(Convolutions(), Gpu("force_backend: OPENGL")).create_status()));
  for (const char* priorities :
       {"inference_priority2: 1", "inference_priority1: 2, inference_priority2: 2"}) {
    const absl::Status status = OnGpu(Convolutions(), Gpu(priorities)).create_status();
    EXPECT_TRUE(absl::IsInvalidArgument(status));
    EXPECT_THAT(status.message(), HasSubstr("inference_priority2"));
  }
  EXPECT_EQ(opencl_.calls, 0);
}

TEST_F(GpuTest, StampsTheDriverWithoutLoadingItAndProbesItsFacts) {
  const Driver driver = PluginRegistry::Global().Drivers().at("GpuPlugin");
  const auto stamp = [&] { return driver.stamp(Settings().tflite_settings(), {}); };
  ASSERT_TRUE(MakeFolder(folder_).ok());
  ASSERT_TRUE(WriteFileAtomically(folder_ + "/a.icd", folder_ + "/driver.so\n").ok());
  ASSERT_TRUE(WriteFileAtomically(folder_ + "/driver.so", "old").ok());
  setenv("OCL_ICD_VENDORS", folder_.c_str(), 1);
  const std::string before = stamp();
  EXPECT_EQ(stamp(), before);
  ASSERT_TRUE(WriteFileAtomically(folder_ + "/driver.so", "newer").ok());
  EXPECT_NE(stamp(), before);
  unsetenv("OCL_ICD_VENDORS");
  EXPECT_EQ(opencl_.calls, 0);

  opencl_.driver_version = "12.3";
  const DeviceFacts facts = *driver.probe();
  EXPECT_EQ(facts.at("gearbox.opencl.driver_version"), "12.3");
  EXPECT_NE(facts.at("gearbox.opencl.device_name"), "");
  EXPECT_NE(facts.at("gearbox.opencl.vendor"), "");
}

TEST_F(GpuTest, EveryFailingCallGivesACleanErrorAndLeaksNothing) {
  // Tuning and profiling bring in the remaining calls.
  for (const bool is_timed : {false, true}) {
    const std::string model = is_timed ? Convolutions() : Branching();
    const std::string settings = Gpu(is_timed ? kSustained : "");
    opencl_ = {};
    opencl_.poses_as_phone = is_timed;
    opencl_.device_name = "Mali-G78";
    const std::vector<float> expected = OnGpu(model, settings, {{}, {}, is_timed}).Run();
    ASSERT_THAT(expected, ::testing::Not(IsEmpty()));
    for (int64_t calls = opencl_.calls, failing = 1; failing <= calls; ++failing) {
      opencl_.calls = 0;
      opencl_.failing_call = failing;
      {
        OnGpu subject(model, settings, {{}, {}, is_timed});
        const std::vector<float> found = subject.Run();
        // A call that fails for one of the tuner's rivals only rules that rival out.
        if (!is_timed || found != expected) {
          EXPECT_THAT(found, IsEmpty()) << "call " << failing;
          EXPECT_THAT(subject.TakeErrors(),
                      HasSubstr(opencl_.failed_function + " failed with CL_OUT_OF"));
          EXPECT_EQ(subject.error_code(), kInjectedError) << opencl_.failed_function;
        }
      }
      ASSERT_EQ(state_.live_objects, 0) << "call " << failing << ", " << opencl_.failed_function;
    }
  }
}

TEST_F(GpuTest, AFailingCallAroundTheCacheNeverGivesAWrongResult) {
  const std::vector<float> expected = OnGpu(Convolutions()).Run();
  for (const bool is_warm : {false, true}) {
    for (int64_t failing = 1; failing == 1 || !opencl_.failed_function.empty(); ++failing) {
      opencl_ = {};
      if (is_warm) OnGpu(Convolutions(), Cached());
      if (!is_warm) TrimFolder(folder_, "-program", 0, 0);
      opencl_ = {failing};
      OnGpu subject(Convolutions(), Cached());
      const std::vector<float> found = subject.Run();
      if (found != expected) {
        EXPECT_THAT(found, IsEmpty());
        EXPECT_THAT(subject.TakeErrors(), HasSubstr(opencl_.failed_function + " failed"));
      }
    }
  }
}

TEST_F(GpuTest, RunsAgainAfterAFailedRun) {
  OnGpu model(Branching());
  opencl_.failing_call = opencl_.calls + 2;
  EXPECT_THAT(model.Run(), IsEmpty());
  model.ExpectRight();
}

TEST_F(GpuTest, PassesOnTheBuildLog) {
  opencl_.breaks_sources = true;
  OnGpu model(Convolutions());
  EXPECT_THAT(model.TakeErrors(),
              AllOf(HasSubstr("CONV_2D"), HasSubstr("the compiler's own words")));
  EXPECT_EQ(model.error_code(), -11);
}

TEST_F(GpuTest, ARunIsOneUploadItsFusedKernelsAndOneDownload) {
  OnGpu model(Branching());
  model.ExpectRight();
  const int objects = state_.live_objects;
  opencl_.calls_by_function.clear();
  for (int run = 0; run < 1000; ++run) ASSERT_EQ(model->Invoke(), kTfLiteOk);
  EXPECT_THAT(opencl_.calls_by_function,
              ElementsAre(Pair("clEnqueueNDRangeKernel", 2000), Pair("clEnqueueReadBuffer", 1000),
                          Pair("clEnqueueWriteBuffer", 1000), Pair("clFlush", 1000)));
  EXPECT_EQ(state_.live_objects, objects);
}

TEST_F(GpuTest, ProfilesEachKernel) {
  OnGpu model(Branching(), "{}", {{}, {}, true});
  model.ExpectRight();
  EXPECT_THAT(model.heard().timed, ElementsAre("multiply[1, 4, 4, 8] CONV_2D (2048 flop)",
                                               "multiply[1, 4, 4, 8] CONV_2D+ADD+ABS (2048 flop)"));
}

TEST_F(GpuTest, ReusesBuffersByLifetime) {
  const auto bytes_for = [this](int layers) {
    opencl_.allocated_bytes = 0;
    OnGpu(Convolutions(layers)).ExpectRight();
    return opencl_.allocated_bytes;
  };
  constexpr uint64_t kWeightsAndBias = (8 * 16 + 8) * sizeof(float);
  EXPECT_EQ(bytes_for(9) - bytes_for(3), 6 * kWeightsAndBias);
}

TEST_F(GpuTest, FollowsResizesWithoutPackingWeightsAgain) {
  OnGpu model(Convolutions());
  for (const int batch : {1, 4, 1, 3}) {
    opencl_.allocated_bytes = 0;
    model->ResizeInputTensor(0, {batch, 5, 4, 8});
    ASSERT_EQ(model->AllocateTensors(), kTfLiteOk);
    model.ExpectRight();
    EXPECT_EQ(opencl_.allocated_bytes, sizeof(float) * 2 * batch * 5 * 4 * 8);
  }
}

TEST_F(GpuTest, LeavesTensorsThatTheDeviceCannotAllocateToTheCpu) {
  opencl_.max_buffer_bytes = 1000;
  OnGpu model(Convolutions());
  EXPECT_THAT(model.heard().refusals, IsEmpty());
  model->ResizeInputTensor(0, {4, 4, 4, 8});
  ASSERT_EQ(model->AllocateTensors(), kTfLiteOk);
  model.ExpectRight();
  EXPECT_THAT(model.heard().refusals, ElementsAre(Pair(0, HasSubstr("allocates at most 1000"))));
}

TEST_F(GpuTest, ManyModelsShareOneContextAndOutliveEachOther) {
  std::vector<std::unique_ptr<OnGpu>> models(64);
  for (auto& model : models) model = std::make_unique<OnGpu>(Convolutions());
  EXPECT_EQ(TakeCalls("clCreateContext"), 1);
  EXPECT_EQ(TakeCalls("clBuildProgram"), 1);
  for (auto& model : models) {
    model->ExpectRight();
    model.reset();
  }
}

TEST_F(GpuTest, ModelsAreMadeRunAndDestroyedOnDifferentThreads) {
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([bytes = Branching()] {
      for (int round = 0; round < 50; ++round) {
        auto model = std::make_unique<OnGpu>(bytes);
        std::thread([&model] { model->ExpectRight(); }).join();
        std::thread([&model] { model.reset(); }).join();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST_F(GpuTest, KeepsThePartitionsWithTheMostWork) {
  ModelWriter writer;
  const int input = writer.Tensor({1, 4, 4, 8});
  int last = input;
  for (int count = 0; count < 20; ++count) last = writer.Op("NEG", {last});
  last = writer.Op("CUMSUM", {last, writer.Constant<int32_t>({}, {1}, "type: INT32")},
                   Options("Cumsum", ""));
  last = Pointwise8(writer, Pointwise8(writer, last));
  const std::string bytes = writer.EndSubgraph({input}, {last}).Finish();

  OnGpu limited(bytes, "{max_delegated_partitions: 1}");
  limited.ExpectRight();
  EXPECT_THAT(limited.heard().refusals, SizeIs(21));
  EXPECT_THAT(limited.heard().refusals.at(19), HasSubstr("max_delegated_partitions is 1"));
  EXPECT_THAT(OnGpu(bytes).heard().refusals, ElementsAre(Pair(20, HasSubstr("no such op"))));
}

TEST_F(GpuTest, PrecisionFollowsThePrioritiesAndThenTheFlag) {
  const std::vector<float> exact = OnGpu(Convolutions()).Run();
  const auto run = [](const std::string& fields) {
    OnGpu model(Convolutions(), Gpu(fields));
    model.ExpectRight(0.02);
    return model.Run();
  };
  const std::vector<float> half_storage = run("is_precision_loss_allowed: true");
  EXPECT_NE(half_storage, exact);
  EXPECT_EQ(run("inference_priority1: GPU_PRIORITY_MIN_LATENCY"), half_storage);
  EXPECT_EQ(run("is_precision_loss_allowed: true, inference_priority1: GPU_PRIORITY_MAX_PRECISION"),
            exact);
  opencl_.poses_as_phone = true;
  EXPECT_NE(run("is_precision_loss_allowed: true"), half_storage);
  EXPECT_EQ(run("inference_priority1: GPU_PRIORITY_MIN_MEMORY_USAGE"), half_storage);
  EXPECT_EQ(run("inference_priority1: 2, inference_priority2: GPU_PRIORITY_MAX_PRECISION"),
            half_storage);
  opencl_.device_name = "PowerVR Rogue GE8320";
  EXPECT_EQ(run("is_precision_loss_allowed: true"), half_storage);
}

TEST_F(GpuTest, ReadsImagesOnTheDevicesThatPreferThem) {
  OnGpu(Convolutions(2)).ExpectRight();
  EXPECT_EQ(TakeCalls("clCreateImage"), 0);
  opencl_.device_name = "QUALCOMM Adreno(TM) 740";
  OnGpu(Convolutions(2)).ExpectRight();
  EXPECT_EQ(TakeCalls("clCreateImage"), 1);
}

TEST_F(GpuTest, SumsInFloat32UnderHalfPrecision) {
  ModelWriter writer;
  const int input = writer.Tensor({1, 4096});
  const int mean =
      writer.Op("MEAN", {input, writer.Ints({1})}, Options("Reducer", "keep_dims: true"));
  OnGpu model(writer.EndSubgraph({input}, {mean}).Finish(), Gpu("is_precision_loss_allowed: true"));
  std::fill_n(model->typed_input_tensor<float>(0), 4096, 1000.0F);
  ASSERT_EQ(model->Invoke(), kTfLiteOk);
  EXPECT_EQ(*model->typed_output_tensor<float>(0), 1000);
}

TEST_F(GpuTest, RefusesQuantisedNodesWhenTold) {
  ModelWriter writer;
  const std::string int8 = "type: INT8, quantization: {scale: [0.1], zero_point: [0]}";
  const int input = writer.Tensor({8}, int8);
  const int output = writer.Tensor({8}, int8);
  writer.Node("RELU", {input}, {output});
  const OnGpu model(writer.EndSubgraph({input}, {output}).Finish(),
                    Gpu("enable_quantized_inference: false"));
  EXPECT_THAT(model.heard().refusals,
              ElementsAre(Pair(0, HasSubstr("enable_quantized_inference"))));
}

TEST_F(GpuTest, ASecondLaunchCompilesAndTunesNothingAndTenDoNotGrowTheCache) {
  opencl_.poses_as_phone = true;
  EXPECT_THAT(OnGpu(Convolutions(), Cached(kSustained)).heard().hits,
              ElementsAre(Pair("programs", false), Pair("tuning", false)));
  const std::vector<std::string> files = ListFolder(folder_);
  EXPECT_THAT(files, SizeIs(2));
  opencl_.calls_by_function.clear();
  for (int launch = 0; launch < 10; ++launch) {
    OnGpu model(Convolutions(), Cached(kSustained));
    model.ExpectRight();
    EXPECT_THAT(model.heard().hits, AllOf(SizeIs(2), Each(Pair(::testing::_, true))));
  }
  EXPECT_EQ(TakeCalls("clCreateProgramWithSource") + TakeCalls("clGetEventProfilingInfo"), 0);
  EXPECT_EQ(ListFolder(folder_), files);
}

TEST_F(GpuTest, DamagedBinariesNeverReachTheDriverAndAreReplaced) {
  EXPECT_FALSE(HitsCache());
  const std::string path = folder_ + "/" + ListFolder(folder_).at(0);
  const std::string whole = *ReadFile(path, 1 << 24);
  std::string flipped = whole;
  flipped[whole.size() / 2] ^= 1;
  for (const std::string& damaged : {flipped, whole.substr(0, whole.size() - 1), std::string()}) {
    ASSERT_TRUE(WriteFileAtomically(path, damaged).ok());
    EXPECT_FALSE(HitsCache());
    EXPECT_EQ(TakeCalls("clCreateProgramWithBinary"), 0);
    EXPECT_TRUE(HitsCache());
    EXPECT_EQ(TakeCalls("clCreateProgramWithBinary"), 1);
  }
}

TEST_F(GpuTest, CompilesAfreshForADriverThatChangedOrRejectsItsBinary) {
  EXPECT_FALSE(HitsCache());
  opencl_.rejects_binaries = true;
  EXPECT_FALSE(HitsCache());
  opencl_ = {};
  opencl_.driver_version = "next";
  EXPECT_FALSE(HitsCache());
  EXPECT_EQ(TakeCalls("clCreateProgramWithBinary"), 0);
}

TEST_F(GpuTest, RunsWhenTheCacheCannotBeWritten) {
  ASSERT_TRUE(WriteFileAtomically(folder_, "a file where the folder should be").ok());
  EXPECT_FALSE(HitsCache());
  EXPECT_FALSE(HitsCache());
}

TEST_F(GpuTest, TheMostSpecificCacheFolderWins) {
  const PluginContext context = {{}, {}, false, folder_ + "/context"};
  const std::string own = "gpu_settings: {cache_directory: '" + folder_ + "/gpu'}";
  OnGpu(Convolutions(),
        "{" + own + ", compilation_caching_settings: {cache_dir: '" + folder_ + "/all'}}", context)
      .ExpectRight();
  EXPECT_THAT(ListFolder(folder_), ElementsAre("all"));
  OnGpu(Convolutions(), "{" + own + "}", context).ExpectRight();
  EXPECT_THAT(ListFolder(folder_), ElementsAre("all", "gpu"));
  OnGpu(Convolutions(), "{}", context).ExpectRight();
  EXPECT_THAT(ListFolder(folder_), ElementsAre("all", "context", "gpu"));
}

TEST_F(GpuTest, ABadIndexFailsOnlyItsOwnRun) {
  ModelWriter writer;
  const int index = writer.Tensor({1}, "type: INT32");
  const int table = writer.Constant<float>({3}, {5, 6, 7});
  const int picked = writer.Op("GATHER", {table, index}, Options("Gather", ""));
  OnGpu model(writer.EndSubgraph({index}, {picked}).Finish());
  EXPECT_THAT(model.heard().refusals, IsEmpty());
  *model->typed_input_tensor<int32_t>(0) = 3;
  EXPECT_EQ(model->Invoke(), kTfLiteError);
  EXPECT_THAT(model.TakeErrors(), HasSubstr("index 3 is outside [0, 3)"));
  *model->typed_input_tensor<int32_t>(0) = 2;
  EXPECT_THAT(model.Run(), ElementsAre(7));
}

}  // namespace
}  // namespace gearbox::testing
