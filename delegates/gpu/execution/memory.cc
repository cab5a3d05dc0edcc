// The device's memory plan. It has three kinds of buffer.
//
// Constants are kept by key, so a new plan after a resize reuses those that are already on the
// device. Intermediate tensors share slots: in the order of the steps, each takes the free slot
// that fits best, and frees it after its last reader. Slots are separate buffers and not offsets in
// one arena, because a device limits the size of a single buffer. All inputs lie in one buffer and
// all outputs in another, so a run makes one transfer in each direction however many tensors it
// has.

#include "delegates/gpu/execution/memory.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/half.h"
#include "base/status_macros.h"

namespace gearbox::gpu {
namespace {

// By buffer: the last step that is given it, or -1.
std::vector<int> FindLastUses(const Plan& plan) {
  std::vector<int> last_use(plan.buffers.size(), -1);
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    for (const Argument& argument : plan.steps[step].arguments) {
      if (argument.buffer >= 0) last_use[argument.buffer] = static_cast<int>(step);
    }
  }
  return last_use;
}

// Packs the numbers at the start of their own memory.
template <typename T, typename Convert>
void NarrowInPlace(Numbers& numbers, Convert convert) {
  auto* bytes = reinterpret_cast<char*>(numbers.data());
  for (size_t index = 0; index < numbers.size(); ++index) {
    const auto value = static_cast<T>(convert(numbers[index]));
    std::memcpy(bytes + index * sizeof(T), &value, sizeof(T));
  }
}

void Narrow(Numbers& numbers, Storage storage) {
  const auto to_integer = [](float value) { return static_cast<int>(value); };
  if (storage == Storage::kHalf) {
    NarrowInPlace<uint16_t>(numbers, FloatToHalf);
  } else if (storage == Storage::kInt16) {
    NarrowInPlace<int16_t>(numbers, to_integer);
  } else if (storage != Storage::kFloat && storage != Storage::kInt32) {
    NarrowInPlace<uint8_t>(numbers, to_integer);
  }
  if (storage != Storage::kInt4) return;
  auto* bytes = reinterpret_cast<uint8_t*>(numbers.data());
  for (size_t index = 0; index < numbers.size() / 2; ++index) {
    bytes[index] = (bytes[2 * index] & 15) | bytes[2 * index + 1] << 4;
  }
}

// A piece of device memory that holds one tensor after another.
struct Slot {
  size_t bytes = 0;
  int busy_until = -1;
};

// The smallest free slot that is large enough, or else the largest, which will grow.
size_t ChooseSlot(std::vector<Slot>& slots, size_t bytes, int step) {
  size_t best = slots.size();
  for (size_t index = 0; index < slots.size(); ++index) {
    if (slots[index].busy_until >= step) continue;
    const size_t size = slots[index].bytes;
    if (best == slots.size() ||
        (slots[best].bytes < bytes ? size > slots[best].bytes
                                   : size >= bytes && size < slots[best].bytes)) {
      best = index;
    }
  }
  if (best == slots.size()) slots.emplace_back();
  return best;
}

}  // namespace

absl::StatusOr<std::unique_ptr<DeviceBuffer>> Memory::NewBuffer(Buffer::Role role, size_t bytes,
                                                                void* contents) {
  if (bytes > device_.max_buffer_bytes) {
    return OverLimit("a buffer takes ", bytes, " bytes, but the device allocates at most ",
                     device_.max_buffer_bytes);
  }
  // Many drivers would accept the buffer, and fail only in mid-run.
  allocated_bytes_ += bytes;
  if (allocated_bytes_ > device_.global_memory_bytes) {
    return OverLimit("the partition needs more than the device's ", device_.global_memory_bytes,
                     " bytes of memory");
  }
  return queue_->NewBuffer(role, bytes, contents);
}

