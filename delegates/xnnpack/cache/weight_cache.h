#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/fork_safety.h"
#include "configuration/plugin_context.h"
#include "delegates/xnnpack/cache/cache_file.h"
#include "delegates/xnnpack/cache/keys.h"

namespace gearbox::xnnpack {

// The packed weights of all the partitions of one delegate, in one file. Thread-safe.
class WeightCache {
 public:
  // The file is `path`, or else one in the context's cache folder; null if both are empty. `flags`
  // and the context's options are the settings that the weights are packed under.
  static std::shared_ptr<WeightCache> Create(const std::string& path, uint32_t flags,
                                             const PluginContext& context);

  WeightCache(std::string path, uint32_t flags, PluginContext context);

  // Empty if its weights cannot be told from others'.
  std::optional<PartitionKey> KeyOf(const graph::Partition& partition);

  // `asker` picks the file if the model's fingerprint is unknown, and no partition has asked yet.
  bool HasEntries(const PartitionKey& asker);
  const void* Find(const PartitionKey& asker, uint64_t id);
  // Saves nothing if the partition's constants have changed since its key was made. Also reports
  // the miss.
  void Save(const graph::Partition& partition, const PartitionKey& asker,
            const std::vector<CacheEntry>& entries);
  void ReportHit() const { Report(true); }

 private:
  CacheFile& File(const PartitionKey& asker);
  bool IsUnchanged(const graph::Partition& partition, const PartitionKey& key) const;
  void Report(bool hit) const;

  const std::string path_;
  const uint32_t flags_;
  const PluginContext context_;
  ForkSafeMutex mutex_;
  std::optional<std::string> packer_;
  std::optional<CacheFile> file_;
};

}  // namespace gearbox::xnnpack
