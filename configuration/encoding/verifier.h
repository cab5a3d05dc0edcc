#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "configuration/encoding/reading.h"

namespace gearbox::encoding {

// Verifies a flatbuffer as FlatBuffers' generated code would, naming the field at fault. It also
// refuses parts that overlap and notes bytes that nothing refers to, which is how a buffer of
// another type usually shows.
absl::StatusOr<Reading> ReadFlatBuffer(absl::string_view bytes, const TableType& type);

}  // namespace gearbox::encoding
