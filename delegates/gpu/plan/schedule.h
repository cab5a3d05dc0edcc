// Collects device tensors and the steps that compute them, fusing as it goes.

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "delegates/gpu/plan/epilogue.h"
#include "delegates/gpu/plan/launch.h"
#include "delegates/gpu/plan/plan.h"

namespace gearbox::gpu {

// The first failure sticks. Calls after it are harmless, and their results meaningless.
class Schedule {
 public:
  explicit Schedule(const DeviceInfo& device) : device_(device) {}

  const DeviceInfo& device() const { return device_; }

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }
  void Fail(const absl::Status& status) { status_.Update(status); }
  // Returns whether all is well so far.
  bool Require(bool condition, const char* reason);

  // Steps are labelled with the ops that they were added under.
  void BeginOp(std::string name);
  // Of the steps so far, counting at least one for each value that they make.
  int64_t work() const { return work_; }

  // Memory for Run to write.
  Tensor Allocate(const Shape& shape, Storage storage);
  // `contents` gives the values with their padding, and is called only if the device lacks them.
  Tensor Constant(const Shape& shape, Storage storage, std::string key,
                  std::function<Numbers()> contents);
  // A constant of one row, whose contents are its key.
  Tensor Table(Numbers numbers, Storage storage);

  // Runs a kernel with an epilogue, and gives its result.
  Tensor Produce(const Launch& launch, const Shape& shape, Storage storage);
  // Runs a kernel that writes for itself. `shape` is that of its main result.
  void Run(const Launch& launch, const Shape& shape);
  // Joins the step that produces the last of its operands, if it can.
  Tensor Compute(Term term, const Shape& shape, Storage storage);
  // Free unless it moves the padding.
  Tensor Reshape(const Tensor& tensor, const Shape& shape);

  // The host's tensor `index` holds values of type `host`, without padding.
  Tensor Upload(int index, const Shape& shape, Storage host, Storage storage);
  void Download(int index, const Tensor& tensor, Storage host);
  // See Plan::fault_buffer.
  Tensor FaultRecord();

  // Drops the steps and the stores that no download depends on.
  Plan Finish() &&;

 private:
  struct Pending {
    Step step;
    std::optional<Epilogue> epilogue;
    int last_op;
  };

  void AddStep(const Launch& launch, std::optional<Epilogue> epilogue, const Shape& shape);
  Tensor Regroup(const Tensor& source, int64_t pitch, const Shape& shape, Storage storage);

  const DeviceInfo& device_;
  absl::Status status_;
  Plan plan_;
  std::vector<Pending> pending_;
  std::vector<int> producers_;  // By buffer: the last step that writes it, or -1.
  std::string op_name_;
  int op_count_ = 0;
  int64_t work_ = 0;
};

}  // namespace gearbox::gpu
