#pragma once

#include <string>
#include <string_view>

#include "flatbuffers/flatbuffers.h"

namespace gearbox {

// The root table of a stored file's payload, or null if it is malformed.
template <typename Table>
const Table* VerifiedRoot(const std::string& payload) {
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(payload.data()), payload.size());
  return verifier.VerifyBuffer<Table>() ? flatbuffers::GetRoot<Table>(payload.data()) : nullptr;
}

inline std::string_view BytesOf(const flatbuffers::FlatBufferBuilder& finished) {
  return {reinterpret_cast<const char*>(finished.GetBufferPointer()), finished.GetSize()};
}

}  // namespace gearbox
