#pragma once

namespace gearbox {

// Whether code that was compiled for AVX2 and FMA can run. Only x86-64 has them.
bool HasAvx2();

}  // namespace gearbox
