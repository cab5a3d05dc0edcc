// Validation of a model with a cache, whose large tensors are kept packed.

#include <algorithm>
#include <random>
#include <set>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/acceleration/runner_support.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

// The cache is not a whole number of blocks.
constexpr int kLength = 2047;
constexpr int kDepth = 31;
constexpr int kRows = 4;

// One head of attention, from x, positions, a mask and a cache. The cache is output 0. The other
// outputs show the positions and the mask to a judge.
std::shared_ptr<const tflite::FlatBufferModel> Attention() {
  ModelWriter writer;
  const int x = writer.Tensor({kRows, kDepth});
  const int positions = writer.Tensor({kRows}, "type: INT32");
  const int mask = writer.Tensor({kRows, kLength});
  const int cache = writer.Tensor({kLength, kDepth});
  const int first = writer.Tensor({1}, "type: INT32");
  const int start = writer.Tensor({2}, "type: INT32");
  writer.Node("SLICE", {positions, writer.Ints({0}), writer.Ints({1})}, {first});
  writer.Node("CONCATENATION", {first, writer.Ints({0})}, {start},
              Options("Concatenation", "axis: 0"));
  const int next = writer.Op("DYNAMIC_UPDATE_SLICE", {cache, writer.Op("MUL", {x, x}), start});
  const int scores = writer.Op("BATCH_MATMUL", {x, next}, Options("BatchMatMul", "adj_y: true"));
  const int weights =
      writer.Op("SOFTMAX", {writer.Op("ADD", {scores, mask})}, Options("Softmax", "beta: 1"));
  const std::vector<int> outputs = {next, writer.Op("CAST", {positions}), writer.Op("NEG", {mask}),
                                    weights};
  return ModelFrom(writer.EndSubgraph({x, positions, mask, cache}, outputs).Finish());
}

std::string Bytes(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

std::vector<float> Floats(std::string_view bytes) {
  std::vector<float> values(bytes.size() / sizeof(float));
  std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(values.data()));
  return values;
}

// It writes zeros to the first rows.
ValidationSample SampleWith(const std::vector<float>& cache) {
  const auto zeros = [](size_t count) { return std::string(count * sizeof(float), '\0'); };
  return {{zeros(kRows * kDepth), zeros(kRows), zeros(kRows * kLength), Bytes(cache)}};
}

Verdict VerdictOn(const std::string& fault, const RunnerOptions& options = {}) {
  const Settings settings = PolicyOf({Faulty("subject", fault)});
  return Runner::Open(Attention(), settings, options).value()->record().verdicts.at(0);
}

TEST(Cache, SeededPositionsAreConsecutiveAndMasksCausal) {
  std::vector<float> positions;
  std::set<float> firsts;
  RunnerOptions options;
  options.validation.judge = [&](const OutputToJudge& output) {
    const std::vector<float> values = Floats(output.expected);
    if (output.position == 1) {
      positions = values;
      firsts.insert(values[0]);
      for (int row = 0; row < kRows; ++row) EXPECT_EQ(values[row], values[0] + row);
    }
    for (int row = 0; output.position == 2 && row < kRows; ++row) {
      const auto begin = values.begin() + row * kLength;
      const auto hidden = begin + static_cast<int>(positions[row]) + 1;
      EXPECT_TRUE(std::all_of(begin, hidden, [](float value) { return value == 0; }));
      EXPECT_TRUE(std::all_of(hidden, begin + kLength, [](float value) { return value >= 1e4; }));
    }
    return Judgement::kUseTolerance;
  };
  EXPECT_EQ(VerdictOn("", options).outcome, Outcome::kOk);
  EXPECT_THAT(firsts, IsSupersetOf({0.0F, static_cast<float>(kLength - kRows)}));
  EXPECT_GE(firsts.size(), 4);
}

TEST(Cache, ALieInAFewRowsIsFound) {
  const Verdict verdict = VerdictOn("fault:lie;op:MUL");
  EXPECT_EQ(verdict.outcome, Outcome::kWrong);
  EXPECT_THAT(verdict.reason, HasSubstr("output 0"));
}

TEST(Cache, PackingLosesNothing) {
  std::mt19937 random(1);
  std::vector<std::string> caches;
  RunnerOptions options;
  for (const int changes : {0, 1, 7, 300, 20000}) {
    std::vector<float> cache(kLength * kDepth);
    for (int i = 0; i < changes; ++i) {
      cache[kRows * kDepth + random() % ((kLength - kRows) * kDepth)] = static_cast<float>(i + 1);
    }
    cache.back() = static_cast<float>(changes);
    caches.push_back(Bytes(cache));
    options.validation.samples.push_back(SampleWith(cache));
  }
  size_t seen = 0;
  options.validation.judge = [&](const OutputToJudge& output) {
    if (output.position == 0 && seen < caches.size()) {
      EXPECT_TRUE(output.actual == caches[seen] && output.expected == caches[seen]) << seen;
      ++seen;
    }
    return Judgement::kUseTolerance;
  };
  EXPECT_EQ(VerdictOn("", options).outcome, Outcome::kOk);
  EXPECT_EQ(seen, caches.size());
}

TEST(Cache, AFaultIsPlacedInThePartThatRepeats) {
  std::vector<float> cache(kLength * kDepth);
  RunnerOptions options;
  ValidationSample& sample = options.validation.samples.emplace_back(SampleWith(cache));
  cache[50001] = 2;
  sample.golden_outputs = {Bytes(cache), sample.inputs[1], sample.inputs[2],
                           Bytes(std::vector<float>(kRows * kLength, 1.0F / kLength))};
  EXPECT_THAT(VerdictOn("", options).reason,
              HasSubstr("has 0 at element 50001, where the reference has 2"));
}

}  // namespace
}  // namespace gearbox::testing
