// The bodies of a runner's requests and replies.
//
// A driver may have damaged the child's memory, so the app checks each reply before it acts on it.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "acceleration/execution/cache_run.h"
#include "acceleration/execution/io_bindings.h"
#include "acceleration/execution/placement.h"
#include "base/wire.h"

namespace gearbox::protocol {

// Of kConfigure, which comes first. A SharedMemory follows that holds the StopToken of runs.
struct Configuration {
  int entry_subgraph = 0;  // For the PlacementReport.
  bool times_nodes = false;
  bool times_ops = false;
};

// Of kMap. A SharedMemory follows.
struct Mapping {
  int block = 0;  // Its number from now on.
  std::vector<int> freed_blocks;
};

// Of the reply to kPrepare.
struct Description {
  PlacementReport placement;
  std::vector<PortShape> outputs;
  std::set<size_t> in_place_outputs;  // The caches that the back end can update in place.
};

// Some of a block's bytes.
struct Place {
  int block = 0;
  size_t offset = 0;
  size_t room = 0;
};

// A tensor's value. Its bytes are in the place that the request gave, unless they are here.
struct Value {
  std::vector<int> dims;
  size_t bytes = 0;
  std::optional<std::string_view> data;
};

// Of kRunShared.
struct SharedRun {
  struct Patch {
    size_t output;
    Region region;
  };

  std::string signature;
  std::vector<Place> input_places;
  std::vector<Value> inputs;
  std::vector<Place> output_places;
  std::vector<Patch> patches;
  Place variables;  // For the model's, as they are after the run.
};

// Of its reply.
struct SharedResult {
  std::vector<Value> outputs;
  std::vector<Value> variable_inputs;  // In the order of the inputs.
  Value variables;
  std::string_view tables;  // Empty unless they have changed.
};

// For wire::Encode and wire::Decode.
void Code(wire::Coder& coder, Configuration& configuration);
void Code(wire::Coder& coder, Mapping& mapping);
void Code(wire::Coder& coder, Description& description);
void Code(wire::Coder& coder, SharedRun& run);
void Code(wire::Coder& coder, SharedResult& result);

// Whether it has a shape for each output, and names only nodes of a primary subgraph of this size.
bool IsSound(const Description& description, const EntryPoint& entry, int primary_nodes);
// Whether it has a value for each output and each variable input, whose size agrees with its shape
// and fits its place.
bool IsSound(const SharedResult& result, const SharedRun& run, const IoBindings& bindings);

// Takes the tensor's shape and size, for bytes that are in their place.
void Describe(const TfLiteTensor& tensor, Value& value);
// `place` is where the value's bytes are if it does not hold them. Nothing is copied if the tensor
// shows that very memory.
absl::Status Assign(const Value& value, const char* place, IoTensor& tensor);

}  // namespace gearbox::protocol
