#include "delegates/xnnpack/weights_provider.h"

#include "base/fingerprint.h"

namespace gearbox::xnnpack {
namespace {

constexpr size_t kNotFound = SIZE_MAX;

enum Kind : uint64_t { kNamedBias = 1, kUnnamedBias, kContent };

WeightsProvider& Self(void* context) { return *static_cast<WeightsProvider*>(context); }

// XNNPACK's "offsets" are addresses here.
size_t OffsetOf(const void* data) {
  return data == nullptr ? kNotFound : reinterpret_cast<uintptr_t>(data);
}

}  // namespace

WeightsProvider::WeightsProvider(graph::WeightStore& store) : store_(store) {
  provider_.context = this;
  provider_.look_up = [](void* self, const Key* given) {
    const Key key = Self(self).WithBias(*given);
    return Self(self).Released(key, Self(self).LookUp(key));
  };
  provider_.reserve_space = [](void* self, size_t bytes) {
    return Self(self).store_.Allocate(bytes);
  };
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

void WeightsProvider::SetFiltersAndBiases(
    absl::Span<const std::pair<const void*, const void*>> pairs) {
  biases_.clear();
  for (const auto& [filter, bias] : pairs) {
    if (!biases_.emplace(filter, bias).second) biases_[filter] = nullptr;
  }
}

WeightsProvider::Key WeightsProvider::WithBias(Key key) const {
  const auto found = biases_.find(key.kernel);
  if (key.bias == nullptr && found != biases_.end()) key.bias = found->second;
  return key;
}

// The id, and whether it means the same in another launch.
std::pair<uint64_t, bool> WeightsProvider::Identify(const Key& key) const {
  const auto name = bias_names_.find(key.bias);
  if (name != bias_names_.end()) {
    return {store_.Id(kNamedBias, name->second.node, name->second.layout, key.seed), true};
  }
  return {store_.Id(kUnnamedBias, reinterpret_cast<uintptr_t>(key.bias), key.seed), false};
}

size_t WeightsProvider::LookUp(const Key& key) {
  if (key.bias == nullptr) return kNotFound;
  const auto [id, is_lasting] = Identify(key);
  return OffsetOf(store_.Find(id, is_lasting));
}

size_t WeightsProvider::LookUpOrKeep(const Key& key, void* packed, size_t bytes) {
  // What has no name is known by its bytes, so that rebuilding a runtime adds no second copy.
  const auto by_content = [&] {
    return store_.Id(kContent, Checksum({static_cast<const char*>(packed), bytes}), bytes);
  };
  const auto [id, is_lasting] =
      key.bias != nullptr ? Identify(key) : std::pair(by_content(), false);
  if (const void* found = store_.Find(id, is_lasting)) {
    store_.TakeBack(packed);
    return OffsetOf(found);
  }
  store_.Keep(id, is_lasting, packed, bytes);
  return OffsetOf(packed);
}

// Returns `offset`, after releasing the filter if that is the offset of its packed copy.
size_t WeightsProvider::Released(const Key& key, size_t offset) {
  const auto name = bias_names_.find(key.bias);
  if (offset != kNotFound && name != bias_names_.end()) store_.ReleaseFilterOf(name->second.node);
  return offset;
}

}  // namespace gearbox::xnnpack
