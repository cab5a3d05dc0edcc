#pragma once

#include <string>

#include "acceleration/policy/decision_inputs.h"
#include "runtime/interpreter.h"
#include "runtime/model.h"

namespace gearbox {

// Of the whole file. The pages of a large one do not stay in memory for that.
std::string FileFingerprint(const tflite::FlatBufferModel& model);

// Reads the whole file, for its fingerprint.
ModelFacts DescribeModel(const tflite::FlatBufferModel& model, const tflite::Interpreter& built);

// Covers the ops, and the types and shapes of the tensors. It leaves out weights, scales and names,
// so it stays the same when a model is trained and converted again.
std::string StructureFingerprint(const tflite::FlatBufferModel& model);

}  // namespace gearbox