absl::Status Memory::Allocate(const Plan& plan, Constants& constants) {
  buffers_.assign(plan.buffers.size(), nullptr);
  const std::vector<int> last_use = FindLastUses(plan);
  GEARBOX_RETURN_IF_ERROR(AllocateConstants(plan, last_use, constants));
  GEARBOX_RETURN_IF_ERROR(AllocateScratch(plan, last_use));
  GEARBOX_RETURN_IF_ERROR(AllocateTransfers(plan, plan.uploads, inputs_));
  std::vector<Transfer> downloads = plan.downloads;
  has_fault_record_ = plan.fault_buffer >= 0;
  if (has_fault_record_) downloads.push_back({-1, plan.fault_buffer, sizeof(FaultRecord)});
  GEARBOX_RETURN_IF_ERROR(AllocateTransfers(plan, downloads, outputs_));
  return ClearFault();
}

absl::Status Memory::AllocateConstants(const Plan& plan, const std::vector<int>& last_use,
                                       Constants& constants) {
  Constants earlier = std::exchange(constants, {});
  for (size_t index = 0; index < plan.buffers.size(); ++index) {
    const Buffer& buffer = plan.buffers[index];
    if (buffer.role != Buffer::Role::kConstant || last_use[index] < 0) continue;
    if (auto kept = earlier.extract(buffer.key)) {
      constants.insert(std::move(kept));
      allocated_bytes_ += buffer.bytes;
    } else if (constants.count(buffer.key) == 0) {
      Numbers numbers = buffer.contents();
      Narrow(numbers, buffer.storage);
      GEARBOX_ASSIGN_OR_RETURN(constants[buffer.key],
                               NewBuffer(buffer.role, buffer.bytes, numbers.data()));
    }
    buffers_[index] = constants[buffer.key].get();
  }
  return absl::OkStatus();
}

absl::Status Memory::AllocateScratch(const Plan& plan, const std::vector<int>& last_use) {
  std::vector<Slot> slots;
  std::map<int, size_t> slot_of;
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    for (const Argument& argument : plan.steps[step].arguments) {
      if (!argument.is_written() || slot_of.count(argument.buffer) != 0) continue;
      const Buffer& buffer = plan.buffers[argument.buffer];
      if (buffer.role != Buffer::Role::kScratch) continue;
      const size_t slot = ChooseSlot(slots, buffer.bytes, static_cast<int>(step));
      slots[slot] = {std::max(slots[slot].bytes, buffer.bytes), last_use[argument.buffer]};
      slot_of[argument.buffer] = slot;
    }
  }
  for (const Slot& slot : slots) {
    GEARBOX_ASSIGN_OR_RETURN(scratch_.emplace_back(),
                             NewBuffer(Buffer::Role::kScratch, slot.bytes, nullptr));
  }
  for (const auto& [buffer, slot] : slot_of) buffers_[buffer] = scratch_[slot].get();
  return absl::OkStatus();
}

absl::Status Memory::AllocateTransfers(const Plan& plan, const std::vector<Transfer>& transfers,
                                       TransferBuffer& block) {
  if (transfers.empty()) return absl::OkStatus();
  const size_t alignment = device_.buffer_alignment;
  size_t end = 0;
  for (const Transfer& transfer : transfers) {
    const size_t offset = (end + alignment - 1) / alignment * alignment;
    if (transfer.tensor >= 0) block.tensors.push_back(transfer.tensor);
    block.parts.push_back({nullptr, offset, transfer.bytes});
    end = offset + plan.buffers[transfer.buffer].bytes;
  }
  GEARBOX_ASSIGN_OR_RETURN(block.whole,
                           NewBuffer(plan.buffers[transfers[0].buffer].role, end, nullptr));
  if (transfers.size() == 1) {
    buffers_[transfers[0].buffer] = block.whole.get();
    return absl::OkStatus();
  }
  for (size_t index = 0; index < transfers.size(); ++index) {
    const int buffer = transfers[index].buffer;
    GEARBOX_ASSIGN_OR_RETURN(
        block.views.emplace_back(),
        queue_->NewView(*block.whole, block.parts[index].offset, plan.buffers[buffer].bytes));
    buffers_[buffer] = block.views.back().get();
  }
  return absl::OkStatus();
}

