#include "acceleration/isolation/isolation.h"

#include <algorithm>

#include "acceleration/execution/io_tensor.h"
#include "acceleration/isolation/child_executor.h"
#include "base/shared_memory.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

[[maybe_unused]] const bool kRegisteredBeforeMain = (RegisterIsolation(), true);

}  // namespace

void RegisterIsolation() { RegisterChildExecutor(); }

absl::StatusOr<SharedBuffer> SharedBuffer::Create(size_t bytes) {
  GEARBOX_ASSIGN_OR_RETURN(const std::shared_ptr<SharedMemory> block,
                           SharedMemory::Create(std::max(bytes, bytes + IoTensor::kPadding)));
  SharedBuffer buffer;
  buffer.memory_ = {block, block->data()};
  buffer.capacity_ = block->size();
  return buffer;
}

}  // namespace gearbox
