#pragma once

#include <cstdint>
#include <string_view>

namespace gearbox::kernels {

// The value of FarmHash's Fingerprint64, which is fixed for all time. Models are trained on it.
uint64_t FarmFingerprint64(std::string_view bytes);

}  // namespace gearbox::kernels
