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

struct FaultRecord {
  int32_t limit;
  int32_t index;
};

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
  } else if (WidthOf(storage) == 1) {
    NarrowInPlace<uint8_t>(numbers, to_integer);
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

absl::StatusOr<cl::Handle<cl_mem>> Memory::NewBuffer(size_t bytes, cl_mem_flags flags,
                                                     void* contents) {
  const DeviceInfo& device = context_.info();
  if (bytes > device.max_buffer_bytes) {
    return OverLimit("a buffer takes ", bytes, " bytes, but the device allocates at most ",
                     device.max_buffer_bytes);
  }
  // Many drivers would accept the buffer, and fail only in mid-run.
  allocated_bytes_ += bytes;
  if (allocated_bytes_ > device.global_memory_bytes) {
    return OverLimit("the partition needs more than the device's ", device.global_memory_bytes,
                     " bytes of memory");
  }
  const cl::Api& api = context_.api();
  return cl::Create("clCreateBuffer", api.CreateBuffer, api.ReleaseMemObject, context_.get(), flags,
                    bytes, contents);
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
      GEARBOX_ASSIGN_OR_RETURN(
          constants[buffer.key],
          NewBuffer(buffer.bytes, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, numbers.data()));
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
      if (!argument.is_written || slot_of.count(argument.buffer) != 0) continue;
      const Buffer& buffer = plan.buffers[argument.buffer];
      if (buffer.role != Buffer::Role::kScratch) continue;
      const size_t slot = ChooseSlot(slots, buffer.bytes, static_cast<int>(step));
      slots[slot] = {std::max(slots[slot].bytes, buffer.bytes), last_use[argument.buffer]};
      slot_of[argument.buffer] = slot;
    }
  }
  for (const Slot& slot : slots) {
    GEARBOX_ASSIGN_OR_RETURN(scratch_.emplace_back(),
                             NewBuffer(slot.bytes, CL_MEM_READ_WRITE, nullptr));
  }
  for (const auto& [buffer, slot] : slot_of) buffers_[buffer] = scratch_[slot].get();
  return absl::OkStatus();
}

absl::Status Memory::AllocateTransfers(const Plan& plan, const std::vector<Transfer>& transfers,
                                       TransferBuffer& block) {
  if (transfers.empty()) return absl::OkStatus();
  const size_t alignment = context_.info().buffer_alignment;
  size_t end = 0;
  for (const Transfer& transfer : transfers) {
    const size_t offset = (end + alignment - 1) / alignment * alignment;
    block.parts.push_back({transfer, offset});
    block.bytes = offset + transfer.bytes;
    end = offset + plan.buffers[transfer.buffer].bytes;
  }
  GEARBOX_ASSIGN_OR_RETURN(block.whole, NewBuffer(end, CL_MEM_READ_WRITE, nullptr));
  if (transfers.size() == 1) {
    buffers_[transfers[0].buffer] = block.whole.get();
    return absl::OkStatus();
  }
  block.staging.resize(block.bytes);
  const cl::Api& api = context_.api();
  for (const auto& [transfer, offset] : block.parts) {
    const cl_buffer_region region = {offset, plan.buffers[transfer.buffer].bytes};
    GEARBOX_ASSIGN_OR_RETURN(
        block.views.emplace_back(),
        cl::Create("clCreateSubBuffer", api.CreateSubBuffer, api.ReleaseMemObject,
                   block.whole.get(), CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region));
    buffers_[transfer.buffer] = block.views.back().get();
  }
  return absl::OkStatus();
}

absl::Status Memory::Upload(const TfLiteTensor* tensors) {
  if (inputs_.parts.empty()) return absl::OkStatus();
  const void* source = inputs_.staging.data();
  for (const auto& [transfer, offset] : inputs_.parts) {
    const void* data = tensors[transfer.tensor].data.data;
    if (inputs_.staging.empty()) {
      source = data;
    } else {
      std::memcpy(&inputs_.staging[offset], data, transfer.bytes);
    }
  }
  return cl::Check(context_.api().EnqueueWriteBuffer(queue_, inputs_.whole.get(), CL_FALSE, 0,
                                                     inputs_.bytes, source, 0, nullptr, nullptr),
                   "clEnqueueWriteBuffer");
}

absl::Status Memory::Download(TfLiteTensor* tensors) {
  const bool is_staged = !outputs_.staging.empty();
  void* target =
      is_staged ? outputs_.staging.data() : tensors[outputs_.parts[0].transfer.tensor].data.data;
  GEARBOX_RETURN_IF_ERROR(
      cl::Check(context_.api().EnqueueReadBuffer(queue_, outputs_.whole.get(), CL_TRUE, 0,
                                                 outputs_.bytes, target, 0, nullptr, nullptr),
                "clEnqueueReadBuffer"));
  if (!is_staged) return absl::OkStatus();
  FaultRecord fault = {};
  for (const auto& [transfer, offset] : outputs_.parts) {
    std::memcpy(transfer.tensor < 0 ? &fault : tensors[transfer.tensor].data.data,
                &outputs_.staging[offset], transfer.bytes);
  }
  if (fault.limit == 0) return absl::OkStatus();
  GEARBOX_RETURN_IF_ERROR(ClearFault());
  return Invalid("a gather's index ", fault.index, " is outside [0, ", fault.limit, ")");
}

absl::Status Memory::WriteZeros(const TransferBuffer& block, size_t offset, size_t bytes) {
  const std::vector<char> zeros(bytes);
  return cl::Check(context_.api().EnqueueWriteBuffer(queue_, block.whole.get(), CL_TRUE, offset,
                                                     bytes, zeros.data(), 0, nullptr, nullptr),
                   "clEnqueueWriteBuffer");
}

absl::Status Memory::ClearInputs() {
  return inputs_.parts.empty() ? absl::OkStatus() : WriteZeros(inputs_, 0, inputs_.bytes);
}

absl::Status Memory::ClearFault() {
  if (!has_fault_record_) return absl::OkStatus();
  return WriteZeros(outputs_, outputs_.parts.back().offset, sizeof(FaultRecord));
}

}  // namespace gearbox::gpu
