// The events that wait for export. docs/stored-formats.md has the layout.

#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file_lock.h"

namespace gearbox::experiments {

// Each appends `,"name":value` to part of a JSON object, in ASCII.
void AddField(std::string& fields, std::string_view name, std::string_view value);
void AddField(std::string& fields, std::string_view name, uint64_t value);

// While one exists, no other thread or process can change the log.
class EventLog {
 public:
  // Past this size, a quarter is dropped and a "gap" event says so. See retention.h.
  static constexpr uint64_t kMaxBytes = 1 << 20;

  struct Contents {
    std::vector<std::string> events;  // JSON objects, oldest first.
    int damaged = 0;                  // Lines that failed their checksum.
    bool ends_in_damage = false;
  };

  // Makes the log if it is missing, and keeps what it can of a damaged one.
  static absl::StatusOr<EventLog> Lock(const std::string& folder,
                                       std::chrono::milliseconds timeout);
  // For a folder that cannot be locked, such as a read-only one.
  static absl::StatusOr<Contents> ReadUnlocked(const std::string& folder);

  // Numbers an event and stores it, whole or not at all. `fields` comes from AddField.
  absl::Status Append(std::string_view fields);
  absl::StatusOr<Contents> Read() const;
  // A lost event shows only as a gap before a later number. So if the last line is damaged, this
  // appends a "gap" event.
  absl::Status MarkDamagedEnd();
  // Makes sure that not even a power cut lets the numbers given so far be given again.
  absl::Status Sync() const;
  // Removes the events that are whole lines of `text`, and counts them.
  absl::StatusOr<int> Remove(std::string_view text);

  // Events lost to the cap since the last Remove.
  uint64_t dropped() const { return header_.dropped; }

 private:
  struct Header {
    char tag[4];
    uint32_t version;
    uint64_t checksum;  // Of the rest of the header.
    char log_id[16];
    uint64_t last_sequence;
    uint64_t size;  // Of the lines. What lies beyond was never committed.
    uint64_t dropped;
  };

  EventLog(FileLock lock, std::string path) : lock_(std::move(lock)), path_(std::move(path)) {}

  static uint64_t ChecksumOf(const Header& header);
  static absl::StatusOr<Contents> ReadLines(const std::string& path);
  absl::Status ReadHeader();
  // A whole event, with the number after `header`'s last, which it raises.
  static std::string Numbered(std::string_view fields, Header& header);
  absl::Status Rewrite(const std::vector<std::string>& events, uint64_t dropped);
  absl::Status MakeRoom();

  FileLock lock_;
  std::string path_;
  Header header_ = {};
};

}  // namespace gearbox::experiments
