#include "acceleration/isolation/child_tensors.h"

#include <algorithm>

#include "base/status_macros.h"

namespace gearbox {

using Access = SharedMemory::Access;

absl::Status ChildTensors::Port::Locate(const IoTensor& tensor) {
  data = tensor.get().data.raw;
  block = SharedMemory::Holding(data);
  if (block != nullptr) {
    room = block->size() - (data - block->data());
    if (tensor.is_bound()) room = std::min(room, tensor.buffer_capacity());
    if (room >= tensor.get().bytes) return absl::OkStatus();
  }
  const size_t needed = tensor.get().bytes + IoTensor::kPadding;
  if (stand_in == nullptr || stand_in->size() < needed) {
    GEARBOX_ASSIGN_OR_RETURN(stand_in,
                             SharedMemory::Create(needed, SharedMemory::AfterFork::kUnusable));
  }
  block = stand_in;
  data = block->data();
  room = block->size();
  return absl::OkStatus();
}

absl::StatusOr<protocol::Place> ChildTensors::Port::Map(IsolatedProcess& process,
                                                        Access access) const {
  GEARBOX_ASSIGN_OR_RETURN(const int number, process.Map(block, access));
  return protocol::Place{number, static_cast<size_t>(data - block->data()), room};
}

absl::Status ChildTensors::Place(IsolatedProcess& process, const IoBindings& bindings,
                                 absl::Span<const CacheUpdate> cache_updates,
                                 protocol::SharedRun& run) {
  outputs_.resize(bindings.outputs().size());
  run.output_places.resize(outputs_.size());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    GEARBOX_RETURN_IF_ERROR(outputs_[i].Locate(bindings.output_memory(i)));
    GEARBOX_ASSIGN_OR_RETURN(run.output_places[i], outputs_[i].Map(process, Access::kWritable));
  }
  inputs_.resize(bindings.inputs().size());
  run.input_places.resize(inputs_.size());
  run.inputs.resize(inputs_.size());
  for (Port& input : inputs_) input.same_as = nullptr;
  for (const CacheUpdate& update : cache_updates) {
    if (bindings.input(update.input).data.raw != bindings.output(update.output).data.raw) continue;
    inputs_[update.input].same_as = &outputs_[update.output];
    run.input_places[update.input] = run.output_places[update.output];
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    Port& input = inputs_[i];
    if (input.same_as == nullptr) {
      GEARBOX_RETURN_IF_ERROR(input.Locate(bindings.input_memory(i)));
      GEARBOX_ASSIGN_OR_RETURN(run.input_places[i], input.Map(process, Access::kReadOnly));
    }
    const TfLiteTensor& tensor = bindings.input(i);
    protocol::Describe(tensor, run.inputs[i]);
    char* const place = input.same_as != nullptr ? input.same_as->data : input.data;
    if (place != tensor.data.raw) std::copy_n(tensor.data.raw, run.inputs[i].bytes, place);
  }
  return absl::OkStatus();
}

absl::Status ChildTensors::TakeOutputs(IoBindings& bindings, const protocol::SharedResult& result) {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    GEARBOX_RETURN_IF_ERROR(
        protocol::Assign(result.outputs[i], outputs_[i].data, bindings.output_memory(i)));
    outputs_[i].block.reset();
  }
  for (Port& input : inputs_) input.block.reset();
  return absl::OkStatus();
}

absl::Status ChildTensors::KeepVariableInputs(IoBindings& bindings,
                                              const protocol::SharedResult& result) {
  auto value = result.variable_inputs.begin();
  for (size_t i = 0; i < bindings.inputs().size(); ++i) {
    if (!bindings.input(i).is_variable) continue;
    GEARBOX_RETURN_IF_ERROR(protocol::Assign(*value++, nullptr, bindings.input_memory(i)));
  }
  return absl::OkStatus();
}

}  // namespace gearbox
