// A reduction needs only two inner loops. "Merge" combines a row with a row of totals, element by
// element, and "fold" combines a whole row into one total. Both exist for float and int64_t, and
// other types are converted a chunk at a time. Totals keep that wide type until Finish, so a
// float16 or quantised result is rounded to its own type only once.

#include "runtime/kernels/reduce/accumulator.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "base/extremes.h"
#include "runtime/kernels/reduce/lanes.h"

namespace gearbox::kernels {
namespace {

float Sum(float a, float b) { return a + b; }
float Product(float a, float b) { return a * b; }

template <typename T, T (*kCombine)(T, T)>
void Merge(const void* values, int64_t count, void* totals) {
  const auto* __restrict from = static_cast<const T*>(values);
  auto* __restrict to = static_cast<T*>(totals);
  for (int64_t i = 0; i < count; ++i) to[i] = kCombine(to[i], from[i]);
}

template <typename T, T (*kCombine)(T, T)>
void Fold(const void* values, int64_t count, void* total) {
  const auto* from = static_cast<const T*>(values);
  T result = *static_cast<T*>(total);
  for (int64_t i = 0; i < count; ++i) result = kCombine(result, from[i]);
  *static_cast<T*>(total) = result;
}

// The compiler may not reorder float arithmetic, so the vector lanes are spelt out.
template <float (*kCombine)(float, float), bool kIdempotent>
void FoldInLanes(const void* values, int64_t count, void* total) {
  const auto* from = static_cast<const float*>(values);
  if (count >= kLanes) {
    std::array<float, kLanes> lanes;
    lanes.fill(kIdempotent ? *static_cast<float*>(total) : 0);
    for (; count >= kLanes; count -= kLanes, from += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = kCombine(lanes[lane], from[lane]);
    }
    Fold<float, kCombine>(lanes.data(), kLanes, total);
  }
  Fold<float, kCombine>(from, count, total);
}

template <bool kLargest, typename T>
GEARBOX_INLINE T Chosen(T a, T b) {
  return kLargest ? Maximum(a, b) : Minimum(a, b);
}

template <bool kLargest, typename T>
GEARBOX_INLINE T ExtremeOfRow(const T* row, int64_t count) {
  T best = row[0];
  int64_t done = 0;
  if (count >= kLanes) {
    Lanes<T> lanes = best - Lanes<T>{};
    auto unordered = IsNan(lanes);
    for (; done + kLanes <= count; done += kLanes) {
      lanes = Extreme<kLargest>(lanes, Load(row + done));
      unordered |= IsNan(Load(row + done));
    }
    if (SpreadExtreme<false>(unordered)[0] != 0) return std::numeric_limits<T>::quiet_NaN();
    best = SpreadExtreme<kLargest>(lanes)[0];
  }
  for (; done < count; ++done) best = Chosen<kLargest>(best, row[done]);
  return best;
}

template <bool kLargest, typename T>
GEARBOX_INLINE void ChooseInRows(const T* __restrict row, Accumulator::Plane plane, float scale,
                                 float zero_point, float* __restrict totals) {
  const auto real = [=](T value) {
    return std::is_integral_v<T> ? (static_cast<float>(value) - zero_point) * scale : value;
  };
  const int64_t count = plane.columns.count;
  for (int64_t index = 0; count > 0 && index < plane.rows.count; ++index) {
    if (plane.columns.steps[1] == 0) {
      *totals = Chosen<kLargest>(*totals, real(ExtremeOfRow<kLargest>(row, count)));
    } else {
      for (int64_t i = 0; i < count; ++i) totals[i] = Chosen<kLargest>(totals[i], real(row[i]));
    }
    row += plane.rows.steps[0];
    totals += plane.rows.steps[1];
  }
}

template <bool kLargest, typename T>
void Choose(const void* input, int64_t first, Accumulator::Plane plane, float scale,
            float zero_point, float* totals) {
  Vectorized<ChooseInRows<kLargest, T>>(static_cast<const T*>(input) + first, plane, scale,
                                        zero_point, totals);
}

template <bool kLargest>
Accumulator::Choose ChooserFor(TfLiteType type) {
  if (type == kTfLiteFloat32) return Choose<kLargest, float>;
  if (type == kTfLiteInt8) return Choose<kLargest, int8_t>;
  return type == kTfLiteUInt8 ? Choose<kLargest, uint8_t> : nullptr;
}

using Loops = Accumulator::Loops;

template <typename T, T (*kCombine)(T, T)>
constexpr Loops kInOrder = {Merge<T, kCombine>, Fold<T, kCombine>};

template <Reduction kReduction>
Loops LoopsFor(TfLiteType type, bool integer) {
  Loops loops;
  if constexpr (kReduction == Reduction::kSum || kReduction == Reduction::kMean) {
    loops = integer ? kInOrder<int64_t, WrappingAdd>
                    : Loops{Merge<float, Sum>, FoldInLanes<Sum, false>};
  } else if constexpr (kReduction == Reduction::kProduct) {
    loops = integer ? kInOrder<int64_t, WrappingMultiply> : kInOrder<float, Product>;
  } else if constexpr (kReduction == Reduction::kMax || kReduction == Reduction::kAny) {
    loops = integer ? kInOrder<int64_t, Maximum>
                    : Loops{Merge<float, Maximum>, FoldInLanes<Maximum, true>};
  } else {
    loops = integer ? kInOrder<int64_t, Minimum>
                    : Loops{Merge<float, Minimum>, FoldInLanes<Minimum, true>};
  }
  if constexpr (kReduction == Reduction::kMax || kReduction == Reduction::kMin) {
    loops.choose = ChooserFor < kReduction == Reduction::kMax > (type);
  }
  return loops;
}

template <typename T>
T IdentityOf(Reduction reduction) {
  if (reduction == Reduction::kMax) return std::numeric_limits<T>::lowest();
  if (reduction == Reduction::kMin) return std::numeric_limits<T>::max();
  return reduction == Reduction::kProduct || reduction == Reduction::kAll ? 1 : 0;
}

}  // namespace

template <Reduction kReduction>
Accumulator::Method Accumulator::MethodOf() {
  return {kReduction, LoopsFor<kReduction>};
}
template Accumulator::Method Accumulator::MethodOf<Reduction::kSum>();
template Accumulator::Method Accumulator::MethodOf<Reduction::kMean>();
template Accumulator::Method Accumulator::MethodOf<Reduction::kProduct>();
template Accumulator::Method Accumulator::MethodOf<Reduction::kMax>();
template Accumulator::Method Accumulator::MethodOf<Reduction::kMin>();
template Accumulator::Method Accumulator::MethodOf<Reduction::kAny>();
template Accumulator::Method Accumulator::MethodOf<Reduction::kAll>();

Accumulator::Accumulator(Method method, TensorView input, TensorView output, bool quantized)
    : reduction_(method.reduction) {
  const Reduction reduction = method.reduction;
  const TfLiteType type = input.type();
  const bool sums = reduction == Reduction::kSum || reduction == Reduction::kMean;
  const bool chooses = reduction == Reduction::kMax || reduction == Reduction::kMin;
  // A float holds any one narrow integer exactly.
  const bool fits_float = chooses && BitsPerElement(type) <= 16;
  integer_ = quantized ? sums : kIntegerTypes.contains(type) && !fits_float;
  loops_ = method.loops_for(type, integer_);
  real_identity_ = IdentityOf<float>(reduction);
  integer_identity_ =
      type == kTfLiteInt64 ? IdentityOf<int64_t>(reduction) : IdentityOf<int32_t>(reduction);

  const TfLiteType working = integer_ ? kTfLiteInt64 : kTfLiteFloat32;
  reader_ = quantized && !sums ? Converter::Dequantize(type, input.scale(), input.zero_point())
                               : Converter::Cast(type, working);
  writer_ = quantized ? Converter::Quantize(type, output.scale(), output.zero_point())
                      : Converter::Cast(working, type);
  rescales_ = quantized && sums;
  input_scale_ = quantized ? input.scale() : 1;
  input_zero_point_ = quantized ? input.zero_point() : 0;
}

void Accumulator::Reset(void* totals, int64_t count, int64_t terms) const {
  if (integer_) {
    std::fill_n(static_cast<int64_t*>(totals), count, integer_identity_);
  } else {
    // The extreme of no values is the largest finite number, but that would hide an infinity.
    const bool chooses = reduction_ == Reduction::kMax || reduction_ == Reduction::kMin;
    std::fill_n(static_cast<float*>(totals), count,
                chooses && terms > 0 ? std::copysign(INFINITY, real_identity_) : real_identity_);
  }
}

void Accumulator::Add(const void* input, int64_t first, int64_t count, void* totals, int64_t index,
                      int64_t step) const {
  const Row row = step == 0 ? loops_.fold : loops_.merge;
  Chunk buffer;
  ForEachChunk(count, [&](int64_t done, int64_t length) {
    row(reader_.Read(input, first + done, length, buffer), length,
        static_cast<char*>(totals) + (index + done * step) * width());
  });
}

void Accumulator::AddPlane(const void* input, int64_t first, const Plane& plane, void* totals,
                           int64_t index) const {
  if (loops_.choose != nullptr) {
    loops_.choose(input, first, plane, static_cast<float>(input_scale_),
                  static_cast<float>(input_zero_point_), static_cast<float*>(totals) + index);
    return;
  }
  for (int64_t row = 0; row < plane.rows.count; ++row) {
    Add(input, first + row * plane.rows.steps[0], plane.columns.count, totals,
        index + row * plane.rows.steps[1], plane.columns.steps[1]);
  }
}

void Accumulator::FinishIntegers(const int64_t* totals, int64_t count, int64_t terms,
                                 void* results) const {
  const int64_t divisor = reduction_ == Reduction::kMean ? std::max<int64_t>(terms, 1) : 1;
  if (rescales_) {
    const double factor = input_scale_ / static_cast<double>(divisor);
    std::transform(totals, totals + count, static_cast<float*>(results), [&](int64_t total) {
      return static_cast<float>(static_cast<double>(total - input_zero_point_ * terms) * factor);
    });
  } else {
    std::transform(totals, totals + count, static_cast<int64_t*>(results),
                   [divisor](int64_t total) { return total / divisor; });
  }
}

void Accumulator::Finish(const void* totals, int64_t terms, TensorView output) const {
  const float divisor = reduction_ == Reduction::kMean ? static_cast<float>(terms) : 1;
  ForEachChunk(output.elements(), [&](int64_t first, int64_t count) {
    writer_.Write(output.data<void>(), first, count, [&](void* results) {
      if (integer_) {
        FinishIntegers(static_cast<const int64_t*>(totals) + first, count, terms, results);
      } else {
        const float* from = static_cast<const float*>(totals) + first;
        std::transform(from, from + count, static_cast<float*>(results),
                       [divisor](float total) { return total / divisor; });
      }
    });
  });
}

}  // namespace gearbox::kernels
