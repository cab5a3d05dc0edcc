// Memory for tensors, counted against an interpreter's limit.

#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "base/pages.h"
#include "runtime/c/views/int_array.h"

namespace gearbox::core {

inline constexpr size_t kTensorAlignment = 64;
inline constexpr uint64_t kDefaultMemoryLimit = uint64_t{4} << 30;

class MemoryBudget {
 public:
  void set_limit(uint64_t bytes) { limit_ = bytes; }

  // Replaces the amount in `account` with `bytes`. Growth past the limit fails and changes nothing.
  absl::Status Charge(uint64_t bytes, uint64_t& account);
  // Fails if no account could ever hold `bytes`.
  absl::Status CheckPossible(uint64_t bytes) const;
  void Refund(uint64_t& account);

 private:
  uint64_t limit_ = kDefaultMemoryLimit;
  uint64_t used_ = 0;
};

// Aligned memory that starts as zeros, with room after it for vector loads to overrun.
class MemoryBlock {
 public:
  // One that `may_go_unused`, as an input's does while a runner lends its own, is not touched here.
  explicit MemoryBlock(MemoryBudget& budget, bool may_go_unused = false)
      : budget_(budget), may_go_unused_(may_go_unused) {}
  MemoryBlock(const MemoryBlock&) = delete;
  MemoryBlock& operator=(const MemoryBlock&) = delete;
  ~MemoryBlock() { Release(); }

  // Keeps the address and the contents if the size is unchanged.
  absl::Status Resize(uint64_t bytes);
  void Release();

  // Null until resized.
  char* data() const { return aligned_; }

 private:
  MemoryBudget& budget_;
  const bool may_go_unused_;
  // One of the two holds it.
  MallocPtr<void> memory_;
  Pages pages_;
  char* aligned_ = nullptr;
  uint64_t bytes_ = 0;
};

}  // namespace gearbox::core
