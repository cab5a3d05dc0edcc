#pragma once

#include <cstdint>

namespace gearbox::kernels {

// Softmax in fixed point, with outputs in units of 2^-15. `scale` is the input's, times beta.
//
// TFLite defines this by interpolation in two tables, and the result is many steps away from the
// exact one; computing in float would not agree with it.
void Int16Softmax(const int16_t* input, int64_t rows, int64_t depth, double scale, int16_t* output);

}  // namespace gearbox::kernels
