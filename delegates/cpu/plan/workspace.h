// Memory that is in use only while a partition runs. All the partitions of a delegate share it, in
// every signature, and so may several delegates. A second block is made only if two partitions run
// at once.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/fork_safety.h"
#include "base/pages.h"

namespace gearbox::cpu {

class Workspaces {
  struct Block {
    Pages pages;
    size_t bytes = 0;
    size_t resident_bytes = 0;
  };

 public:
  // The use of one block, whose place and contents may differ from one lease to the next.
  class Lease {
   public:
    Lease(Workspaces& owner, uint64_t bytes) : owner_(owner), block_(owner.Take()), bytes_(bytes) {
      if (bytes <= block_.bytes || bytes > PTRDIFF_MAX) return;
      Pages pages(bytes, bytes);
      if (pages.data() != nullptr) block_ = {std::move(pages), static_cast<size_t>(bytes)};
    }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() { owner_.PutBack(std::move(block_)); }

    bool has_memory() const { return bytes_ <= block_.bytes; }
    char* data() {
      if (block_.resident_bytes < bytes_)
        Prefault(block_.pages.data(), block_.resident_bytes = bytes_);
      return block_.pages.data();
    }

   private:
    Workspaces& owner_;
    Block block_;
    uint64_t bytes_;
  };

  // Frees the blocks that are not in use.
  void Trim() {
    const std::lock_guard lock(mutex_);
    spare_.clear();
  }

 private:
  Block Take() {
    const std::lock_guard lock(mutex_);
    if (spare_.empty()) return {};
    Block block = std::move(spare_.back());
    spare_.pop_back();
    return block;
  }
  void PutBack(Block block) {
    const std::lock_guard lock(mutex_);
    spare_.push_back(std::move(block));
  }

  ForkSafeMutex mutex_;
  std::vector<Block> spare_;
};

}  // namespace gearbox::cpu
