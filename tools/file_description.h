// The parts of `inspect`'s report on what a file holds besides a graph. Each function appends its
// part to `text`, and returns the same part as JSON.

#pragma once

#include <string>

#include "base/json.h"
#include "runtime/bundle/bundle.h"
#include "runtime/model.h"

namespace gearbox::tools {

Json DescribeFiles(const Bundle& bundle, std::string& text);

// Null if the model has none.
Json DescribeMetadata(const tflite::FlatBufferModel& model, std::string& text);

}  // namespace gearbox::tools
