#include "base/shared_memory.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "base/pages.h"
#include "base/shared_file.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

// Where the system cannot discard a part, this much may stay in use for one small block.
constexpr uint64_t kLeastFileBytes = 64 << 20;

uint64_t RoundUp(uint64_t bytes, uint64_t unit) { return (bytes + unit - 1) / unit * unit; }

// Precedes the file on a channel.
struct Placing {
  uint64_t offset;
  uint64_t size;
  uint64_t is_writable;
};

}  // namespace

class SharedMemory::Registry {
 public:
  static Registry& Get() {
    static Registry* const kRegistry = [] {
      OnFork([] { Get().BeforeFork(); }, [] { Get().InForkedChild(); }, [] { Copies().clear(); });
      return new Registry;
    }();
    return *kRegistry;
  }

  // No part of a file is given out twice, so a block is zeros, and no child still maps it.
  absl::Status Add(const std::shared_ptr<SharedMemory>& block) {
    const uint64_t span = RoundUp(block->size_, SharedFile::kGranularity);
    const std::lock_guard lock(mutex_);
    block->file_ = file_.lock();
    if (block->file_ == nullptr || span > file_bytes_ - used_bytes_) {
      GEARBOX_ASSIGN_OR_RETURN(block->file_, SharedFile::Create(std::max(span, kLeastFileBytes)));
      file_ = block->file_;
      file_bytes_ = std::max(span, kLeastFileBytes);
      used_bytes_ = 0;
    }
    block->offset_ = std::exchange(used_bytes_, used_bytes_ + span);
    block->data_ = block->file_->Map(block->offset_, block->size_, /*is_writable=*/true);
    if (block->data_ == nullptr) {
      return OverLimit("the system could not provide ", block->size_, " bytes of shared memory");
    }
    blocks_[block->data_] = block;
    return absl::OkStatus();
  }

  void Remove(const SharedMemory& block) {
    const std::lock_guard lock(mutex_);
    blocks_.erase(block.data_);
  }

  // The last one that begins at or before `address`.
  std::shared_ptr<SharedMemory> Nearest(const char* address) {
    const std::lock_guard lock(mutex_);
    const auto after = blocks_.upper_bound(address);
    return after == blocks_.begin() ? nullptr : std::prev(after)->second.lock();
  }

 private:
  struct Copy {
    std::shared_ptr<SharedMemory> block;
    Pages contents;
  };

  // Of the fork that this thread is making.
  static std::vector<Copy>& Copies() {
    static thread_local std::vector<Copy> copies;
    return copies;
  }

  // The child cannot take the copies itself, since by then the parent may have written again.
  void BeforeFork() {
    {
      const std::lock_guard lock(mutex_);
      for (const auto& [address, block] : blocks_) Copies().push_back({block.lock()});
    }
    for (auto& [block, contents] : Copies()) {
      if (block == nullptr || block->after_fork_ != AfterFork::kOwnCopy) continue;
      contents = Pages(block->size_, block->size_);
      if (contents.data() != nullptr) std::memcpy(contents.data(), block->data_, block->size_);
    }
  }

  void InForkedChild() {
    for (const auto& [block, contents] : Copies()) {
      if (block == nullptr) continue;
      block->file_->MakePrivate(block->data_, block->offset_, block->size_, contents.data());
      block->file_.reset();
    }
    blocks_.clear();
    file_.reset();
    Copies().clear();
  }

  ForkSafeMutex mutex_;  // For what follows.
  std::map<const char*, std::weak_ptr<SharedMemory>> blocks_;
  std::weak_ptr<SharedFile> file_;  // The one that the next block is cut from.
  uint64_t file_bytes_ = 0;
  uint64_t used_bytes_ = 0;
};

absl::StatusOr<std::shared_ptr<SharedMemory>> SharedMemory::Create(size_t bytes,
                                                                   AfterFork after_fork) {
  if (bytes > SIZE_MAX / 2) return OverLimit(bytes, " bytes do not fit the address space");
  std::shared_ptr<SharedMemory> block(new SharedMemory);
  block->size_ = RoundUp(std::max<size_t>(bytes, 1), PageBytes());
  block->after_fork_ = after_fork;
  GEARBOX_RETURN_IF_ERROR(Registry::Get().Add(block));
  return block;
}

SharedMemory::~SharedMemory() {
  if (data_ == nullptr) return;
  if (file_ != nullptr && !fork_.HasForked()) {
    Registry::Get().Remove(*this);
    SharedFile::Discard(data_, size_);
  }
  SharedFile::Unmap(data_, size_);
}

std::shared_ptr<SharedMemory> SharedMemory::Holding(const void* address) {
  std::shared_ptr<SharedMemory> block = Registry::Get().Nearest(static_cast<const char*>(address));
  if (block == nullptr) return nullptr;
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(block->data_);
  return offset < block->size_ ? block : nullptr;
}

absl::Status SharedMemory::Send(const Channel& channel, Access access) const {
  const Placing placing = {offset_, size_, access == Access::kWritable ? 1U : 0U};
  GEARBOX_RETURN_IF_ERROR(
      channel.Write({reinterpret_cast<const char*>(&placing), sizeof placing}, Channel::Forever));
  return file_->Send(channel);
}

absl::StatusOr<std::unique_ptr<SharedMemory>> SharedMemory::Receive(const Channel& channel) {
  Placing placing = {};
  GEARBOX_RETURN_IF_ERROR(channel.Read(&placing, sizeof placing, Channel::Forever));
  GEARBOX_ASSIGN_OR_RETURN(const std::shared_ptr<SharedFile> file, SharedFile::Receive(channel));
  std::unique_ptr<SharedMemory> block(new SharedMemory);
  block->size_ = placing.size;
  block->data_ = file->Map(placing.offset, block->size_, placing.is_writable != 0);
  if (block->data_ == nullptr) return OverLimit("cannot map ", placing.size, " bytes");
  return block;
}

}  // namespace gearbox
