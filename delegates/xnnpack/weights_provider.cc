#include "delegates/xnnpack/weights_provider.h"

#include "base/fingerprint.h"

namespace gearbox::xnnpack {
namespace {

constexpr size_t kNotFound = SIZE_MAX;

enum Kind : uint64_t { kNamedBias = 1, kContent };

WeightsProvider& Self(void* context) { return *static_cast<WeightsProvider*>(context); }

// XNNPACK's "offsets" are addresses here.
size_t OffsetOf(const void* data) {
  return data == nullptr ? kNotFound : reinterpret_cast<uintptr_t>(data);
}

// Tells apart the ways in which XNNPACK may pack one filter. Later releases also name the routine,
// and the overload that cannot be compiled drops out.
template <typename Key, typename = decltype(Key::fingerprint_id)>
uint64_t PackingOf(const Key* key) {
  return (uint64_t{key->fingerprint_id} << 32) | key->seed;
}
[[maybe_unused]] uint64_t PackingOf(const void* key) {
  return static_cast<const xnn_weights_cache_look_up_key*>(key)->seed;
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

// Empty for any other bias, which may be XNNPACK's own copy, at an address that it will use again.
std::optional<uint64_t> WeightsProvider::NamedId(const Key& key) const {
  const auto name = bias_names_.find(key.bias);
  if (name == bias_names_.end()) return std::nullopt;
  return store_.Id(kNamedBias, name->second.node, name->second.layout, PackingOf(&key));
}

size_t WeightsProvider::LookUp(const Key& key) {
  const std::optional<uint64_t> id = NamedId(key);
  return id ? OffsetOf(store_.Find(*id, /*is_lasting=*/true)) : kNotFound;
}

size_t WeightsProvider::LookUpOrKeep(const Key& key, void* packed, size_t bytes) {
  const std::optional<uint64_t> named = NamedId(key);
  const bool is_lasting = named.has_value();
  // What has no name is known by its bytes, so that rebuilding a runtime adds no second copy.
  const uint64_t id =
      named ? *named
            : store_.Id(kContent, Checksum({static_cast<const char*>(packed), bytes}), bytes);
  if (const void* found = store_.Find(id, is_lasting)) {
    store_.TakeBack(packed);
    return OffsetOf(found);
  }
  return OffsetOf(store_.Keep(id, is_lasting, packed, bytes));
}

// Returns `offset`, after releasing the filter if that is the offset of its packed copy.
size_t WeightsProvider::Released(const Key& key, size_t offset) {
  const auto name = bias_names_.find(key.bias);
  if (offset != kNotFound && name != bias_names_.end()) store_.ReleaseFilterOf(name->second.node);
  return offset;
}

}  // namespace gearbox::xnnpack
