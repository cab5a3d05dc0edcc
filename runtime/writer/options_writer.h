#pragma once

#include "absl/status/statusor.h"
#include "schema/model_generated.h"

namespace gearbox::writer {

// An operator's options, which are in one of its two unions or in neither.
struct WrittenOptions {
  tflite::BuiltinOptions classic_type = tflite::BuiltinOptions_NONE;
  tflite::BuiltinOptions2 later_type = tflite::BuiltinOptions2_NONE;
  flatbuffers::Offset<void> table;
};

// The inverse of loader::ReadOptions. `version` is the op's. `rank` is that of the node's first
// input, which is the length of lists whose struct does not keep one. Fails for an op that calls
// subgraphs, and wherever some of the options would be lost.
absl::StatusOr<WrittenOptions> WriteOptions(tflite::BuiltinOperator code, int version,
                                            const void* builtin_data, int rank,
                                            flatbuffers::FlatBufferBuilder& builder);

}  // namespace gearbox::writer
