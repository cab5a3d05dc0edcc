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
  // Half precision holds nothing outside these powers of two.
  const int exponent = largest == 0 ? -100 : std::clamp(std::ilogb(largest), -26, 18);
  return Mix(Mix(5, static_cast<int64_t>(position)), (exponent + 101) / 2);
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
