#include "delegates/graph/cache/shared_weights.h"

#include <iterator>
#include <mutex>

#include "base/fingerprint.h"

namespace gearbox::graph {
namespace {

constexpr size_t kLeastBytes = 4096;

// Hashing the whole of each block would slow the start of every model.
uint64_t SampleOf(std::string_view bytes) {
  constexpr size_t kPlaces = 4;
  uint64_t hash = bytes.size();
  for (size_t place = 0; place < kPlaces; ++place) {
    hash = Checksum(bytes.substr(bytes.size() / kPlaces * place, 128), hash);
  }
  return hash;
}

}  // namespace

std::optional<SharedWeights::Block> SharedWeights::FindOrAdd(const Block& block) {
  if (block.bytes.size() < kLeastBytes) return std::nullopt;
  const std::lock_guard lock(mutex_);
  if (by_sample_.size() > 2 * size_after_sweep_) {
    for (auto known = by_sample_.begin(); known != by_sample_.end();) {
      known = known->second.space.expired() ? by_sample_.erase(known) : std::next(known);
    }
    size_after_sweep_ = by_sample_.size();
  }
  Known& known = by_sample_[SampleOf(block.bytes)];
  if (auto space = known.space.lock(); space != nullptr && known.bytes == block.bytes) {
    return Block{std::move(space), known.bytes, known.lasting_id};
  }
  known = {block.space, block.bytes, block.lasting_id};
  return std::nullopt;
}

}  // namespace gearbox::graph
