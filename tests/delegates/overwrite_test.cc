// A model's file, or its weight cache, is written in place while it is in use.

#include <fcntl.h>
#include <sys/resource.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "acceleration/runner.h"
#include "base/fingerprint.h"
#include "base/sanitiser.h"
#include "gmock/gmock.h"
#include "runtime/interpreter_builder.h"
#include "runtime/kernels/register.h"
#include "tests/delegates/live_model.h"

namespace gearbox::testing {
namespace {

using ::testing::HasSubstr;

constexpr int kLarge = 256;  // Such a model is mapped, and a small one is copied.

// As cp does it.
void Overwrite(const std::string& path, const std::string& bytes) {
  ASSERT_TRUE((std::ofstream(path, std::ios::binary) << bytes).good());
}

std::string FreshPath(const std::string& name) {
  std::string path = ::testing::TempDir() + name;
  std::filesystem::remove(path);
  return path;
}

std::string CacheAt(const std::string& path) {
  return "{xnnpack_settings: {weight_cache_file_path: '" + path + "'}}";
}

// An interpreter on XNNPACK. With one row it reads weights in place, and with more it packs them.
class App {
 public:
  explicit App(const tflite::FlatBufferModel& model, const std::string& json = "{}")
      : xnnpack_("XNNPackPlugin", json, {model.bytes(), Fingerprint(model.bytes())}) {
    const tflite::ops::builtin::BuiltinOpResolverWithoutDefaultDelegates resolver;
    tflite::InterpreterBuilder builder(model, resolver, &errors);
    builder.AddDelegate(xnnpack_.delegate.get());
    builder(&interpreter_);
  }

  const Events& events() const { return *xnnpack_.events; }

  // Empty after an error.
  std::vector<float> Run(int rows) {
    if (interpreter_ == nullptr) return {};
    const int width = interpreter_->tensor(0)->dims->data[1];
    if (!Resize(*interpreter_, {rows, width})) return {};
    float* input = interpreter_->typed_input_tensor<float>(0);
    for (int at = 0; at < rows * width; ++at) input[at] = static_cast<float>(at % 5);
    if (interpreter_->Invoke() != kTfLiteOk) return {};
    const float* output = interpreter_->typed_output_tensor<float>(0);
    return {output, output + ptrdiff_t{rows} * width};
  }

  ErrorCollector errors;

 private:
  Plugged xnnpack_;
  std::unique_ptr<tflite::Interpreter> interpreter_;
};

std::vector<float> AnswerOf(const std::string& bytes, int rows) {
  std::vector<float> answer =
      App(*tflite::FlatBufferModel::BuildFromBuffer(bytes.data(), bytes.size())).Run(rows);
  EXPECT_FALSE(answer.empty());
  return answer;
}

class OverwriteTest : public ::testing::Test {
 protected:
  OverwriteTest() { Overwrite(path_, first_); }

  std::unique_ptr<tflite::FlatBufferModel> Open() const {
    return tflite::FlatBufferModel::BuildFromFile(path_.c_str());
  }

