#pragma once

#include <string>

namespace gearbox::gpu {

enum class Precision {
  kFloat,
  kHalfStorage,     // Float tensors and weights are kept as float16, and computed in float32.
  kHalfArithmetic,  // Products are float16 too, where the device can. Long sums stay float32.
};

struct Options {
  std::string api;  // Empty unless the settings name one.
  Precision precision = Precision::kFloat;
  bool quantized = true;
  bool tune = false;
  bool profile = false;
  std::string cache_folder;  // Empty for none.
};

}  // namespace gearbox::gpu
