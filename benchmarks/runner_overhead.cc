// What a Runner and LiteRT's C API cost over a bare Interpreter, and how soon INSTANT answers.
//
// Usage: runner_overhead MODEL STATE_FOLDER

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "base/fingerprint.h"
#include "benchmarks/interleaving.h"
#include "bindings/litert_api/c/c_api.h"
#include "runtime/interpreter_builder.h"
#include "runtime/kernels/register.h"
#include "tests/acceleration/runner_support.h"

namespace {

std::atomic<int64_t> allocations;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void* operator new(size_t bytes) {
  allocations.fetch_add(1, std::memory_order_relaxed);
  return std::malloc(std::max<size_t>(bytes, 1));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace gearbox::testing {
namespace {

using Clock = std::chrono::steady_clock;
using Model = std::shared_ptr<const tflite::FlatBufferModel>;

double MicrosecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

std::unique_ptr<tflite::Interpreter> OpenBare(const Model& model) {
  static const tflite::ops::builtin::BuiltinOpResolver kWithXnnpack;
  std::unique_ptr<tflite::Interpreter> interpreter;
  Require(tflite::InterpreterBuilder(*model, kWithXnnpack)(&interpreter) == kTfLiteOk &&
          interpreter->AllocateTensors() == kTfLiteOk);
  return interpreter;
}

void CompareRuns(const char* name, Memory memory, const Settings& policy,
                 const RunnerOptions& options) {
  constexpr int kRuns = 10'000;
  const Model model = SmallModel(memory);
  const auto bare = OpenBare(model);
  const auto runner = Runner::Open(model, policy, options).value();
  int64_t allocated[2] = {};
  const auto repeat = [](int64_t& count, auto run) {
    const int64_t before = allocations;
    const auto start = Clock::now();
    for (int i = 0; i < kRuns; ++i) Require(run());
    count = allocations - before;
    return MicrosecondsSince(start) / kRuns;
  };
  const std::vector<double> times = InterleavedMedians(
      {[&] { return repeat(allocated[0], [&] { return bare->Invoke() == kTfLiteOk; }); },
       [&] { return repeat(allocated[1], [&] { return runner->Run().ok(); }); }},
      41);
  std::printf("a run, %-22s bare %.3f us, Runner %.3f us: %+.3f us, %+g allocations\n", name,
              times[0], times[1], times[1] - times[0],
              static_cast<double>(allocated[1] - allocated[0]) / kRuns);
}

// The time that `make` takes, without the destruction of what it makes.
template <typename Make>
Trial TimeToMake(Make make) {
  return [make] {
    const auto start = Clock::now();
    const auto made = make();
    return MicrosecondsSince(start);
  };
}

void CompareOpening(const char* name, const Model& model, const Settings& policy,
                    const RunnerOptions& options) {
  const std::vector<double> times =
      InterleavedMedians({TimeToMake([&] { return OpenBare(model); }),
                          TimeToMake([&] { return Runner::Open(model, policy, options).value(); }),
                          TimeToMake([&] { return Fingerprint(model->bytes()); })},
                         101);
  std::printf(
      "a warm open, %-16s bare %.0f us, Runner %.0f us: %+.0f us beyond the fingerprint's %.0f\n",
      name, times[0], times[1], times[1] - times[0] - times[2], times[2]);
}

void CompareLiteRtCApi(const char* name, const Model& model, int runs) {
  const std::string_view file = model->bytes();
  TfLiteModel* const handle = TfLiteModelCreate(&file.front(), file.size());
  const auto open = [handle] {
    std::shared_ptr<TfLiteInterpreter> interpreter(TfLiteInterpreterCreate(handle, nullptr),
                                                   TfLiteInterpreterDelete);
    Require(TfLiteInterpreterAllocateTensors(interpreter.get()) == kTfLiteOk);
    return interpreter;
  };
  const auto repeat = [runs](auto run) -> Trial {
    return [runs, run] {
      const auto start = Clock::now();
      for (int i = 0; i < runs; ++i) Require(run() == kTfLiteOk);
      return MicrosecondsSince(start) / runs;
    };
  };
  const auto bare = OpenBare(model);
  const auto interpreter = open();
  const std::vector<double> run =
      InterleavedMedians({repeat([&] { return bare->Invoke(); }),
                          repeat([&] { return TfLiteInterpreterInvoke(interpreter.get()); })},
                         101);
  const std::vector<double> opening =
      InterleavedMedians({TimeToMake([&] { return OpenBare(model); }), TimeToMake(open)}, 101);
  std::printf("LiteRT's C API, %-10s a run %.3f us, bare %.3f; a warm open %.0f us, bare %.0f\n",
              name, run[1], run[0], opening[1], opening[0]);
  TfLiteModelDelete(handle);
}

void CompareFirstResults(const Model& model) {
  const auto first_result = [&model](const Settings& policy) {
    return TimeToMake([&model, policy] {
      auto runner = Runner::Open(model, policy).value();
      Require(runner->Run().ok());
      return runner;
    });
  };
  const Trial alone = first_result(PolicyOf({kXnnpack}));
  const Trial instant = first_result(PolicyOf(
      {Faulty("slow", "fault:dawdle;stage:create;delay_ms:3000"), kXnnpack}, "startup: INSTANT"));
  // Each follows an untimed launch, since closing under INSTANT leaves the processor idle and cold.
  const std::vector<double> times = InterleavedMedians(
      {[&] { return alone(), alone(); }, [&] { return alone(), instant(); }}, 15);
  std::printf(
      "first result: XNNPACK alone %.0f us, INSTANT behind a 3 s set-up %.0f us: %.2f times\n",
      times[0], times[1], times[1] / times[0]);
}

void Measure(const Model& model, const std::string& state_dir) {
  RunnerOptions options;
  options.state_dir = state_dir;
  const Settings policy =
      PolicyOf({"{name: 'gpu', tflite_settings: {delegate: GPU}}", kXnnpack},
               "rules: [{when: [{variable: 'model.ops', matches: '*'}], deny: ['gpu']}]");
  const Settings experiment = PolicyOf(
      {kXnnpack},
      "experiments: [{key: 'same', arms: [{name: 'a', weight: 0.5, candidates: ['xnnpack']},"
      "{name: 'b', weight: 0.5, candidates: ['xnnpack']}]}]");
  CompareRuns("no state:", Memory::kNone, policy, options);
  CompareRuns("variable tensor:", Memory::kVariableTensor, policy, options);
  CompareRuns("resource variable:", Memory::kResource, policy, options);
  CompareRuns("guarded:", Memory::kNone, PolicyOf({kXnnpack}, "guard: {run_timeout_ms: 1000}"),
              options);
  CompareRuns("in an experiment:", Memory::kNone, experiment, options);
  CompareOpening("two nodes:", SmallModel(), policy, options);
  CompareOpening("in an experiment:", SmallModel(), experiment, options);
  CompareOpening("MODEL:", model, policy, options);
  CompareLiteRtCApi("two nodes:", SmallModel(), 10'000);
  CompareLiteRtCApi("MODEL:", model, 3);
  CompareFirstResults(model);
}

}  // namespace
}  // namespace gearbox::testing

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fprintf(stderr, "Usage: %s MODEL STATE_FOLDER\n", argv[0]);
    return 2;
  }
  const gearbox::testing::Model model = tflite::FlatBufferModel::BuildFromFile(argv[1]);
  if (model == nullptr) return 1;
  gearbox::testing::Measure(model, argv[2]);
}
