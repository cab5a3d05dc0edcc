// Program binaries and tuning results on disk. docs/stored-formats.md has the layout.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace gearbox::gpu {

// Damage is a miss, and a failure to write is ignored. Processes may share the folder.
class CacheFolder {
 public:
  enum Kind { kProgram, kTuning };

  // The empty path holds nothing.
  explicit CacheFolder(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }

  // Keys are fingerprints.
  std::optional<std::string> Read(Kind kind, const std::string& key) const;
  void Write(Kind kind, const std::string& key, std::string_view contents) const;
  // Deletes the oldest entries past the caps.
  void Trim() const;

 private:
  std::string PathOf(Kind kind, const std::string& key) const;

  std::string path_;
};

}  // namespace gearbox::gpu
