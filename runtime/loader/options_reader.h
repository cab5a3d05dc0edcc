#pragma once

#include "absl/status/statusor.h"
#include "runtime/c/views/int_array.h"
#include "schema/enums_generated.h"

namespace tflite {
inline namespace gearbox_abi {
struct Operator;
}  // namespace gearbox_abi
}  // namespace tflite

namespace gearbox::loader {

// Converts an operator's options to its struct in builtin_op_data.h; null for an op that has none.
// Absent options read as the schema's defaults. The struct may point into the model.
absl::StatusOr<MallocPtr<void>> ReadOptions(tflite::BuiltinOperator code,
                                            const tflite::Operator& op);

}  // namespace gearbox::loader
