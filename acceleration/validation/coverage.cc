#include "acceleration/validation/coverage.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/fingerprint.h"
#include "base/unaligned.h"

namespace gearbox::coverage {
namespace {

// A large input is read in this many evenly spaced blocks.
constexpr int64_t kBlocks = 32;
constexpr int64_t kValuesInBlock = 64;
constexpr int kStepsPerOctave = 16;
// Half precision holds nothing outside these powers of two.
constexpr int kLowestExponent = -26;
constexpr int kHighestExponent = 18;

uint64_t Mix(uint64_t hash, int64_t value) {
  hash = (hash ^ static_cast<uint64_t>(value)) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 29);
}

// NaN is passed over, since every comparison with it is false.
template <typename Get>
double LargestSampled(int64_t size, Get get) {
  const int64_t stride = std::max(size / kBlocks, kValuesInBlock);
  decltype(get(0)) largest = 0;
  for (int64_t start = 0; start < size; start += stride) {
    for (int64_t i = start; i < std::min(start + kValuesInBlock, size); ++i) {
      largest = std::max(largest, std::abs(get(i)));
    }
  }
  return largest;
}

struct Sizes {
  float largest = 0;
  double sum = 0;
};

// NaN counts as 0. The lanes are independent, so that this vectorises.
template <typename Get>
Sizes MeasureAll(int64_t size, Get get) {
  constexpr int kLanes = 16;
  constexpr int64_t kBlock = 4096;  // Few enough to add up in single precision.
  Sizes sizes;
  for (int64_t start = 0; start < size; start += kBlock) {
    float largest[kLanes] = {};
    float sums[kLanes] = {};
    const auto add = [&](int lane, int64_t i) {
      const float value = std::max(0.0F, std::abs(get(i)));
      largest[lane] = std::max(largest[lane], value);
      sums[lane] += value;
    };
    const int64_t end = std::min(start + kBlock, size);
    int64_t i = start;
    for (; i + kLanes <= end; i += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) add(lane, i + lane);
    }
    for (; i < end; ++i) add(0, i);
    for (int lane = 0; lane < kLanes; ++lane) {
      sizes.largest = std::max(sizes.largest, largest[lane]);
      sizes.sum += sums[lane];
    }
  }
  return sizes;
}

}  // namespace

void Shapes::Add(absl::Span<const int> dims) {
  exact_ = Mix(exact_, -1);
  size_class_ = Mix(size_class_, -1);
  for (const int dim : dims) {
    exact_ = Mix(exact_, dim);
    size_class_ = Mix(size_class_, dim <= 0 ? 0 : 32 - __builtin_clz(dim));
  }
}

std::optional<uint64_t> Range(size_t position, const Numbers& values) {
  if (values.size() == 0 || !values.is_float()) return std::nullopt;
  const double largest =
      values.type() == kTfLiteFloat32
          ? LargestSampled(values.size(),
                           [&](int64_t i) { return LoadElement<float>(values.data(), i); })
          : LargestSampled(values.size(), [&](int64_t i) { return values.Get(i); });
  const int exponent =
      largest == 0 ? -100 : std::clamp(std::ilogb(largest), kLowestExponent, kHighestExponent);
  return Mix(Mix(5, static_cast<int64_t>(position)), (exponent + 101) / 2);
}

std::vector<Level> Level::Of(size_t position, const Numbers& values) {
  if (values.size() == 0 || !values.is_float()) return {};
  const char* const data = values.data();
  const Sizes sizes =
      values.type() == kTfLiteFloat32
          ? MeasureAll(values.size(), [data](int64_t i) { return LoadElement<float>(data, i); })
          : MeasureAll(values.size(), [&](int64_t i) { return static_cast<float>(values.Get(i)); });
  const auto input = static_cast<int64_t>(position);
  return {Level(Mix(7, input), sizes.largest),
          Level(Mix(8, input), sizes.sum / static_cast<double>(values.size()))};
}

Level::Level(uint64_t kind, double size)
    : kind_(Mix(kind, size == 0 ? 0 : 1)),
      steps_(static_cast<int>(
          std::floor(kStepsPerOctave *
                     std::clamp<double>(std::log2(size), kLowestExponent, kHighestExponent)))) {}

uint64_t Level::item() const { return Mix(kind_, steps_); }

bool Level::IsCoveredBy(const std::unordered_set<uint64_t>& items) const {
  for (int higher = steps_; higher <= steps_ + kStepsPerOctave; ++higher) {
    if (items.count(Mix(kind_, higher)) != 0) return true;
  }
  return false;
}

bool IsBlank(const void* data, size_t bytes) {
  const auto* first = static_cast<const char*>(data);
  return data == nullptr || bytes == 0 ||
         (*first == 0 && std::memcmp(first, first + 1, bytes - 1) == 0);
}

uint64_t Blank(const Shapes& shapes) { return Mix(shapes.exact(), -2); }

uint64_t Sample(const std::vector<std::string>& inputs) {
  uint64_t hash = 6;
  for (const std::string& input : inputs) hash = Checksum(input, hash);
  return hash;
}

}  // namespace gearbox::coverage
