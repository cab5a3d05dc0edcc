#include "runtime/core/memory_block.h"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/sanitiser.h"
#include "base/status_macros.h"

#ifdef GEARBOX_ADDRESS_SANITISER
#include <sanitizer/asan_interface.h>
#endif

namespace gearbox::core {
namespace {

#ifdef GEARBOX_ADDRESS_SANITISER
constexpr size_t kLeastMappedBytes = SIZE_MAX;  // It watches only the heap.
#else
constexpr size_t kLeastMappedBytes = size_t{128} << 10;
#endif

}  // namespace

absl::Status MemoryBudget::Charge(uint64_t bytes, uint64_t& account) {
  const uint64_t others = used_ - account;
  if (bytes > account && bytes > limit_ - std::min(others, limit_)) {
    return CheckPossible(others + bytes);
  }
  used_ = others + bytes;
  account = bytes;
  return absl::OkStatus();
}

absl::Status MemoryBudget::CheckPossible(uint64_t bytes) const {
  if (bytes <= limit_) return absl::OkStatus();
  return OverLimit("tensors would need ", bytes, " bytes, over the memory limit of ", limit_,
                   " (see Interpreter::SetMemoryLimit)");
}

void MemoryBudget::Refund(uint64_t& account) {
  used_ -= account;
  account = 0;
}

absl::Status MemoryBlock::Resize(uint64_t bytes) {
  if (aligned_ != nullptr && bytes == bytes_) return absl::OkStatus();
  Release();
  GEARBOX_RETURN_IF_ERROR(budget_.Charge(bytes, bytes_));
  constexpr size_t kSlack = 2 * kTensorAlignment;
  size_t space = static_cast<size_t>(bytes) + kSlack;
  // Unlike aligned_alloc and memset, calloc leaves large blocks untouched until they are used.
  // But it does clear a part of the heap that it has given out before.
  if (bytes <= SIZE_MAX - kSlack) {
    if (may_go_unused_ && bytes >= kLeastMappedBytes) {
      pages_ = Pages(space, /*dense_bytes=*/0);
    } else {
      memory_.reset(std::calloc(space, 1));
    }
  }
  void* start = memory_ != nullptr ? memory_.get() : pages_.data();
  if (start == nullptr) {
    Release();
    return OverLimit("the system could not provide ", bytes, " bytes of memory");
  }
  aligned_ = static_cast<char*>(std::align(kTensorAlignment, bytes, start, space));
#ifdef GEARBOX_ADDRESS_SANITISER
  // Only uninstrumented libraries may overrun.
  ASAN_POISON_MEMORY_REGION(aligned_ + bytes, space - bytes);
#endif
  return absl::OkStatus();
}

void MemoryBlock::Release() {
  memory_.reset();
  pages_ = Pages();
  aligned_ = nullptr;
  budget_.Refund(bytes_);
}

}  // namespace gearbox::core
