#include "delegates/graph/cache/weight_store.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/fingerprint.h"
#include "base/status_macros.h"

namespace gearbox::graph {
namespace {

// A constant's bytes in the model, unless they are so few that the system would map them again with
// their neighbours.
std::string_view WorthReleasing(Value constant) {
  constexpr size_t kLeastBytes = 64 << 10;
  const void* halves = constant.stored_halves();
  const void* data = halves != nullptr ? halves : constant.stored_data();
  const size_t bytes =
      BytesFor(halves != nullptr ? kTfLiteFloat16 : constant.type(), constant.elements());
  if (data == nullptr || bytes < kLeastBytes) return {};
  return {static_cast<const char*>(data), bytes};
}

// Of the cache's entry that holds, in place of some weights, the id of an entry with the same.
uint64_t LinkId(uint64_t id) { return ~id; }

}  // namespace

WeightStore::Filters::Filters(const Partition& partition) {
  for (const Node* node : partition.nodes) {
    const int code = node->code();
    const bool has_filter = code == kTfLiteBuiltinConv2d || code == kTfLiteBuiltinDepthwiseConv2d ||
                            code == kTfLiteBuiltinTransposeConv ||
                            code == kTfLiteBuiltinFullyConnected;
    if (!has_filter || !node->input(1).is_constant()) continue;
    const Value filter = node->input(1);
    dense_bytes += BytesFor(filter.type(), filter.elements());
    if (const std::string_view bytes = WorthReleasing(filter); !bytes.empty())
      large[node->index()] = bytes;
  }
}

WeightStore::WeightStore(std::shared_ptr<WeightCache> cache, SharedWeights& shared,
                         const Partition& original)
    : filters_(original),
      space_(std::make_shared<PackingSpace>(filters_.dense_bytes)),
      shared_(shared) {
  if (std::optional<PartitionKey> key = cache ? cache->KeyOf(original) : std::nullopt) {
    cache_ = std::move(cache);
    original_ = original;
    key_ = *key;
  }
}

uint64_t WeightStore::Id(uint64_t kind, uint64_t first, uint64_t second, uint64_t third) const {
  const std::array<uint64_t, 6> words = {key_.content, key_.shapes, kind, first, second, third};
  return Checksum({reinterpret_cast<const char*>(words.data()), sizeof words});
}

const void* WeightStore::Find(uint64_t id, bool is_lasting) {
  if (const auto found = by_id_.find(id); found != by_id_.end()) return found->second;
  if (!is_lasting || cache_ == nullptr) return nullptr;
  const void* data = cache_->Find(key_, id);
  if (const void* link = data == nullptr ? cache_->Find(key_, LinkId(id)) : nullptr) {
    data = cache_->Find(key_, *static_cast<const uint64_t*>(link));
  }
  if (data == nullptr) return nullptr;
  const MappedFile* file = MappedFile::Holding(data);
  if (std::find(files_.begin(), files_.end(), file) == files_.end()) files_.push_back(file);
  has_read_cache_ = true;
  return by_id_[id] = data;
}

void* WeightStore::Allocate(size_t bytes) {
  // A library may pack some filters before it asks for them, and those need only scratch memory.
  if (cache_ != nullptr && cache_->HasEntries(key_)) space_->ExpectLittle();
  return space_->Allocate(bytes);
}

const void* WeightStore::Keep(uint64_t id, bool is_lasting, void* newest_block, size_t bytes) {
  const bool is_saved = is_lasting && cache_ != nullptr;
  SharedWeights::Block block = {space_, {static_cast<const char*>(newest_block), bytes}};
  if (is_saved) block.lasting_id = id;
  if (std::optional<SharedWeights::Block> earlier = shared_.FindOrAdd(block)) {
    TakeBack(newest_block);
    block = *std::move(earlier);
    if (std::count(borrowed_spaces_.begin(), borrowed_spaces_.end(), block.space) == 0) {
      borrowed_spaces_.push_back(block.space);
    }
  }
  const void* data = block.bytes.data();
  if (is_saved && block.lasting_id.value_or(id) != id) {
    unsaved_.push_back({LinkId(id), &unsaved_links_.emplace_back(*block.lasting_id), sizeof id});
  } else if (is_saved) {
    unsaved_.push_back({id, data, bytes});
  }
  return by_id_[id] = data;
}

const void* WeightStore::Get(WeightKey key, size_t bytes, absl::FunctionRef<bool(void*)> fill) {
  const uint64_t id = Id(/*kind=*/0, key.node, key.layout, bytes);
  if (const void* found = Find(id, /*is_lasting=*/true)) return found;
  void* data = Allocate(bytes);
  if (data == nullptr || !fill(data)) return nullptr;
  return Keep(id, /*is_lasting=*/true, data, bytes);
}

void WeightStore::ReleaseFilterOf(int node) {
  if (auto filter = filters_.large.extract(node)) MappedFile::Release(filter.mapped());
}

void WeightStore::Commit() {
  if (!unsaved_.empty()) {
    cache_->Save(original_, key_, unsaved_);
  } else if (has_read_cache_) {
    cache_->ReportHit();
  }
  unsaved_ = {};
  unsaved_links_.clear();
  has_read_cache_ = false;
}

absl::Status WeightStore::Check() const {
  for (const MappedFile* file : files_) {
    GEARBOX_RETURN_IF_ERROR(At("the weight cache's file", file->Check()));
  }
  return absl::OkStatus();
}

void ReleaseFromModel(Value constant) { MappedFile::Release(WorthReleasing(constant)); }

}  // namespace gearbox::graph
