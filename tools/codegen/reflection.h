// Splits a binary schema (.bfbs) in two, each with only what configuration/encoding reads.
//
// A device that takes settings as flatbuffers needs the layout of the tables. Only the readers and
// writers of text need the names of enums' values, so those are a schema of their own. Both keep
// flatc's order, so a field's index leads to its table in the one or to its enum in the other.

#pragma once

#include <string>

namespace gearbox::codegen {

std::string TablesOf(const std::string& schema);
std::string EnumsOf(const std::string& schema);

}  // namespace gearbox::codegen
