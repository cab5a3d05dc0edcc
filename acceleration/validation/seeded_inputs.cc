#include "acceleration/validation/seeded_inputs.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>

#include "acceleration/execution/cache_update.h"
#include "acceleration/validation/random.h"

namespace gearbox {
namespace {

struct Range {
  double low;
  double high;
};

// The first four are all that a slow model gets.
struct Style {
  Range floats;
  Range integers;
  double share_of_steps;  // Of a quantised type's range, around its zero point.
  // Neighbours are alike, as in pictures and sound. Pure noise makes most models say one thing.
  bool is_smooth;
  bool follows_samples;  // In place of the ranges above, if there are any.
};

constexpr Style kStyles[] = {
    {{0, 1}, {0, 2}, 1, false, true},
    {{-1, 1}, {0, 2}, 1, true, true},
    {{-3, 3}, {0, 2}, 0.25, false, true},
    {{-20, 20}, {-100, 101}, 1, true, false},
    {{0, 255}, {0, 256}, 1, false, false},
    {{0, 1}, {0, 2}, 1, true, false},
    {{-0.01, 0.01}, {0, 10}, 0.05, false, false},
    {{-200, 200}, {-1000, 1001}, 0.5, true, false},
};

// Without samples, floats up to this size are taken for realistic.
constexpr double kUsualMagnitude = 4;
constexpr double kSmallestUsualMagnitude = 0.1;
constexpr int kLargestSteeringValue = 4;
// A cache holds what the model computed, so it gets only the usual ranges.
constexpr int kCacheStyles = 3;
// Apps hide a position with an infinity, or with a large number.
constexpr double kHidden[] = {-HUGE_VAL, -1e4};

void Fill(const Numbers& numbers, Range range, bool is_smooth, int64_t channels, Random& random) {
  // A walk for each channel, at a pace that differs from input to input.
  std::vector<double> walks(is_smooth && channels <= 4 ? std::max<int64_t>(channels, 1) : 1);
  for (double& walk : walks) walk = random.Between(0, 1);
  const double least_pace = 4 / std::sqrt(static_cast<double>(numbers.size()) + 16);
  const double pace = std::min(least_pace * random.Between(1, 4), 1.0);
  for (int64_t i = 0; i < numbers.size(); ++i) {
    double& walk = walks[i % walks.size()];
    walk = is_smooth ? std::abs(walk + random.Between(-pace, pace)) : random.Between(0, 1);
    if (walk >= 1) walk = (2 - walk) * 0.999;
    numbers.Set(i, range.low + walk * (range.high - range.low));
  }
}

std::string Words(int64_t count, Random& random) {
  std::vector<int32_t> header = {static_cast<int32_t>(count)};
  const auto start = static_cast<int32_t>((count + 2) * sizeof(int32_t));
  std::string letters;
  for (int64_t i = 0; i <= count; ++i) {
    header.push_back(start + static_cast<int32_t>(letters.size()));
    for (uint64_t left = i < count ? 1 + random.Next() % 8 : 0; left > 0; --left) {
      letters += static_cast<char>('a' + random.Next() % 26);
    }
  }
  return std::string(reinterpret_cast<const char*>(header.data()), start) + letters;
}

Range StepRange(const TensorCopy& tensor, const Numbers& numbers, double share) {
  const double zero = tensor.zero_point;
  // Sums of full-range 32-bit values would overflow.
  const double low = std::max(numbers.lowest(), zero - 0x1p16);
  const double high = std::min(numbers.highest(), zero + 0x1p16) + 1;
  return {zero + (low - zero) * share, zero + (high - zero) * share};
}

bool IsNear(Range range, Range seen) {
  const double width = seen.high - seen.low;
  return range.low >= seen.low - width / 4 && range.high <= seen.high + width / 4 &&
         range.high - range.low >= kSmallestUsualMagnitude * width;
}

// Wider plain integers are most often masks.
bool IsUsual(Range range, bool is_plain) {
  const double reach = std::max(std::abs(range.low), std::abs(range.high));
  return reach >= kSmallestUsualMagnitude && reach <= (is_plain ? 2 : kUsualMagnitude);
}

// Each row sees the positions up to its own. The last two axes are rows and positions.
void FillCausalMask(const TensorCopy& mask, int64_t first_position, double hidden) {
  const Numbers numbers = mask.numbers();
  const int64_t length = mask.shape.back();
  const int64_t rows = mask.shape[mask.shape.size() - 2];
  for (int64_t i = 0; i < numbers.size(); ++i) {
    const bool is_seen = i % length <= first_position + i / length % rows;
    numbers.Set(i, numbers.is_float() ? (is_seen ? 0 : hidden) : (is_seen ? 1 : 0));
  }
}

}  // namespace

InputSeeder::InputSeeder(const tflite::Interpreter& cpu, const EntryPoint& entry,
                         const InputShapes& shapes) {
  for (const Port& port : entry.inputs) {
    Input input{TensorCopy::Of(*cpu.tensor(entry.subgraph_index, port.tensor_index)),
                FindUse(cpu, entry.subgraph_index, port.tensor_index)};
    input.blank.Assign({});
    const auto resized = shapes.find(inputs_.size());
    if (resized != shapes.end()) input.blank.shape = resized->second;
    inputs_.push_back(std::move(input));
  }
  FindRoles(cpu, entry);
}

void InputSeeder::FindRoles(const tflite::Interpreter& cpu, const EntryPoint& entry) {
  const std::vector<CacheUpdate> updates = FindCacheUpdates(cpu, entry);
  if (updates.empty()) return;
  for (const CacheUpdate& update : updates) inputs_[update.input].role = Role::kCache;
  int64_t length = 0;
  for (Input& input : inputs_) {
    const int64_t count = Shape(absl::MakeConstSpan(input.blank.shape)).elements();
    const int64_t limit = input.use.index_limit > 0
                              ? std::min(input.use.index_limit, input.use.cache_length)
                              : input.use.cache_length;
    const bool is_index = input.blank.type == kTfLiteInt32 || input.blank.type == kTfLiteInt64;
    if (!is_index || count == 0 || count > limit || length > 0) continue;
    input.role = Role::kPositions;
    length = input.use.cache_length;
    last_first_position_ = limit - count;
  }
  for (size_t position = 0; length > 0 && position < inputs_.size(); ++position) {
    const TensorCopy& blank = inputs_[position].blank;
    if (inputs_[position].role == Role::kNone && blank.shape.size() >= 2 &&
        blank.shape.back() >= length &&
        TypeSet{kTfLiteBool, kTfLiteFloat16, kTfLiteFloat32}.contains(blank.type) &&
        ReachesSoftmax(cpu, entry.subgraph_index, entry.inputs[position].tensor_index)) {
      inputs_[position].role = Role::kMask;
    }
  }
}

// The first runs go in the middle of the caches, at their end, and at their start.
int64_t InputSeeder::FirstPosition(int index) const {
  if (index == 1) return last_first_position_;
  if (index == 2) return 0;
  return static_cast<int64_t>(Random(index).Next() % (last_first_position_ + 1));
}

TensorCopies InputSeeder::Blanks() const {
  TensorCopies blanks;
  blanks.reserve(inputs_.size());
  for (const Input& input : inputs_) blanks.push_back(input.blank);
  return blanks;
}

void InputSeeder::Learn(const TensorCopies& sample) {
  for (size_t position = 0; position < inputs_.size(); ++position) {
    Input& input = inputs_[position];
    const Numbers numbers = sample[position].numbers();
    bool is_first = input.example.empty();
    for (int64_t i = 0; i < numbers.size(); ++i) {
      const double value = numbers.Get(i);
      if (!std::isfinite(value)) continue;
      input.low = is_first ? value : std::min(input.low, value);
      input.high = is_first ? value : std::max(input.high, value);
      is_first = false;
    }
    input.example = sample[position].bytes;
  }
}

SeededInputs InputSeeder::Make(int index, int caution) const {
  SeededInputs result{Blanks()};
  for (size_t position = 0; position < inputs_.size(); ++position) {
    const Input& input = inputs_[position];
    const bool is_cache = input.role == Role::kCache;
    const Style& style = kStyles[index % (is_cache ? kCacheStyles : std::size(kStyles))];
    TensorCopy& tensor = result.tensors[position];
    Random random((uint64_t{position} << 32) + index);
    const Shape shape(absl::MakeConstSpan(tensor.shape));
    if (tensor.type == kTfLiteString) {
      tensor.bytes = Words(shape.elements(), random);
      continue;
    }
    const size_t size = BytesFor(tensor.type, shape.elements());
    if (is_cache && size >= TensorCopy::kLeastPacked) {
      tensor.AssignPeriodic(size);
    } else {
      tensor.bytes.resize(size);
    }
    const Numbers numbers = tensor.numbers();
    if (numbers.size() == 0) {
      if (tensor.type == kTfLiteResource) continue;
      for (char& byte : tensor.bytes) byte = static_cast<char>(random.Next());
      continue;
    }
    if (input.role == Role::kPositions && caution == 0) {
      for (int64_t i = 0; i < numbers.size(); ++i) {
        numbers.Set(i, static_cast<double>(FirstPosition(index) + i));
      }
      continue;
    }
    if (input.role == Role::kMask) {
      FillCausalMask(tensor, FirstPosition(index), kHidden[index % std::size(kHidden)]);
      continue;
    }

    const bool has_range = input.low < input.high;
    const Range seen = {input.low, input.high + (numbers.is_float() ? 0 : 1)};
    const bool is_plain = !numbers.is_float() && tensor.scale == 0;
    const bool is_count = is_plain || input.use.index_limit > 0;
    Range range = numbers.is_float() ? style.floats : style.integers;
    if (is_count && caution == kMaxCaution) {
      if (!input.example.empty()) tensor.Assign(input.example);
      continue;
    }
    if (input.use.steers && is_plain && !input.example.empty() && caution > 0) {
      tensor.Assign(input.example);
      continue;
    }
    if (tensor.type == kTfLiteBool) {
      range = {0, 2};
    } else if (is_count && caution > 0) {
      range = {caution == 1 ? 0.0 : 1.0, 2};
    } else if (input.use.index_limit > 0 && tensor.scale == 0) {
      range = {0, static_cast<double>(input.use.index_limit)};
    } else if (has_range && style.follows_samples) {
      range = seen;
    } else if (!numbers.is_float() && (!is_plain || BitsPerElement(tensor.type) == 8)) {
      range = StepRange(tensor, numbers, style.share_of_steps);
    } else if (is_plain && input.use.steers) {
      range = {0, kLargestSteeringValue + 1};
    } else {
      result.is_unusual |= has_range ? !IsNear(range, seen) : !IsUsual(range, is_plain);
    }
    Fill(numbers, range, style.is_smooth && (!is_count || BitsPerElement(tensor.type) == 8),
         shape.last(), random);
  }
  return result;
}

}  // namespace gearbox
