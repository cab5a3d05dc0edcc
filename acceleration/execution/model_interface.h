#pragma once

#include "absl/status/status.h"
#include "runtime/model.h"

namespace gearbox {

// Whether code that was written for the inputs and outputs of `original` is right for `variant`.
// The error names the first difference. Where a signature names a tensor, its own name is ignored,
// since converters and quantisers change those freely.
absl::Status CheckSameInterface(const tflite::FlatBufferModel& variant,
                                const tflite::FlatBufferModel& original);

}  // namespace gearbox
