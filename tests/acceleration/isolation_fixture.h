// What the tests of isolated candidates share.

#pragma once

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "acceleration/isolation/isolation.h"
#include "base/file.h"
#include "tests/acceleration/crash_fixture.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {

using Model = std::shared_ptr<const tflite::FlatBufferModel>;

inline constexpr int kLateRun = 3000;

inline Settings IsolatedPolicy(const std::string& fault, const std::string& fields = kUnvalidated) {
  return PolicyOf({Isolated(Faulty("a", fault)), kXnnpack}, fields);
}

inline std::string ProcFile(const std::string& path) {
  return ReadFile("/proc/" + path, 1 << 24).value_or("");
}

// Zombies too.
inline std::vector<pid_t> Children() {
  std::vector<pid_t> children;
  for (const std::string& name : FolderEntries("/proc")) {
    pid_t id = 0;
    if (absl::SimpleAtoi(name, &id) &&
        absl::StrContains(ProcFile(name + "/status"), absl::StrCat("PPid:\t", getpid(), "\n"))) {
      children.push_back(id);
    }
  }
  return children;
}

inline void KillTheChild() {
  const std::vector<pid_t> children = Children();
  ASSERT_THAT(children, ::testing::SizeIs(1));
  kill(children[0], SIGKILL);
}

// Mappings and descriptors.
inline int CountSharedMemory() {
  int count = 0;
  for (const absl::string_view line : absl::StrSplit(ProcFile("self/maps"), '\n')) {
    count += absl::StrContains(line, "memfd:gearbox") ? 1 : 0;
  }
  for (const std::string& name : FolderEntries("/proc/self/fd")) {
    char target[64] = {};
    const bool is_link = readlink(("/proc/self/fd/" + name).c_str(), target, sizeof target - 1) > 0;
    count += is_link && absl::StrContains(target, "memfd:gearbox") ? 1 : 0;
  }
  return count;
}

inline std::vector<float> ValuesOf(const TfLiteTensor* tensor) {
  const size_t count = tensor->bytes / sizeof(float);
  return {tensor->data.f, tensor->data.f + count};
}

enum class State { kNone, kVariableTensor, kResource, kCarried };

// Takes x and a total of the earlier x to y and the next total.
inline Model CarryingModel() {
  ModelWriter writer;
  const int x = writer.Tensor({1, 2});
  const int total = writer.Tensor({2});
  const int next = writer.Tensor({2});
  writer.Node("ADD", {total, writer.Op("SUM", {x, writer.Ints({0})})}, {next});
  return ModelFrom(writer.EndSubgraph({x, total}, {writer.Op("ADD", {x, next}), next}).Finish());
}

inline Model ModelWith(State state) {
  return state == State::kCarried ? CarryingModel() : SmallModel(static_cast<Memory>(state));
}

inline std::unique_ptr<Runner> OpenWith(State state, const Settings& settings) {
  auto runner = Runner::Open(ModelWith(state), settings).value();
  if (state == State::kCarried) EXPECT_EQ(runner->CarryOver(1, *runner, 1), absl::OkStatus());
  return runner;
}

class Isolation : public ::testing::Test {
 protected:
  ~Isolation() override {
    EXPECT_THAT(Children(), ::testing::IsEmpty());
    EXPECT_EQ(CountSharedMemory(), 0);
  }
};

}  // namespace gearbox::testing
