#include "acceleration/trace/perfetto_file.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "base/file.h"
#include "base/printable.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

constexpr size_t kBufferBytes = 64 << 10;

// The numbers of fields in perfetto_trace.proto, by message.
enum TraceField : uint8_t { kPacket = 1 };
enum TracePacketField : uint8_t {
  kTimestamp = 8,
  kSequenceId = 10,
  kTrackEvent = 11,
  kTrackDescriptor = 60
};
enum TrackDescriptorField : uint8_t { kUuid = 1, kTrackName = 2 };
enum TrackEventField : uint8_t {
  kAnnotation = 4,
  kType = 9,
  kTrackUuid = 11,
  kCategory = 22,
  kEventName = 23
};
enum DebugAnnotationField : uint8_t { kStringValue = 6, kAnnotationName = 10 };
enum EventType : uint8_t { kSliceBegin = 1, kSliceEnd = 2, kInstant = 3 };

// An app on a device does not link protobuf's library.
class Message {
 public:
  Message& Number(uint32_t field, uint64_t value) {
    Varint(field << 3);
    Varint(value);
    return *this;
  }
  Message& Bytes(uint32_t field, std::string_view value) {
    Varint(field << 3 | 2);
    Varint(value.size());
    bytes_.append(value);
    return *this;
  }
  Message& Text(uint32_t field, std::string_view text) { return Bytes(field, Printable(text)); }

  const std::string& bytes() const { return bytes_; }

 private:
  void Varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_.push_back(static_cast<char>(value | 0x80));
    bytes_.push_back(static_cast<char>(value));
  }

  std::string bytes_;
};

uint64_t ThisTrack() {
  static std::atomic<uint64_t> last{0};
  static thread_local const uint64_t kTrack = ++last;
  return kTrack;
}

std::string Packet(Message packet) {
  return Message().Bytes(kPacket, packet.Number(kSequenceId, 1).bytes()).bytes();
}

std::string EventPacket(EventType type, PerfettoFile::Time time, std::string_view category = {},
                        std::string_view name = {}, PerfettoFile::Arguments arguments = {}) {
  Message event;
  event.Number(kType, type).Number(kTrackUuid, ThisTrack());
  if (type != kSliceEnd) event.Bytes(kCategory, category).Text(kEventName, name);
  for (const auto& [key, value] : arguments) {
    if (value.empty()) continue;
    event.Bytes(kAnnotation,
                Message().Bytes(kAnnotationName, key).Text(kStringValue, value).bytes());
  }
  const int64_t nanoseconds = std::chrono::nanoseconds(time.time_since_epoch()).count();
  return Packet(Message()
                    .Number(kTimestamp, std::max<int64_t>(nanoseconds, 0))
                    .Bytes(kTrackEvent, event.bytes()));
}

}  // namespace

void PerfettoFile::AddSlice(std::string_view category, std::string_view name, Time start, Time end,
                            Arguments arguments) {
  Append(EventPacket(kSliceBegin, start, category, name, arguments) +
         EventPacket(kSliceEnd, std::max(start, end)));
}

void PerfettoFile::AddInstant(std::string_view category, std::string_view name,
                              Arguments arguments) {
  Append(EventPacket(kInstant, Time::clock::now(), category, name, arguments));
}

void PerfettoFile::Append(const std::string& packets) {
  if (fork_.HasForked()) return;
  const std::lock_guard lock(mutex_);
  if (!status_.ok()) return;
  if (described_tracks_.insert(ThisTrack()).second) {
    Message track;
    track.Number(kUuid, ThisTrack()).Bytes(kTrackName, absl::StrCat("Thread ", ThisTrack()));
    buffer_ += Packet(Message().Bytes(kTrackDescriptor, track.bytes()));
  }
  buffer_ += packets;
  if (buffer_.size() >= kBufferBytes) WriteBuffer();
}

void PerfettoFile::WriteBuffer() {
  const uint64_t limit = std::min(kMaxBytes, MaxFileBytes());
  if (written_ + buffer_.size() > limit) {
    status_ = OverLimit(path_, ": the trace ends early, at its limit of ", limit, " bytes");
  } else if (file_.Write(buffer_)) {
    written_ += buffer_.size();
  } else {
    status_ = FileError(path_, "write");
    file_.Truncate(written_);
  }
  buffer_.clear();
}

absl::Status PerfettoFile::Flush() {
  if (fork_.HasForked()) return absl::OkStatus();
  const std::lock_guard lock(mutex_);
  if (status_.ok()) WriteBuffer();
  return status_;
}

}  // namespace gearbox
