#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/mapped_file.h"
#include "delegates/graph/back_end.h"
#include "delegates/graph/cache/packing_space.h"
#include "delegates/graph/cache/shared_weights.h"
#include "delegates/graph/cache/weight_cache.h"

namespace gearbox::graph {

// Names packed weights within a partition, in this launch and in later ones.
struct WeightKey {
  int node;  // Node::index().
  // A hash of all else that decides the bytes, such as the kernel and its vector width. It need not
  // cover the model, the settings, the processor, the build, or the shapes that the partition's
  // inputs had when the store was opened.
  uint64_t layout;
};

// One partition's packed weights, which last as long as the store. Not thread-safe.
class WeightStore {
 public:
  // `original` is the partition before any rewrite. Without a `cache`, weights stay in memory.
  // `shared` must outlive the store.
  WeightStore(std::shared_ptr<WeightCache> cache, SharedWeights& shared, const Partition& original);

  // Read-only memory, aligned to 64 bytes, with at least 64 readable bytes of any value after it.
  // Null if memory runs out. On a miss, `fill` must write all `bytes`, or return false for lack of
  // memory; it may call Get itself.
  const void* Get(WeightKey key, size_t bytes, absl::FunctionRef<bool(void*)> fill);

  // The steps of Get, for a library that drives the packing itself. Each way of naming weights has
  // a `kind` of its own, and that of Get is 0. An id `is_lasting` if it means the same in another
  // launch.
  uint64_t Id(uint64_t kind, uint64_t first, uint64_t second, uint64_t third = 0) const;
  const void* Find(uint64_t id, bool is_lasting);
  void* Allocate(size_t bytes);
  void TakeBack(void* newest_block) { space_->TakeBack(newest_block); }
  // Returns where the weights now are, which is elsewhere if there is a block like this one.
  const void* Keep(uint64_t id, bool is_lasting, void* newest_block, size_t bytes);
  // Like ReleaseFromModel, for the filter of a node of the original partition.
  void ReleaseFilterOf(int node);

  // Saves what was packed since the last call, if it can, and tells the observer whether the cache
  // served. Call it after each successful Prepare.
  void Commit();

  // About what the filters of the partition take when packed.
  size_t filter_bytes() const { return filters_.dense_bytes; }

  // Fails if weights that came from the cache's file have been lost.
  absl::Status Check() const;

 private:
  // The constant filters of a partition's convolutions and products.
  struct Filters {
    explicit Filters(const Partition& partition);

    size_t dense_bytes = 0;  // About what they take when packed, and seldom more.
    std::unordered_map<int, std::string_view> large;
  };

  std::shared_ptr<WeightCache> cache_;
  Partition original_;  // Only with a cache.
  PartitionKey key_;
  Filters filters_;
  std::shared_ptr<PackingSpace> space_;
  SharedWeights& shared_;
  std::vector<std::shared_ptr<const PackingSpace>> borrowed_spaces_;
  std::unordered_map<uint64_t, const void*> by_id_;
  std::vector<const MappedFile*> files_;  // Those that weights were found in.
  std::vector<CacheEntry> unsaved_;
  std::deque<uint64_t> unsaved_links_;  // The data of those entries that name another.
  bool has_read_cache_ = false;         // Since the last commit.
};

// For a constant that has a packed copy: takes its pages of a mapped model out of resident memory.
void ReleaseFromModel(Value constant);

}  // namespace gearbox::graph
