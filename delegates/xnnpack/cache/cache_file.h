// The file of packed weights, whose layout is in docs/stored-formats.md. Other processes have it
// mapped, so what is committed is never changed: the file grows, or another takes its name.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace gearbox::xnnpack {

struct CacheEntry {
  uint64_t id;
  const void* data;
  size_t bytes;
};

// No failure is reported, since the remedy is always to pack again. Not thread-safe.
class CacheFile {
 public:
  static constexpr uint64_t kMaxBytes = uint64_t{2} << 30;

  // Whether `path` is free, or holds an empty file or one of this format.
  static bool MayWrite(const std::string& path);

  // `key` is a fingerprint of all that the file is for. A file with another counts as empty.
  CacheFile(std::string path, std::string key);
  CacheFile(const CacheFile&) = delete;
  CacheFile& operator=(const CacheFile&) = delete;
  ~CacheFile();

  bool was_empty() const { return was_empty_; }

  // The entry's bytes, for as long as this object lives; null if it is missing or damaged. They are
  // aligned to 64 bytes, and 64 more can be read.
  const void* Find(uint64_t id);

  // Adds all the entries or none. Never waits for another writer.
  void Add(const std::vector<CacheEntry>& entries);

 private:
  struct Header;
  struct Stored {
    std::string_view bytes;
    uint64_t checksum;
    bool is_checked;
  };

  bool ReadHeader(int descriptor, Header& header) const;
  void Map();
  bool Index(std::string_view batches);
  bool TryToAdd(const std::vector<CacheEntry>& entries);
  void Append(int descriptor, Header header, const std::vector<CacheEntry>& entries);

  std::string path_;
  std::string key_;
  std::vector<std::string_view> mappings_;
  std::unordered_map<uint64_t, Stored> stored_;
  std::unordered_set<uint64_t> unmapped_;  // What was added after the newest mapping.
  uint64_t known_bytes_ = 0;               // The committed size when it was last seen.
  bool was_empty_ = true;
  bool is_broken_ = false;
  bool has_added_ = false;
};

}  // namespace gearbox::xnnpack
