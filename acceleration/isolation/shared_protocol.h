// The bodies of a runner's requests and replies. Each Decode gives false for malformed bytes, and
// reuses the memory that its message already has.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "acceleration/execution/cache_run.h"
#include "acceleration/execution/io_bindings.h"
#include "acceleration/execution/placement.h"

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
  std::vector<CacheUpdate> cache_updates;
};

// Of kRestoreState.
struct EncodedState {
  std::string_view variables;
  std::string_view tables;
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

std::string Encode(const Configuration& configuration);
std::string Encode(const Mapping& mapping);
std::string Encode(const Description& description);
std::string Encode(const EncodedState& state);
std::string Encode(const SharedRun& run);
std::string Encode(const SharedResult& result);
// Views in a message are of `bytes`.
bool Decode(std::string_view bytes, Configuration& configuration);
bool Decode(std::string_view bytes, Mapping& mapping);
bool Decode(std::string_view bytes, Description& description);
bool Decode(std::string_view bytes, EncodedState& state);
bool Decode(std::string_view bytes, SharedRun& run);
bool Decode(std::string_view bytes, SharedResult& result);

// Whether the result has a value for each output, and none is larger than its place.
bool IsSound(const SharedResult& result, const SharedRun& run);

// Takes the tensor's shape and size, for bytes that are in their place.
void Describe(const TfLiteTensor& tensor, Value& value);
// `place` is where the value's bytes are if it does not hold them. Nothing is copied if the tensor
// shows that very memory.
absl::Status Assign(const Value& value, const char* place, IoTensor& tensor);

}  // namespace gearbox::protocol
