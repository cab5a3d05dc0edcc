// Runs a candidate's delegate in a child process, where a crash or a hang cannot reach the app.
// A policy asks for that with "isolation": "PROCESS". See docs/isolation.md.

#pragma once

#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"

namespace gearbox {

// Linking @gearbox//:isolation does this before main(), and ServeValidationIfAsked does it too.
void RegisterIsolation();

// Memory for Entry::BindInput and BindOutput that an isolated back end can use with no copy. It
// suits every other back end too. Copies of this object refer to the same memory, and the last one
// frees it.
class SharedBuffer {
 public:
  // Zeros, with room for a tensor of `bytes` and for the padding that kernels need after it.
  static absl::StatusOr<SharedBuffer> Create(size_t bytes);

  void* data() const { return memory_.get(); }
  // Give this to BindInput and BindOutput.
  size_t capacity() const { return capacity_; }

 private:
  SharedBuffer() = default;

  std::shared_ptr<void> memory_;
  size_t capacity_ = 0;
};

}  // namespace gearbox
