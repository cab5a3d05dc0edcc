#pragma once

#include <xnnpack.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "delegates/graph/back_end.h"

namespace gearbox::xnnpack {

class WeightCache;

// Names packed weights within a partition, in this launch and in later ones.
struct WeightKey {
  int node;  // graph::Node::index().
  // A hash of all else that decides the bytes, such as the kernel and its vector width. It need not
  // cover the model, the settings, the processor, the build, or the shapes that the partition's
  // inputs had when the store was opened.
  uint64_t layout;
};

// One partition's packed weights, which last as long as the store. Not thread-safe.
class WeightStore {
 public:
  virtual ~WeightStore() = default;

  // Read-only memory, aligned to 64 bytes, with at least 64 readable bytes of any value after it.
  // Null if memory runs out. On a miss, `fill` must write all `bytes`, or return false for lack of
  // memory; it may call Get itself.
  virtual const void* Get(WeightKey key, size_t bytes, absl::FunctionRef<bool(void*)> fill) = 0;

  // For the weights that XNNPACK packs. Any number of runtimes may share it.
  //
  // They are known by XNNPACK's seed and by the address of their bias. The filter's address will
  // not do: a folded filter is freed once packed, and nodes that share a filter pack it
  // differently. So each node needs a bias of its own, at an address that lasts as long as the
  // store. Only weights whose bias has been named reach later launches.
  virtual xnn_weights_cache_t xnnpack() = 0;
  virtual void NameBias(const void* address, WeightKey key) = 0;
  // For dynamic-range ops and batches of matrices XNNPACK tells only the filter's address. These
  // are all the filters of the next runtime, each with its node's bias.
  virtual void SetFiltersAndBiases(absl::Span<const std::pair<const void*, const void*>> pairs) = 0;

  // Saves what was packed since the last call, if it can, and tells the observer whether the cache
  // served. Call it after each successful Prepare.
  virtual void Commit() = 0;

  // Fails if weights that came from the cache's file have been lost.
  virtual absl::Status Check() const = 0;
};

// For a constant that has a packed copy: takes its pages of a mapped model out of resident memory.
// The store does this itself for what XNNPACK packs.
void ReleaseFromModel(graph::Value constant);

// `original` is the partition before any rewrite. Without a
// `cache`, weights stay in memory.
std::unique_ptr<WeightStore> OpenWeightStore(std::shared_ptr<WeightCache> cache,
                                             const graph::Partition& original);

}  // namespace gearbox::xnnpack
