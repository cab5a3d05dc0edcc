#pragma once

#include <cstdint>

#include "runtime/c/views/tensor_view.h"
#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/arrays/loop_nest.h"

namespace gearbox::kernels {

enum class Reduction : uint8_t { kSum, kMean, kProduct, kMax, kMin, kAny, kAll };

// Combines an input's elements into an array of totals, which are floats or int64_t, and then
// turns those into an output's elements.
class Accumulator {
 public:
  using Row = void (*)(const void* values, int64_t count, void* totals);
  // Rows of an input. Both loops step through it first, and through the totals second.
  struct Plane {
    LoopNest::Loop rows;
    LoopNest::Loop columns;
  };

  using Choose = void (*)(const void* input, int64_t first, Plane plane, float scale,
                          float zero_point, float* totals);

  struct Loops {
    Row merge = nullptr;
    Row fold = nullptr;
    // The largest or smallest of common types are found without the reader.
    Choose choose = nullptr;
  };

  // A reduction with its loops. Each has its own function, so an app links only its ops' loops.
  struct Method {
    Reduction reduction;
    Loops (*loops_for)(TfLiteType type, bool integer);
  };
  template <Reduction kReduction>
  static Method MethodOf();

  Accumulator() = default;
  // The two have one type. If `quantized`, each has one positive scale.
  Accumulator(Method method, TensorView input, TensorView output, bool quantized);

  // The size of one total, in bytes.
  int width() const { return integer_ ? sizeof(int64_t) : sizeof(float); }

  // `terms` is how many elements will go into each total, or 0 if some may get none.
  void Reset(void* totals, int64_t count, int64_t terms) const;
  // Takes in input[first...]: with a `step` of 1 into totals[index...], with 0 all into that one.
  void Add(const void* input, int64_t first, int64_t count, void* totals, int64_t index,
           int64_t step) const;
  // Add() for each row.
  void AddPlane(const void* input, int64_t first, const Plane& plane, void* totals,
                int64_t index) const;
  // For a mean or a quantised sum, `terms` is how many elements went into each total.
  void Finish(const void* totals, int64_t terms, TensorView output) const;

 private:
  void FinishIntegers(const int64_t* totals, int64_t count, int64_t terms, void* results) const;

  Reduction reduction_ = Reduction::kSum;
  bool integer_ = false;
  Loops loops_;
  float real_identity_ = 0;
  int64_t integer_identity_ = 0;
  Converter reader_;
  Converter writer_;
  // Quantised sums add stored values, which is exact, and apply these at the end.
  bool rescales_ = false;
  double input_scale_ = 1;
  int64_t input_zero_point_ = 0;
};

}  // namespace gearbox::kernels
