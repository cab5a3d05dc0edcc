#include "base/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

namespace gearbox {

Pages::Pages(size_t bytes, size_t dense_bytes) {
  if (bytes == 0 || bytes > SIZE_MAX - kHugePageBytes) return;
  const size_t huge_bytes = std::min(bytes, dense_bytes) / kHugePageBytes * kHugePageBytes;
  const size_t total = huge_bytes > 0 ? bytes + kHugePageBytes : bytes;
  void* mapping = mmap(nullptr, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return;
  mapping_ = mapping;
  mapping_bytes_ = total;
  data_ = static_cast<char*>(mapping);
#ifdef MADV_HUGEPAGE
  if (huge_bytes == 0) return;
  data_ += -reinterpret_cast<uintptr_t>(data_) % kHugePageBytes;
  madvise(data_, huge_bytes, MADV_HUGEPAGE);
#endif
}

Pages::~Pages() {
  if (mapping_ != nullptr) munmap(mapping_, mapping_bytes_);
}

void Prefault([[maybe_unused]] void* data, [[maybe_unused]] size_t bytes) {
#ifdef MADV_POPULATE_WRITE
  static const auto kPageBytes = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  // Below this, the call costs about what it saves.
  if (bytes < 4 * kPageBytes) return;
  const size_t lead = reinterpret_cast<uintptr_t>(data) % kPageBytes;
  madvise(static_cast<char*>(data) - lead, lead + bytes, MADV_POPULATE_WRITE);
#endif
}

}  // namespace gearbox
