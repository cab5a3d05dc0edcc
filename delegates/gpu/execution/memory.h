// The device's buffers for one plan, and the traffic to and from them.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "delegates/gpu/cl/context.h"
#include "delegates/gpu/plan/plan.h"
#include "runtime/c/common.h"

namespace gearbox::gpu {

// Packed constants by key. They outlive a plan, so that a resize does not pack them again.
using Constants = std::map<std::string, cl::Handle<cl_mem>>;

class Memory {
 public:
  Memory(const cl::Context& context, cl_command_queue queue) : context_(context), queue_(queue) {}

  // Leaves in `constants` just those of this plan. They must outlive this object's use.
  absl::Status Allocate(const Plan& plan, Constants& constants);

  cl_mem buffer(int index) const { return buffers_[index]; }

  // Queues one write of all inputs, which must stay in place until the queue has drained.
  absl::Status Upload(const TfLiteTensor* tensors);
  // Waits for one read of all outputs. Fails if a step met an index that was out of range.
  absl::Status Download(TfLiteTensor* tensors);

  // For trial runs: sets the inputs to zero, and forgets a bad index.
  absl::Status ClearInputs();
  absl::Status ClearFault();

 private:
  // All tensors of one direction lie in one buffer.
  struct TransferBuffer {
    struct Part {
      Transfer transfer;
      size_t offset;
    };

    std::vector<Part> parts;
    size_t bytes = 0;
    cl::Handle<cl_mem> whole;
    std::vector<cl::Handle<cl_mem>> views;
    // Empty if there is one part, which goes directly.
    std::vector<char> staging;
  };

  absl::StatusOr<cl::Handle<cl_mem>> NewBuffer(size_t bytes, cl_mem_flags flags, void* contents);
  absl::Status AllocateConstants(const Plan& plan, const std::vector<int>& last_use,
                                 Constants& constants);
  absl::Status AllocateScratch(const Plan& plan, const std::vector<int>& last_use);
  absl::Status AllocateTransfers(const Plan& plan, const std::vector<Transfer>& transfers,
                                 TransferBuffer& block);
  absl::Status WriteZeros(const TransferBuffer& block, size_t offset, size_t bytes);

  const cl::Context& context_;
  cl_command_queue queue_;
  std::vector<cl_mem> buffers_;  // By the plan's index.
  std::vector<cl::Handle<cl_mem>> scratch_;
  TransferBuffer inputs_;
  TransferBuffer outputs_;  // The fault record, if there is one, comes last.
  bool has_fault_record_ = false;
  uint64_t allocated_bytes_ = 0;
};

}  // namespace gearbox::gpu