  const std::string first_ = Dense(1, kLarge);
  const std::string second_ = Dense(1, kLarge, 1);
  const std::string path_ = FreshPath("model.tflite");
  const std::string cache_ = FreshPath("weights");
};

TEST_F(OverwriteTest, InterpretersKeepTheOpenedModelAndCacheItsWeights) {
  for (const int width : {32, kLarge}) {
    const std::string opened = Dense(1, width);
    for (const std::string& other : {Dense(1, width, 1), std::string("short"), std::string()}) {
      Overwrite(path_, opened);
      const std::string settings = CacheAt(FreshPath("weights"));
      const auto model = Open();
      App app(*model, settings);
      EXPECT_EQ(app.Run(1), AnswerOf(opened, 1));
      Overwrite(path_, other);
      EXPECT_EQ(app.Run(1), AnswerOf(opened, 1));
      EXPECT_EQ(app.Run(8), AnswerOf(opened, 8));
      EXPECT_EQ(App(*model).Run(8), AnswerOf(opened, 8));
      EXPECT_TRUE(model->bytes() == opened);

      Overwrite(path_, opened);
      const auto pristine = Open();
      App later(*pristine, settings);
      later.Run(1);
      EXPECT_EQ(later.Run(8), AnswerOf(opened, 8));
      EXPECT_EQ(later.events().misses, 0);
    }
  }
}

TEST_F(OverwriteTest, ARunnerKeepsItsModelAndLeavesARightCache) {
  RunnerOptions options;
  options.state_dir = ::testing::TempDir() + "state";
  const auto run = [](Runner& runner, int rows) {
    EXPECT_TRUE(runner.ResizeInput(0, {rows, kLarge}).ok() && runner.Allocate().ok());
    for (int at = 0; at < rows * kLarge; ++at) {
      runner.typed_input<float>(0)[at] = static_cast<float>(at % 5);
    }
    EXPECT_TRUE(runner.Run().ok());
    const float* output = runner.typed_output<float>(0);
    return std::vector<float>(output, output + ptrdiff_t{rows} * kLarge);
  };
  for (const std::string& later : {second_, first_}) {
    Overwrite(path_, first_);
    const auto runner = Runner::Open(path_, *ParseJsonSettings("{delegate: XNNPACK}"), options);
    ASSERT_TRUE(runner.ok()) << runner.status();
    Overwrite(path_, later);
    EXPECT_EQ(run(**runner, 1), AnswerOf(first_, 1));
    EXPECT_EQ(run(**runner, 8), AnswerOf(first_, 8));
  }
}

TEST_F(OverwriteTest, APartOfAFileSurvivesThroughAnyKindOfDescriptor) {
  for (const int mode : {O_RDONLY, O_RDWR}) {
    Overwrite(path_, std::string(5000, 'x') + first_ + "more");
    const int descriptor = open(path_.c_str(), mode);
    const auto model =
        tflite::FlatBufferModel::BuildFromFileDescriptor(descriptor, 5000, first_.size());
    EXPECT_EQ(mode == O_RDWR ? ftruncate(descriptor, 0) : truncate(path_.c_str(), 0), 0);
    close(descriptor);
    EXPECT_EQ(App(*model).Run(1), AnswerOf(first_, 1));
  }
}

TEST_F(OverwriteTest, AnOverwriteMayComeAtAnyMomentOfSetUpOrOfARun) {
  const std::vector<float> answers[] = {AnswerOf(first_, 1), AnswerOf(first_, 8)};
  for (int round = 0; round < 40; ++round) {
    Overwrite(path_, first_);
    const auto model = Open();
    std::atomic<bool> is_done = false;
    std::thread writer([&] {
      usleep(round * 50);
      Overwrite(path_, round % 2 == 0 ? second_ : "");
      is_done = true;
    });
    for (bool is_last = false; !is_last;) {
      is_last = is_done;
      App app(*model, CacheAt(cache_));
      EXPECT_EQ(app.Run(1), answers[0]);
      EXPECT_EQ(app.Run(8), answers[1]);
    }
    writer.join();
  }
}

TEST_F(OverwriteTest, AForkedChildKeepsTheModelAfterItsParentLetsGo) {
  auto model = Open();
  int go[2];
  ASSERT_EQ(pipe(go), 0);
  const pid_t child = StartChild([&] {
    char byte = 0;
    ASSERT_EQ(write(go[1], &byte, 1), 1);
    while (std::filesystem::file_size(path_) != 0) usleep(1000);
    EXPECT_EQ(App(*model).Run(1), AnswerOf(first_, 1));
    model.reset();
  });
  char byte = 0;
  ASSERT_EQ(read(go[0], &byte, 1), 1);
  model.reset();
  Overwrite(path_, "");
  ExpectSuccessOf(child);
  for (const int end : go) close(end);
}

TEST_F(OverwriteTest, WithNoMemoryForACopyItIsAnError) {
#ifdef GEARBOX_ADDRESS_SANITISER
  GTEST_SKIP() << "a sanitiser cannot work under a limit on memory";
#endif
  InChild([&] {
    const auto model = Open();
    App app(*model);
    app.Run(1);
    rlimit limit = {};
    getrlimit(RLIMIT_DATA, &limit);
    const rlimit none = {1, limit.rlim_max};
    setrlimit(RLIMIT_DATA, &none);
    const int truncated = truncate(path_.c_str(), 0);
    setrlimit(RLIMIT_DATA, &limit);
    ASSERT_EQ(truncated, 0);
    // Where the file could not be leased, it was copied before.
    if (app.Run(1) == AnswerOf(first_, 1)) return;
    EXPECT_THAT(app.errors.Take(), HasSubstr("the model's file: it was overwritten while in use"));
    App another(*model);
    EXPECT_THAT(another.errors.Take(), HasSubstr("it was overwritten while in use"));
  });
}

TEST_F(OverwriteTest, TheWeightCacheMayBeOverwrittenWhileItIsMapped) {
  const auto model = Open();
  for (const std::string& other : {std::string(1 << 20, 'x'), std::string()}) {
    App(*model, CacheAt(FreshPath("weights"))).Run(8);
    App app(*model, CacheAt(cache_));
    EXPECT_EQ(app.Run(8), AnswerOf(first_, 8));
    EXPECT_EQ(app.events().misses, 0);
    Overwrite(cache_, other);
    EXPECT_EQ(app.Run(8), AnswerOf(first_, 8));
    EXPECT_EQ(app.Run(9), AnswerOf(first_, 9));
  }
}

TEST_F(OverwriteTest, ACacheThatIsMappedStillGrows) {
  const auto model = Open();
  const auto launch = [&](int first_rows) {
    Plugged xnnpack("XNNPackPlugin", CacheAt(cache_), {model->bytes(), "one model"});
    const tflite::ops::builtin::BuiltinOpResolverWithoutDefaultDelegates resolver;
    std::unique_ptr<tflite::Interpreter> interpreter;
    tflite::InterpreterBuilder(*model, resolver)(&interpreter);
    EXPECT_TRUE(Resize(*interpreter, {first_rows, kLarge}));
    EXPECT_EQ(interpreter->ModifyGraphWithDelegate(xnnpack.delegate.get()), kTfLiteOk);
    return std::pair(std::move(xnnpack), std::move(interpreter));
  };
  EXPECT_EQ(launch(8).first.events->misses, 1);
  const auto reader = launch(8);
  EXPECT_EQ(launch(9).first.events->misses, 1);
  EXPECT_EQ(launch(9).first.events->misses, 0);
  EXPECT_EQ(launch(8).first.events->misses, 0);
}

// As when the app, or LiteRT, maps the file itself.
TEST_F(OverwriteTest, WeightsThatChangedInTheAppsMemoryAreNotCached) {
  for (const bool is_known : {false, true}) {
    const auto launch = [&](bool changes) {
      Loaded loaded(first_);
      const std::string_view bytes = loaded.model->bytes();
      const Plugged xnnpack("XNNPackPlugin", CacheAt(cache_),
                            {bytes, is_known ? Fingerprint(bytes) : ""});
      EXPECT_EQ(loaded->ModifyGraphWithDelegate(xnnpack.delegate.get()), kTfLiteOk);
      EXPECT_EQ(loaded->AllocateTensors(), kTfLiteOk);
      if (changes) std::copy(second_.begin(), second_.end(), loaded.bytes.begin());
      EXPECT_TRUE(Resize(*loaded.interpreter, {8, kLarge}));
      std::vector<float> answer = loaded.Run();
      loaded.interpreter.reset();
      return answer;
    };
    std::filesystem::remove(cache_);
    const std::vector<float> expected = launch(false);
    std::filesystem::remove(cache_);
    [[maybe_unused]] const std::vector<float> changed = launch(true);
#ifdef __x86_64__
    // On Arm, the larger batch uses the weights that are already packed.
    EXPECT_NE(changed, expected);
#endif
    EXPECT_EQ(launch(false), expected);
  }
}

}  // namespace
}  // namespace gearbox::testing
