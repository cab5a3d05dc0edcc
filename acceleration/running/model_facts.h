#pragma once

#include "acceleration/policy/situation.h"
#include "runtime/interpreter.h"
#include "runtime/model.h"

namespace gearbox {

// Reads the whole file, for its fingerprint.
ModelFacts DescribeModel(const tflite::FlatBufferModel& model, const tflite::Interpreter& built);

}  // namespace gearbox
