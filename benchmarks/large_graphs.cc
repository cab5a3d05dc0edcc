// How the time to load, plan and partition a graph grows from 1,000 to 10,000 nodes.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "base/statistics.h"
#include "runtime/kernels/register.h"
#include "tests/support/model_writer.h"
#include "tests/support/toy_delegate.h"

namespace gearbox::testing {
namespace {

constexpr int kRounds = 15;

// Each node reads the one before it and another from at most `reach` nodes back. Every fifth is one
// that no delegate takes, so the number of partitions grows with the graph.
std::string Graph(int nodes, size_t reach) {
  std::mt19937 random(0);
  ModelWriter writer;
  std::vector<int> tensors = {writer.Tensor({16})};
  for (int node = 0; node < nodes; ++node) {
    const int other = tensors[tensors.size() - 1 - random() % std::min(reach, tensors.size())];
    tensors.push_back(writer.Op(node % 5 == 4 ? "FLOOR_MOD" : "ADD", {tensors.back(), other}));
  }
  return writer.EndSubgraph({0}, {tensors.back()}).Finish();
}

enum class Delegate { kNone, kToy, kXnnpack };

double MillisecondsToOpen(const std::string& bytes, Delegate kind) {
  static const tflite::ops::builtin::BuiltinOpResolver kWithXnnpack;
  ToyDelegate toy(kDynamic);
  const auto start = std::chrono::steady_clock::now();
  Loaded loaded(bytes, kind == Delegate::kXnnpack ? &kWithXnnpack : nullptr);
  if ((kind == Delegate::kToy && loaded->ModifyGraphWithDelegate(toy.get()) != kTfLiteOk) ||
      loaded->AllocateTensors() != kTfLiteOk) {
    std::fprintf(stderr, "%s\n", loaded.errors.Take().c_str());
    std::exit(EXIT_FAILURE);
  }
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

void Compare(const char* name, size_t reach, Delegate kind) {
  const std::string small = Graph(1000, reach);
  const std::string large = Graph(10000, reach);
  std::vector<double> small_times;
  std::vector<double> large_times;
  for (int round = 0; round < kRounds; ++round) {
    small_times.push_back(MillisecondsToOpen(small, kind));
    large_times.push_back(MillisecondsToOpen(large, kind));
  }
  std::printf("%-34s %10.2f %10.2f %6.1f\n", name, Median(small_times), Median(large_times),
              Median(large_times) / Median(small_times));
}

}  // namespace
}  // namespace gearbox::testing

int main() {
  using gearbox::testing::Compare;
  using gearbox::testing::Delegate;
  std::printf("%-34s %10s %10s %6s\n", "graph, delegate", "1,000 ms", "10,000 ms", "ratio");
  Compare("short skips, none", 8, Delegate::kNone);
  Compare("short skips, minimal delegate", 8, Delegate::kToy);
  Compare("short skips, XNNPACK", 8, Delegate::kXnnpack);
  Compare("skips of any length, none", SIZE_MAX, Delegate::kNone);
  Compare("skips of any length, minimal", SIZE_MAX, Delegate::kToy);
  Compare("skips of any length, XNNPACK", SIZE_MAX, Delegate::kXnnpack);
}
