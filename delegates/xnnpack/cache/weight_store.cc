#include "delegates/xnnpack/cache/weight_store.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/fingerprint.h"
#include "base/mapped_file.h"
#include "base/status_macros.h"
#include "delegates/xnnpack/cache/packing_space.h"
#include "delegates/xnnpack/cache/weight_cache.h"

namespace gearbox::xnnpack {
namespace {

constexpr size_t kNotFound = SIZE_MAX;

enum Kind : uint64_t { kOwn, kNamedBias, kUnnamedBias, kContent };

// A constant's bytes in the model, unless they are so few that the system would map them again with
// their neighbours.
std::string_view WorthReleasing(graph::Value constant) {
  constexpr size_t kLeastBytes = 64 << 10;
  const void* halves = constant.stored_halves();
  const void* data = halves != nullptr ? halves : constant.stored_data();
  const size_t bytes =
      BytesFor(halves != nullptr ? kTfLiteFloat16 : constant.type(), constant.elements());
  if (data == nullptr || bytes < kLeastBytes) return {};
  return {static_cast<const char*>(data), bytes};
}

// The constant filters of a partition's convolutions and products.
struct Filters {
  explicit Filters(const graph::Partition& partition) {
    for (const graph::Node* node : partition.nodes) {
      const int code = node->code();
      if (code == kTfLiteBuiltinConv2d || code == kTfLiteBuiltinDepthwiseConv2d ||
          code == kTfLiteBuiltinTransposeConv || code == kTfLiteBuiltinFullyConnected) {
        Add(node->index(), node->input(1));
      }
    }
  }

  void Add(int node, graph::Value filter) {
    if (!filter.present() || !filter.is_constant()) return;
    dense_bytes += BytesFor(filter.type(), filter.elements());
    if (const std::string_view bytes = WorthReleasing(filter); !bytes.empty()) large[node] = bytes;
  }

  size_t dense_bytes = 0;  // About what they take when packed, and seldom more.
  std::unordered_map<int, std::string_view> large;
};

class Store : public WeightStore {
 public:
  Store(std::shared_ptr<WeightCache> cache, const graph::Partition& original);

  const void* Get(WeightKey key, size_t bytes, absl::FunctionRef<bool(void*)> fill) override;
  xnn_weights_cache_t xnnpack() override { return &provider_; }
  void NameBias(const void* address, WeightKey key) override { bias_names_[address] = key; }
  void SetFiltersAndBiases(absl::Span<const std::pair<const void*, const void*>> pairs) override;
  void Commit() override;
  absl::Status Check() const override;

 private:
  using Key = xnn_weights_cache_look_up_key;

  static Store& Self(void* context) { return *static_cast<Store*>(context); }

  uint64_t Id(Kind kind, uint64_t first, uint64_t second, uint64_t third = 0) const;
  const void* Find(uint64_t id, bool is_lasting);
  void* Allocate(size_t bytes);
  void Keep(uint64_t id, bool is_lasting, const void* data, size_t bytes);
  Key WithBias(Key key) const;
  std::pair<uint64_t, bool> Identify(const Key& key) const;
  size_t LookUp(const Key& key);
  size_t LookUpOrKeep(const Key& key, void* packed, size_t bytes);
  size_t Released(const Key& key, size_t offset);

