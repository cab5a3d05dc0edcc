#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bindings/litert/back_end.h"
#include "bindings/litert/session.h"

namespace gearbox::litert {

// What stands behind one of the plug-in's nodes in the host's plan. The node is there for good, so
// when a resize or a failure takes the region from its back end, the next one must take all of it;
// in the end the host's own kernels run it.
class Partition {
 public:
  // `kernel` is of the step at `position`, and prepared for the present shapes. It may be null.
  Partition(Host& host, std::shared_ptr<Session> session, Region region, size_t position,
            std::unique_ptr<BackEndKernel> kernel);

  absl::Status Prepare(Host& host);
  absl::Status Invoke(Host& host);

 private:
  // All that preparing depends on.
  std::string Shapes(Host& host) const;
  absl::Status Run(Host& host);
  absl::Status PrepareHostKernels(Host& host);
  absl::Status InvokeHostKernels(Host& host, const LooseNodes& nodes);
  absl::Status AnnounceMove();
  absl::Status InvokeBackEnd(Host& host);
  absl::Status Reassign(Host& host);
  bool IsSelfContained() const;

  std::shared_ptr<Session> session_;  // First, since back ends must not outlive it.
  Region region_;
  // A back end folds these and writes nothing, but whoever takes another partition over from it
  // will read their results. So the host's kernels always run them, which they do only once.
  LooseNodes unpackers_;
  size_t first_position_;
  size_t position_;
  std::unique_ptr<BackEndKernel> kernel_;  // Null while the host's kernels are used.
  std::string prepared_for_;
  bool host_kernels_are_ready_ = false;
  LentMemory inner_tensors_;
  std::string saved_inputs_;
};

}  // namespace gearbox::litert
