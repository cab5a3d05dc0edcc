// Protobuf messages made at run time from the schema's descriptors, and their flatbuffers.

#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "configuration/encoding/reading.h"
#include "google/protobuf/message.h"

namespace gearbox::encoding {

// Unlike the schema's own proto2 classes, these messages hold any number in an enum and any bytes
// in a string, as a flatbuffer does. Their encodings are the same.
std::unique_ptr<google::protobuf::Message> NewMessage(const TableType& type);

// Where the two formats give an absent field different defaults, both of these write out the one
// that the source meant.
std::unique_ptr<google::protobuf::Message> ToMessage(const flatbuffers::Table& table,
                                                     const TableType& type);
absl::StatusOr<Reading> FromMessage(const google::protobuf::Message& message,
                                    const TableType& type);

}  // namespace gearbox::encoding
