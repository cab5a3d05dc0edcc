#include "delegates/cpu/plan/buffers.h"

#include <utility>

namespace gearbox::cpu {

Buffers::Buffers(const graph::Partition& partition) : context_(partition.graph->context()) {
  for (const std::vector<int>* tensors : {&partition.inputs, &partition.outputs}) {
    for (const int tensor : *tensors) by_tensor_[tensor] = &places_.emplace_back(Place{{}, tensor});
  }
  host_places_ = places_.size();
  for (size_t input = 0; input < partition.inputs.size(); ++input) places_[input].is_written = true;
}

const Buffer* Buffers::Read(graph::Value tensor) {
  Place& place = *by_tensor_.at(tensor.index());
  place.request.last = stage_;
  return &place.buffer;
}

const Buffer* Buffers::Write(graph::Value tensor) {
  Place*& place = by_tensor_[tensor.index()];
  if (place == nullptr) {
    const size_t bytes = BytesFor(tensor.type(), tensor.elements());
    place = &places_.emplace_back(Place{{}, kTfLiteOptionalTensor, {bytes, stage_, stage_}});
  }
  place->is_written = true;
  return &place->buffer;
}

const Buffer* Buffers::Constant(const void* data) {
  return &constants_.emplace_back(Buffer{static_cast<char*>(const_cast<void*>(data))});
}

const Buffer* Buffers::ForNextStage(size_t bytes) {
  return &places_.emplace_back(Place{{}, kTfLiteOptionalTensor, {bytes, stage_, stage_ + 1}})
              .buffer;
}

bool Buffers::IsWritten(graph::Value tensor) const {
  const auto found = by_tensor_.find(tensor.index());
  return found != by_tensor_.end() && found->second->is_written;
}

bool Buffers::TryToAlias(graph::Value view, graph::Value tensor) {
  if (!IsWritten(tensor)) return false;
  Place* const place = by_tensor_.at(tensor.index());
  return by_tensor_.try_emplace(view.index(), place).second;
}

uint64_t Buffers::LayOut() {
  std::vector<ArenaRequest> requests;
  for (size_t index = host_places_; index < places_.size(); ++index) {
    requests.push_back(places_[index].request);
  }
  const ArenaPlan plan = PlanArena(requests);
  for (size_t index = 0; index < requests.size(); ++index) {
    places_[host_places_ + index].offset = plan.offsets[index];
  }
  by_tensor_ = {};
  return plan.bytes;
}

bool Buffers::Locate(char* arena) {
  bool moved = std::exchange(arena_, arena) != arena;
  for (size_t index = host_places_; moved && index < places_.size(); ++index) {
    places_[index].buffer.data = arena + places_[index].offset;
  }
  for (size_t index = 0; index < host_places_; ++index) {
    char* data = context_->tensors[places_[index].host_tensor].data.raw;
    if (std::exchange(places_[index].buffer.data, data) != data) moved = true;
  }
  return moved;
}

}  // namespace gearbox::cpu
