// What a pass covers. Validation tries one signature at one set of shapes, on a few inputs. The
// verdict lists those as items, each a hash. A run that needs an item which is not in the list is
// compared with the CPU kernels before the app sees it, and its items are then added.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <unordered_set>
#include <vector>

#include "absl/types/span.h"
#include "acceleration/execution/tensor_copy.h"

namespace gearbox::coverage {

using Items = std::vector<uint64_t>;

// Several runs were compared, whatever their shapes.
inline constexpr uint64_t kRuns = 1;
// Some sample of the app's was among them.
inline constexpr uint64_t kAnySample = 2;
// Half precision was tried on inputs of widely different sizes, and was far off on none.
inline constexpr uint64_t kWideRanges = 9;

// Collects the shapes of a run's inputs, in order.
class Shapes {
 public:
  void Add(absl::Span<const int> dims);

  uint64_t exact() const { return exact_; }
  // The same for all shapes whose dimensions lie between the same powers of two.
  uint64_t size_class() const { return size_class_; }

 private:
  uint64_t exact_ = 3;
  uint64_t size_class_ = 4;
};

// The size of an input's largest values, to within a factor of four. Half precision can be right in
// one such range and overflow in the next. Null unless the values are floats. It reads at most a
// few thousand of them.
std::optional<uint64_t> Range(size_t position, const Numbers& values);

// In place of Range, where half precision may be close to an overflow. The largest and the mean
// size of all of an input's values, each in sixteenths of a power of two. A product overflows by
// the one, and a sum by the other. None unless the values are floats.
class Level {
 public:
  static std::vector<Level> Of(size_t position, const Numbers& values);

  uint64_t item() const;
  // A level is covered by itself, and by those up to twice as high.
  bool IsCoveredBy(const std::unordered_set<uint64_t>& items) const;

 private:
  Level(uint64_t kind, double size);

  uint64_t kind_;
  int steps_;
};

// Inputs that are all zeros, as in a warm-up, show little of how a back end computes.
bool IsBlank(const void* data, size_t bytes);
uint64_t Blank(const Shapes& shapes);

uint64_t Sample(const std::vector<std::string>& inputs);

}  // namespace gearbox::coverage
