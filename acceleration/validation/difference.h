// The loops over elements that comparison.h judges by. All values are as they are stored.

#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/c/views/numbers.h"

namespace gearbox {

struct Difference {
  double error = 0;    // The largest.
  int64_t index = -1;  // Where, if the tensors can be compared by element.
  double mean = 0;
  // The values there.
  double actual = 0;
  double expected = 0;
  double squares = 0;  // The sum of all errors'.
};

// Between the bytes of two tensors of one type and shape. Those that hold no numbers are either the
// same or infinitely far apart.
Difference FindDifference(TfLiteType type, std::string_view actual, std::string_view expected);

double LargestFiniteDistance(const Numbers& numbers, double origin);
double SumOfFiniteSquares(const Numbers& numbers, double origin);

}  // namespace gearbox
