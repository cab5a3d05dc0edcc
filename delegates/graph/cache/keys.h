// What packed weights depend on.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "configuration/plugin_context.h"
#include "delegates/graph/back_end.h"

namespace gearbox::graph {

struct PartitionKey {
  uint64_t content = 0;  // Its nodes, their options, its constants and all quantisation.
  uint64_t shapes = 0;   // Those of its inputs, on which rewrites may depend.
  std::string_view largest_constant;  // Tells where the model is kept.
};

// Constants that lie in `model` are not read. Empty if an op has options of an unknown extent.
std::optional<PartitionKey> KeyOfPartition(const Partition& partition, const KnownModel& model);

// Changes with the processor, with each build of Gearbox, and with each build of the library that
// has a function at the address `packer`. Empty if one of them cannot be identified.
std::string PackerStamp(uintptr_t packer);

}  // namespace gearbox::graph
