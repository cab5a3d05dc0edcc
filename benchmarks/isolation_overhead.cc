// What "isolation": "PROCESS" adds to a run. It fails if that is 50 microseconds or more for any
// size of tensor.
//
// Usage: isolation_overhead [MODEL...]
//
// Runs in the app and in the child take turns, so that both meet the same noise. The models of the
// first three groups do next to nothing with their large tensors, so that any copy would show.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "acceleration/isolation/isolation.h"
#include "acceleration/validation/child.h"
#include "base/statistics.h"
#include "tests/acceleration/runner_support.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {
namespace {

using Clock = std::chrono::steady_clock;
using Model = std::shared_ptr<const tflite::FlatBufferModel>;
using SetUp = std::function<void(Runner&)>;

constexpr double kTargetMicroseconds = 50;
constexpr char kOnCpu[] = "{name: 'cpu'}";
constexpr std::chrono::milliseconds kTimePerCase(1000);
constexpr size_t kLeastRounds = 50;

void Require(const absl::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.ToString().c_str());
  std::exit(2);
}

double Microseconds(const std::function<void()>& work) {
  const auto start = Clock::now();
  work();
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

// Gives the median of the differences. With a `pause` before each run, the child is fast asleep.
double Compare(const std::string& name, const Model& model, const std::string& candidate,
               const SetUp& set_up = {}, std::chrono::milliseconds pause = {}) {
  std::unique_ptr<Runner> runners[2];
  double opening[2];
  for (const int side : {0, 1}) {
    const Settings settings = PolicyOf({side == 0 ? candidate : Isolated(candidate)});
    opening[side] = Microseconds([&] { runners[side] = Runner::Open(model, settings).value(); });
    if (runners[side]->record().is_isolated != (side == 1))
      Require(absl::InternalError("no child"));
    if (set_up) set_up(*runners[side]);
  }
  std::vector<double> times[2], differences;
  for (const auto end = Clock::now() + kTimePerCase;
       differences.size() < kLeastRounds || Clock::now() < end;) {
    for (const int side : {0, 1}) {
      Require(runners[side]->Run());
      std::this_thread::sleep_for(pause);
      times[side].push_back(Microseconds([&] { Require(runners[side]->Run()); }));
    }
    differences.push_back(times[1].back() - times[0].back());
  }
  std::printf("%-36s %10.1f %10.1f %+8.1f %+9.1f\n", name.c_str(), Median(times[0]),
              Median(times[1]), Median(differences), (opening[1] - opening[0]) / 1000);
  return Median(differences);
}

// Writes one value into a cache, and reads one of another input.
Model CacheModel(int values) {
  ModelWriter writer;
  const std::vector<int> inputs = {writer.Tensor({values}), writer.Tensor({values}),
                                   writer.Tensor({1}, "type: INT32")};
  const int one = writer.Op("SLICE", {inputs[1], writer.Ints({0}), writer.Ints({1})});
  const int next = writer.Op("DYNAMIC_UPDATE_SLICE", {inputs[0], one, inputs[2]});
  return ModelFrom(writer.EndSubgraph(inputs, {next}).Finish());
}

Model DoublingModel(int values, int count = 1) {
  ModelWriter writer;
  std::vector<int> inputs, outputs;
  for (int i = 0; i < count; ++i) {
    inputs.push_back(writer.Tensor({values}));
    outputs.push_back(writer.Op("ADD", {inputs.back(), inputs.back()}));
  }
  return ModelFrom(writer.EndSubgraph(inputs, outputs).Finish());
}

bool Measure(const std::vector<std::string>& paths) {
  std::printf("%-36s %10s %10s %8s %9s\n", "", "app, us", "child, us", "adds, us", "open, ms");
  bool is_met = true;
  const SetUp carry = [](Runner& runner) { Require(runner.CarryOver(0, runner, 0)); };
  for (const int kilobytes : {1, 1 << 10, 64 << 10}) {
    is_met &= Compare(absl::StrCat("an input and a cache of ", kilobytes, " KB"),
                      CacheModel(kilobytes * 256), kOnCpu, carry) < kTargetMicroseconds;
  }
  const SharedBuffer frame = SharedBuffer::Create(64 << 20).value();
  const SetUp bind = [&](Runner& runner) {
    carry(runner);
    Require(runner.BindInput(1, frame.data(), frame.capacity()));
  };
  is_met &= Compare("the same, in a SharedBuffer", CacheModel(16 << 20), kOnCpu, bind) <
            kTargetMicroseconds;
  for (const Memory memory : {Memory::kVariableTensor, Memory::kResource}) {
    is_met &= Compare(memory == Memory::kResource ? "a resource variable" : "a variable tensor",
                      SmallModel(memory), kXnnpack) < kTargetMicroseconds;
  }
  Compare("64 inputs and 64 outputs", DoublingModel(256, 64), kXnnpack);
  for (const int kilobytes : {1, 64, 1 << 10, 16 << 10}) {
    Compare(absl::StrCat("doubling ", kilobytes, " KB"), DoublingModel(kilobytes * 256), kXnnpack);
  }
  Compare("doubling 1 KB after a 10 ms pause", DoublingModel(256), kXnnpack, {},
          std::chrono::milliseconds(10));
  for (const std::string& path : paths) {
    const Model model = tflite::FlatBufferModel::BuildFromFile(path.c_str());
    if (model == nullptr) std::exit(2);
    Compare(path.substr(path.rfind('/') + 1), model, kXnnpack);
  }
  return is_met;
}

}  // namespace
}  // namespace gearbox::testing

int main(int argc, char** argv) {
  gearbox::ServeValidationIfAsked(argc, argv);
  return gearbox::testing::Measure({argv + 1, argv + argc}) ? 0 : 1;
}