void Memory::TransferBuffer::Follow(const TfLiteTensor* host_tensors, const AppBuffers& app) {
  on_host.clear();
  for (size_t index = 0; index < tensors.size(); ++index) {
    const TfLiteTensor& tensor = host_tensors[tensors[index]];
    if (!app.IsBound(tensor))
      on_host.push_back({tensor.data.data, parts[index].offset, parts[index].bytes});
  }
}

absl::Status Memory::Upload(const TfLiteTensor* tensors) {
  inputs_.Follow(tensors, app_);
  // First, since it may overwrite what lies between its parts.
  if (!inputs_.on_host.empty())
    GEARBOX_RETURN_IF_ERROR(queue_->Write(*inputs_.whole, inputs_.on_host));
  for (size_t index = 0; index < inputs_.tensors.size(); ++index) {
    const TfLiteTensor& tensor = tensors[inputs_.tensors[index]];
    if (!app_.IsBound(tensor)) continue;
    const HostPart& part = inputs_.parts[index];
    GEARBOX_ASSIGN_OR_RETURN(const DeviceBuffer* buffer, app_.Use(tensor, queue_));
    GEARBOX_RETURN_IF_ERROR(queue_->Copy(*buffer, 0, *inputs_.whole, part.offset, part.bytes));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Memory::Download(TfLiteTensor* tensors) {
  for (size_t index = 0; index < outputs_.tensors.size(); ++index) {
    TfLiteTensor& tensor = tensors[outputs_.tensors[index]];
    if (!app_.IsBound(tensor)) continue;
    const HostPart& part = outputs_.parts[index];
    GEARBOX_ASSIGN_OR_RETURN(const DeviceBuffer* buffer, app_.Use(tensor, queue_));
    GEARBOX_RETURN_IF_ERROR(queue_->Copy(*outputs_.whole, part.offset, *buffer, 0, part.bytes));
    tensor.data_is_stale = true;
  }
  outputs_.Follow(tensors, app_);
  FaultRecord fault = {};
  if (has_fault_record_)
    outputs_.on_host.push_back({&fault, outputs_.parts.back().offset, sizeof(fault)});
  if (!outputs_.on_host.empty()) {
    GEARBOX_RETURN_IF_ERROR(queue_->Read(*outputs_.whole, outputs_.on_host));
  } else if (app_.is_asynchronous() && inputs_.on_host.empty()) {
    return false;
  } else {
    GEARBOX_RETURN_IF_ERROR(queue_->Finish());
  }
  if (fault.limit == 0) return true;
  GEARBOX_RETURN_IF_ERROR(ClearFault());
  return Invalid("a gather's index ", fault.index, " is outside [0, ", fault.limit, ")");
}

absl::Status Memory::WriteZeros(TransferBuffer& block, size_t offset, size_t bytes) {
  // A member, since after a failure the queue may still read them.
  zeros_.resize(bytes);
  GEARBOX_RETURN_IF_ERROR(queue_->Write(*block.whole, {{zeros_.data(), offset, bytes}}));
  GEARBOX_RETURN_IF_ERROR(queue_->Finish());
  zeros_ = std::vector<char>();
  return absl::OkStatus();
}

absl::Status Memory::ClearInputs() {
  if (inputs_.parts.empty()) return absl::OkStatus();
  return WriteZeros(inputs_, 0, inputs_.parts.back().offset + inputs_.parts.back().bytes);
}

absl::Status Memory::ClearFault() {
  if (!has_fault_record_) return absl::OkStatus();
  return WriteZeros(outputs_, outputs_.parts.back().offset, sizeof(FaultRecord));
}

}  // namespace gearbox::gpu
