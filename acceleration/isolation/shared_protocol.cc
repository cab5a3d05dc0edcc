#include "acceleration/isolation/shared_protocol.h"

#include <algorithm>

#include "runtime/c/views/element_type.h"

namespace gearbox {
namespace wire {

static void Code(Coder& coder, PortShape& shape) { coder(shape.dims, shape.is_dynamic); }
static void Code(Coder& coder, Region::Range& range) { coder(range.offset, range.bytes); }

static void Code(Coder& coder, protocol::Place& place) {
  coder(place.block, place.offset, place.room);
}

static void Code(Coder& coder, protocol::Value& value) {
  coder(value.dims, value.bytes, value.data);
}

static void Code(Coder& coder, protocol::SharedRun::Patch& patch) {
  coder(patch.output, patch.region.ranges());
}

}  // namespace wire

namespace protocol {
namespace {

bool Fits(const Value& value, size_t room) {
  return value.data ? value.data->size() == value.bytes : value.bytes <= room;
}

bool IsValueOf(const TfLiteTensor& tensor, const Value& value, size_t room) {
  const Shape shape(absl::MakeConstSpan(value.dims));
  return Fits(value, room) && shape.Check().ok() &&
         (BitsPerElement(tensor.type) == 0 ||
          value.bytes == BytesFor(tensor.type, shape.elements()));
}

}  // namespace

void Code(wire::Coder& coder, Configuration& configuration) {
  coder(configuration.entry_subgraph, configuration.times_nodes, configuration.times_ops);
}

void Code(wire::Coder& coder, Mapping& mapping) { coder(mapping.block, mapping.freed_blocks); }

void Code(wire::Coder& coder, Description& description) {
  PlacementReport& placement = description.placement;
  coder(placement.primary.total_nodes, placement.primary.delegated_nodes,
        placement.primary.partitions, placement.leftovers_delegated, placement.entry_nodes,
        placement.entry_delegated_nodes, description.outputs, description.in_place_outputs);
}

void Code(wire::Coder& coder, SharedRun& run) {
  coder(run.signature, run.input_places, run.inputs, run.output_places, run.patches, run.variables);
}

void Code(wire::Coder& coder, SharedResult& result) {
  coder(result.outputs, result.variable_inputs, result.variables, result.tables);
}

bool IsSound(const Description& description, const EntryPoint& entry, int primary_nodes) {
  for (const std::vector<int>& partition : description.placement.primary.partitions) {
    for (const int node : partition) {
      if (node < 0 || node >= primary_nodes) return false;
    }
  }
  return description.outputs.size() == entry.outputs.size();
}

bool IsSound(const SharedResult& result, const SharedRun& run, const IoBindings& bindings) {
  if (result.outputs.size() != run.output_places.size()) return false;
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    if (!IsValueOf(bindings.output(i), result.outputs[i], run.output_places[i].room)) return false;
  }
  auto value = result.variable_inputs.begin();
  for (const TfLiteTensor* input : bindings.inputs()) {
    if (!input->is_variable) continue;
    if (value == result.variable_inputs.end() || !IsValueOf(*input, *value++, 0)) return false;
  }
  return Fits(result.variables, run.variables.room);
}

void Describe(const TfLiteTensor& tensor, Value& value) {
  value.dims.assign(AsSpan(tensor.dims).begin(), AsSpan(tensor.dims).end());
  value.bytes = tensor.data.raw == nullptr ? 0 : tensor.bytes;
  value.data.reset();
}

absl::Status Assign(const Value& value, const char* place, IoTensor& tensor) {
  TfLiteTensor source = {};
  source.data.raw_const = value.data ? value.data->data() : place;
  source.bytes = value.bytes;
  const TfLiteTensor& now = tensor.get();
  if (source.data.raw == now.data.raw && source.bytes == now.bytes &&
      AsSpan(now.dims) == absl::MakeConstSpan(value.dims)) {
    return absl::OkStatus();
  }
  const IntArrayPtr dims = MakeIntArray(value.dims);
  source.dims = dims.get();
  return tensor.CopyFrom(source);
}

}  // namespace protocol
}  // namespace gearbox
