#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/fork_safety.h"
#include "configuration/plugin_context.h"
#include "delegates/graph/cache/cache_file.h"
#include "delegates/graph/cache/keys.h"

namespace gearbox::graph {

// The back end that packs the weights.
struct Packer {
  std::string settings;  // Those that bear on packing. No two back ends may give the same text.
  uintptr_t function;    // The address of any function in the library that packs.
};

// The packed weights of all the partitions of one delegate, in one file. Thread-safe.
class WeightCache {
 public:
  // The file is `path`, or else one in the context's cache folder; null if both are empty. The
  // context's options count among the packer's settings.
  static std::shared_ptr<WeightCache> Create(const std::string& path, Packer packer,
                                             const PluginContext& context);

  WeightCache(std::string path, Packer packer, PluginContext context);

  // Empty if its weights cannot be told from others'.
  std::optional<PartitionKey> KeyOf(const Partition& partition);

  // `asker` picks the file if the model's fingerprint is unknown, and no partition has asked yet.
  bool HasEntries(const PartitionKey& asker);
  const void* Find(const PartitionKey& asker, uint64_t id);
  // Saves nothing if the partition's constants have changed since its key was made. Also reports
  // the miss.
  void Save(const Partition& partition, const PartitionKey& asker,
            const std::vector<CacheEntry>& entries);
  void ReportHit() const { Report(true); }

 private:
  CacheFile& File(const PartitionKey& asker);
  bool IsUnchanged(const Partition& partition, const PartitionKey& key) const;
  void Report(bool hit) const;

  const std::string path_;
  const Packer packer_;
  const PluginContext context_;
  ForkSafeMutex mutex_;
  std::optional<std::string> stamp_;
  std::optional<CacheFile> file_;
};

}  // namespace gearbox::graph
