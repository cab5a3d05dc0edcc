// The device's buffers for one plan, and the traffic to and from them.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "delegates/gpu/device/device.h"
#include "delegates/gpu/execution/app_buffers.h"
#include "delegates/gpu/plan/plan.h"
#include "runtime/c/common.h"

namespace gearbox::gpu {

// Packed constants by key. They outlive a plan, so that a resize does not pack them again.
using Constants = std::map<std::string, std::unique_ptr<DeviceBuffer>>;

class Memory {
 public:
  Memory(const DeviceInfo& device, const std::shared_ptr<Queue>& queue, AppBuffers& app)
      : device_(device), queue_(queue), app_(app) {}

  // Leaves in `constants` just those of this plan. They must outlive this object's use.
  absl::Status Allocate(const Plan& plan, Constants& constants);

  const DeviceBuffer* buffer(int index) const { return buffers_[index]; }

  // Queues one write of the inputs on the host, which must stay in place until the queue has
  // drained, and a copy of each that is in a buffer of the app's.
  absl::Status Upload(const TfLiteTensor* tensors);
  // Likewise for the outputs. Fails if a step met an index that was out of range. Gives whether it
  // has waited, which it need not in an asynchronous run that leaves the host nothing to do.
  absl::StatusOr<bool> Download(TfLiteTensor* tensors);

  // For trial runs: sets the inputs to zero, and forgets a bad index.
  absl::Status ClearInputs();
  absl::Status ClearFault();

 private:
  // All tensors of one direction lie in one buffer.
  struct TransferBuffer {
    // Lists in `on_host` the parts that the app has no buffer for. The host's tensors may have
    // moved.
    void Follow(const TfLiteTensor* host_tensors, const AppBuffers& app);

    std::vector<int> tensors;  // By part. The fault record has none.
    std::vector<HostPart> parts;
    std::vector<HostPart> on_host;
    std::unique_ptr<DeviceBuffer> whole;
    std::vector<std::unique_ptr<DeviceBuffer>> views;
  };

  struct FaultRecord {
    int32_t limit;
    int32_t index;
  };

  absl::StatusOr<std::unique_ptr<DeviceBuffer>> NewBuffer(Buffer::Role role, size_t bytes,
                                                          void* contents);
  absl::Status AllocateConstants(const Plan& plan, const std::vector<int>& last_use,
                                 Constants& constants);
  absl::Status AllocateScratch(const Plan& plan, const std::vector<int>& last_use);
  absl::Status AllocateTransfers(const Plan& plan, const std::vector<Transfer>& transfers,
                                 TransferBuffer& block);
  absl::Status WriteZeros(TransferBuffer& block, size_t offset, size_t bytes);

  const DeviceInfo& device_;
  const std::shared_ptr<Queue>& queue_;
  AppBuffers& app_;
  std::vector<const DeviceBuffer*> buffers_;  // By the plan's index.
  std::vector<std::unique_ptr<DeviceBuffer>> scratch_;
  TransferBuffer inputs_;
  TransferBuffer outputs_;  // The fault record, if there is one, comes last.
  bool has_fault_record_ = false;
  std::vector<char> zeros_;
  uint64_t allocated_bytes_ = 0;
};

}  // namespace gearbox::gpu
