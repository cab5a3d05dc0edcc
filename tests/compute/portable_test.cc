// The plain kernels' inner loops against scalar arithmetic, on each instruction set.

#include "compute/portable.h"

#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "tests/compute/each_target.h"

namespace gearbox::testing {
namespace {

using Portable = EachTarget;

// Small whole numbers make float sums exact too.
template <typename Left, typename Weight, typename Sum>
void ExpectExactProducts(int16_t zero_point) {
  std::mt19937 random(1);
  const auto below = [&random](int limit) { return static_cast<int>(random() % limit); };
  for (int round = 0; round < 300; ++round) {
    const int64_t rows = 1 + below(round % 10 == 0 ? 200 : 14);
    const int64_t depth = below(20);
    const int64_t columns = 1 + below(50);
    const int64_t stride = depth + below(3);
    const compute::Strides strides =
        round % 2 == 0 ? compute::Strides{depth, 1} : compute::Strides{1, columns};
    std::vector<Left> left(rows * stride + 1);
    std::vector<Weight> weights(depth * columns);
    for (Left& value : left) value = static_cast<Left>(below(511) - 255);
    for (Weight& value : weights) value = static_cast<Weight>(below(256) - 128);

    compute::PackedMatrix matrix = {nullptr, depth, columns, sizeof(Weight) == 1, zero_point};
    std::vector<char> packed(matrix.bytes());
    compute::Pack(weights.data(), strides, 0, matrix, packed.data());
    matrix.data = packed.data();
    std::vector<Sum> sums(rows * matrix.padded_columns(), 7);
    compute::Multiply(left.data(), stride, rows, matrix, sums.data());

    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        Sum expected = 0;
        for (int64_t k = 0; k < depth; ++k) {
          expected += left[row * stride + k] *
                      (weights[column * strides.column + k * strides.depth] - zero_point);
        }
        ASSERT_EQ(sums[row * matrix.padded_columns() + column], expected)
            << rows << " x " << depth << " x " << columns << " at " << row << ", " << column;
      }
    }
  }
}

TEST_P(Portable, MultipliesFloats) { ExpectExactProducts<float, float, float>(0); }

TEST_P(Portable, MultipliesIntegers) {
  for (const int16_t zero_point : {0, -128, 127})
    ExpectExactProducts<int16_t, int8_t, int32_t>(zero_point);
}

using RowFunction = void(const float*, int64_t, float*);

// In place, on rows of every short length.
void ExpectClose(RowFunction* function, double (*exact)(double), double relative, double absolute) {
  std::mt19937 random(2);
  for (int round = 0; round < 400; ++round) {
    const float reach = std::ldexp(80.0F, -(round % 23));
    std::vector<float> inputs(round % 20);
    for (float& x : inputs) x = std::uniform_real_distribution<float>(-reach, reach)(random);
    std::vector<float> results = inputs;
    function(results.data(), static_cast<int64_t>(results.size()), results.data());
    for (size_t at = 0; at < inputs.size(); ++at) {
      const double expected = exact(inputs[at]);
      ASSERT_NEAR(results[at], expected, relative * std::abs(expected) + absolute) << inputs[at];
    }
  }
}

TEST_P(Portable, FunctionsAreAccurate) {
  ExpectClose(compute::Exp, [](double x) { return std::exp(x); }, 3e-7, 0);
  ExpectClose(compute::Logistic, [](double x) { return 1 / (1 + std::exp(-x)); }, 4e-7, 0);
  ExpectClose(compute::Tanh, [](double x) { return std::tanh(x); }, 5e-7, 0);
  ExpectClose(
      compute::Gelu, [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; }, 2e-6, 1e-6);
}

TEST_P(Portable, FunctionsHaveTheirLimitsAndKeepANan) {
  const auto at = [](RowFunction* function, float x) {
    function(&x, 1, &x);
    return x;
  };
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  EXPECT_EQ(at(compute::Exp, -kInfinity), 0);
  EXPECT_EQ(at(compute::Logistic, -kInfinity), 0);
  EXPECT_EQ(at(compute::Logistic, kInfinity), 1);
  EXPECT_EQ(at(compute::Tanh, -kInfinity), -1);
  EXPECT_EQ(at(compute::Tanh, kInfinity), 1);
  EXPECT_NEAR(at(compute::Gelu, -kInfinity), 0, 1e-18);
  EXPECT_EQ(at(compute::Gelu, kInfinity), kInfinity);
  for (RowFunction* function : {compute::Exp, compute::Logistic, compute::Tanh, compute::Gelu}) {
    EXPECT_TRUE(std::isnan(at(function, std::nanf(""))));
  }
}

INSTANTIATE_TEST_SUITE_P(, Portable, EachTarget::Among(HWY_AVX2 | HWY_SSE2 | HWY_NEON_WITHOUT_AES),
                         EachTarget::Name);

TEST(Encoding, KnowsTheSizeOfEachFormat) {
  using compute::Encoding;
  EXPECT_EQ(BytesOf(Encoding::kInt4, 5), 3);
  EXPECT_EQ(BytesOf(Encoding::kInt8, 5), 5);
  for (const Encoding half : {Encoding::kInt16, Encoding::kFloat16, Encoding::kBFloat16}) {
    EXPECT_EQ(BytesOf(half, 5), 10);
  }
  EXPECT_EQ(BytesOf(Encoding::kFloat32, 5), 20);
}

}  // namespace
}  // namespace gearbox::testing
