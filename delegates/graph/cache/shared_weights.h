#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "base/fork_safety.h"
#include "delegates/graph/cache/packing_space.h"

namespace gearbox::graph {

// Lets the partitions of one delegate keep one copy of weights that they pack alike, as the
// signatures of a model mostly do. Blocks are compared by their bytes, so nothing has to know what
// the packing depends on. Thread-safe.
class SharedWeights {
 public:
  struct Block {
    std::shared_ptr<const PackingSpace> space;  // Holds the bytes.
    std::string_view bytes;
    std::optional<uint64_t> lasting_id;
  };

  // An earlier block with the same bytes, if its space still exists. Otherwise it notes this one.
  std::optional<Block> FindOrAdd(const Block& block);

 private:
  struct Known {
    std::weak_ptr<const PackingSpace> space;
    std::string_view bytes;
    std::optional<uint64_t> lasting_id;
  };

  ForkSafeMutex mutex_;
  std::unordered_map<uint64_t, Known> by_sample_;
  size_t size_after_sweep_ = 0;
};

}  // namespace gearbox::graph