  std::shared_ptr<WeightCache> cache_;
  graph::Partition original_;  // Only with a cache.
  PartitionKey key_;
  Filters filters_;
  PackingSpace space_;
  xnn_weights_cache_provider provider_{};
  std::unordered_map<uint64_t, const void*> by_id_;
  std::unordered_map<const void*, WeightKey> bias_names_;
  std::unordered_map<const void*, const void*> biases_;  // By filter. Null if nodes share it.
  std::vector<const MappedFile*> files_;                 // Those that weights were found in.
  std::vector<CacheEntry> unsaved_;
  bool has_read_cache_ = false;  // Since the last commit.
};

// XNNPACK's "offsets" are addresses here.
size_t OffsetOf(const void* data) {
  return data == nullptr ? kNotFound : reinterpret_cast<uintptr_t>(data);
}

Store::Store(std::shared_ptr<WeightCache> cache, const graph::Partition& original)
    : filters_(original), space_(filters_.dense_bytes) {
  if (std::optional<PartitionKey> key = cache ? cache->KeyOf(original) : std::nullopt) {
    cache_ = std::move(cache);
    original_ = original;
    key_ = *key;
  }
  provider_.context = this;
  provider_.look_up = [](void* self, const Key* given) {
    const Key key = Self(self).WithBias(*given);
    return Self(self).Released(key, Self(self).LookUp(key));
  };
  provider_.reserve_space = [](void* self, size_t bytes) { return Self(self).Allocate(bytes); };
  provider_.look_up_or_insert = [](void* self, const Key* given, void* packed, size_t bytes) {
    const Key key = Self(self).WithBias(*given);
    return Self(self).Released(key, Self(self).LookUpOrKeep(key, packed, bytes));
  };
  // Blocks never move, which is all that XNNPACK wants to know.
  provider_.is_finalized = [](void*) { return true; };
  provider_.offset_to_addr = [](void*, size_t offset) {
    return reinterpret_cast<void*>(offset);  // NOLINT(performance-no-int-to-ptr)
  };
  provider_.delete_cache = [](void*) { return xnn_status_success; };
}

uint64_t Store::Id(Kind kind, uint64_t first, uint64_t second, uint64_t third) const {
  const std::array<uint64_t, 6> words = {key_.content, key_.shapes, kind, first, second, third};
  return Checksum({reinterpret_cast<const char*>(words.data()), sizeof words});
}

const void* Store::Find(uint64_t id, bool is_lasting) {
  if (const auto found = by_id_.find(id); found != by_id_.end()) return found->second;
  const void* data = is_lasting && cache_ != nullptr ? cache_->Find(key_, id) : nullptr;
  if (data == nullptr) return nullptr;
  const MappedFile* file = MappedFile::Holding(data);
  if (std::find(files_.begin(), files_.end(), file) == files_.end()) files_.push_back(file);
  has_read_cache_ = true;
  return by_id_[id] = data;
}

void* Store::Allocate(size_t bytes) {
  // XNNPACK packs some filters before it asks for them, and those need only scratch memory.
  if (cache_ != nullptr && cache_->HasEntries(key_)) space_.ExpectLittle();
  return space_.Allocate(bytes);
}

void Store::Keep(uint64_t id, bool is_lasting, const void* data, size_t bytes) {
  by_id_[id] = data;
  if (is_lasting && cache_ != nullptr) unsaved_.push_back({id, data, bytes});
}

const void* Store::Get(WeightKey key, size_t bytes, absl::FunctionRef<bool(void*)> fill) {
  const uint64_t id = Id(kOwn, key.node, key.layout, bytes);
  if (const void* found = Find(id, /*is_lasting=*/true)) return found;
  void* data = Allocate(bytes);
  if (data == nullptr || !fill(data)) return nullptr;
  Keep(id, /*is_lasting=*/true, data, bytes);
  return data;
}

void Store::SetFiltersAndBiases(absl::Span<const std::pair<const void*, const void*>> pairs) {
  biases_.clear();
  for (const auto& [filter, bias] : pairs) {
    if (!biases_.emplace(filter, bias).second) biases_[filter] = nullptr;
  }
}

Store::Key Store::WithBias(Key key) const {
  const auto found = biases_.find(key.kernel);
  if (key.bias == nullptr && found != biases_.end()) key.bias = found->second;
  return key;
}

// The id, and whether it means the same in another launch.
std::pair<uint64_t, bool> Store::Identify(const Key& key) const {
  const auto name = bias_names_.find(key.bias);
  if (name != bias_names_.end()) {
    return {Id(kNamedBias, name->second.node, name->second.layout, key.seed), true};
  }
  return {Id(kUnnamedBias, reinterpret_cast<uintptr_t>(key.bias), key.seed), false};
}

size_t Store::LookUp(const Key& key) {
  if (key.bias == nullptr) return kNotFound;
  const auto [id, is_lasting] = Identify(key);
  return OffsetOf(Find(id, is_lasting));
}

size_t Store::LookUpOrKeep(const Key& key, void* packed, size_t bytes) {
  // What has no name is known by its bytes, so that rebuilding a runtime adds no second copy.
  const auto by_content = [&] {
    return Id(kContent, Checksum({static_cast<const char*>(packed), bytes}), bytes);
  };
  const auto [id, is_lasting] =
      key.bias != nullptr ? Identify(key) : std::pair(by_content(), false);
  if (const void* found = Find(id, is_lasting)) {
    space_.TakeBack(packed);
    return OffsetOf(found);
  }
  Keep(id, is_lasting, packed, bytes);
  return OffsetOf(packed);
}

// Returns `offset`, after releasing the filter if that is the offset of its packed copy.
size_t Store::Released(const Key& key, size_t offset) {
  const auto name = bias_names_.find(key.bias);
  if (offset != kNotFound && name != bias_names_.end()) {
    if (auto filter = filters_.large.extract(name->second.node))
      MappedFile::Release(filter.mapped());
  }
  return offset;
}

void Store::Commit() {
  if (!unsaved_.empty()) {
    cache_->Save(original_, key_, unsaved_);
  } else if (has_read_cache_) {
    cache_->ReportHit();
  }
  unsaved_ = {};
  has_read_cache_ = false;
}

absl::Status Store::Check() const {
  for (const MappedFile* file : files_) {
    GEARBOX_RETURN_IF_ERROR(At("the weight cache's file", file->Check()));
  }
  return absl::OkStatus();
}

}  // namespace

void ReleaseFromModel(graph::Value constant) { MappedFile::Release(WorthReleasing(constant)); }

std::unique_ptr<WeightStore> OpenWeightStore(std::shared_ptr<WeightCache> cache,
                                             const graph::Partition& original) {
  return std::make_unique<Store>(std::move(cache), original);
}

}  // namespace gearbox::xnnpack
