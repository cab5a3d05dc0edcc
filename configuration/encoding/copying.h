// Copies a table by reflection, which takes far less code than the object API does.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "configuration/encoding/tables.h"

namespace gearbox::encoding {

// Sets a field of up to 32 bits, in the root if `table` is empty, or else in that table of the
// root, which is added if it is absent. If the field is itself a table, it is removed.
struct Edit {
  absl::string_view table;
  absl::string_view field;
  int32_t value;
};

// A buffer with every field that this version knows. Of two edits to one field, the last counts.
std::string CopyOf(const flatbuffers::Table& root, const TableType& type,
                   const std::vector<Edit>& edits);

// The same, as a part of another buffer.
flatbuffers::uoffset_t CopyInto(flatbuffers::FlatBufferBuilder& builder,
                                const flatbuffers::Table& root, const TableType& type,
                                const std::vector<Edit>& edits);

}  // namespace gearbox::encoding
