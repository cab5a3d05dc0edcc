#include "delegates/xnnpack/weights_cache.h"

#include <cstdlib>

namespace gearbox::xnnpack {
namespace {

constexpr size_t kNotFound = SIZE_MAX;
constexpr size_t kAlignment = 64;

WeightsCache& Self(void* context) { return *static_cast<WeightsCache*>(context); }

}  // namespace

WeightsCache::WeightsCache() {
  provider_.context = this;
  provider_.look_up = [](void* self, const Key* key) { return Self(self).Find(*key); };
  provider_.reserve_space = [](void* self, size_t bytes) { return Self(self).Reserve(bytes); };
  provider_.look_up_or_insert = [](void* self, const Key* key, void*, size_t) {
    return Self(self).FindOrKeepReserved(*key);
  };
  // Blocks never move, which is all that XNNPACK wants to know.
  provider_.is_finalized = [](void*) { return true; };
  provider_.offset_to_addr = [](void* self, size_t position) {
    return Self(self).blocks_[position].get();
  };
  provider_.delete_cache = [](void*) { return xnn_status_success; };
}

size_t WeightsCache::Find(const Key& key) const {
  const auto found = positions_.find({key.seed, key.bias});
  return found == positions_.end() ? kNotFound : found->second;
}

void* WeightsCache::Reserve(size_t bytes) {
  void* block = nullptr;
  reserved_.reset(posix_memalign(&block, kAlignment, bytes + XNN_EXTRA_BYTES) == 0 ? block
                                                                                   : nullptr);
  return reserved_.get();
}

size_t WeightsCache::FindOrKeepReserved(const Key& key) {
  if (const size_t position = Find(key); position != kNotFound) {
    reserved_.reset();
    return position;
  }
  if (key.bias != nullptr) positions_[{key.seed, key.bias}] = blocks_.size();
  blocks_.push_back(std::move(reserved_));
  return blocks_.size() - 1;
}

}  // namespace gearbox::xnnpack
