#pragma once

#include <cstdint>

namespace gearbox {

// The most memory that this process has had resident.
int64_t PeakResidentKilobytes();

}  // namespace gearbox
