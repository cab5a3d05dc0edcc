#pragma once

#include <xnnpack.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "runtime/c/views/int_array.h"

namespace gearbox::xnnpack {

// Keeps one partition's packed weights, so that rebuilding its runtime does not pack them again.
//
// An entry is known by XNNPACK's seed and by the address of its bias. The filter's address will not
// do: a folded filter is freed once packed, and nodes that share a filter pack it differently. So
// each node must have a bias of its own, at an address that lasts as long as the cache.
class WeightsCache {
 public:
  WeightsCache();
  WeightsCache(const WeightsCache&) = delete;
  WeightsCache& operator=(const WeightsCache&) = delete;

  xnn_weights_cache_t get() { return &provider_; }

 private:
  using Key = xnn_weights_cache_look_up_key;

  size_t Find(const Key& key) const;
  void* Reserve(size_t bytes);
  size_t FindOrKeepReserved(const Key& key);

  xnn_weights_cache_provider provider_{};
  std::map<std::pair<uint32_t, const void*>, size_t> positions_;
  std::vector<MallocPtr<void>> blocks_;
  MallocPtr<void> reserved_;
};

}  // namespace gearbox::xnnpack
