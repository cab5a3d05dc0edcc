// What the rest of the back end knows of OpenCL and Vulkan.

#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "configuration/driver.h"
#include "delegates/gpu/buffers.h"
#include "delegates/gpu/device/cache_folder.h"
#include "delegates/gpu/device/info.h"
#include "delegates/gpu/plan/plan.h"

namespace gearbox::gpu {

// Memory on the device, or a part of such memory.
class DeviceBuffer {
 public:
  virtual ~DeviceBuffer() = default;
};

// One variant of a step, compiled. It lives as long as its device.
class Program {
 public:
  virtual ~Program() = default;

  // A kernel that needs many registers may allow less than the device does.
  virtual size_t max_group_size() const = 0;
  // What lets the driver skip compiling it again.
  virtual absl::StatusOr<std::string> Binary() const = 0;
};

// One launch of a program.
struct Dispatch {
  std::string label() const { return LabelOf(*step, *variant); }

  const Step* step;
  const Variant* variant;
  const Program* program;
  std::vector<const DeviceBuffer*> buffers;  // By argument. Null for a number.
  Size3 group;
  Size3 groups;
};

// Dispatches that were recorded once, and can be run any number of times, in order. Their buffers
// must outlive them, but their steps need not.
class Commands {
 public:
  virtual ~Commands() = default;

  // Does not wait, and does not allocate.
  virtual absl::Status Submit() = 0;
  // For one dispatch that was recorded as timed: runs it to the end, and gives the device's own
  // time.
  virtual absl::StatusOr<std::chrono::nanoseconds> Time() = 0;
};

// Some of the host's memory, and where it belongs in a buffer.
struct HostPart {
  void* data;
  size_t offset;
  size_t bytes;
};

// The work of one subgraph, which is done in order. It must outlive what it makes. For one thread
// at a time.
class Queue {
 public:
  virtual ~Queue() = default;

  // `contents` are given for a constant, and only for that.
  virtual absl::StatusOr<std::unique_ptr<DeviceBuffer>> NewBuffer(Buffer::Role role, size_t bytes,
                                                                  void* contents) = 0;
  // `offset` is a multiple of the device's alignment. `whole` must outlive the view.
  virtual absl::StatusOr<std::unique_ptr<DeviceBuffer>> NewView(const DeviceBuffer& whole,
                                                                size_t offset, size_t bytes) = 0;
  // For whole buffers of uploads or downloads. Parts are in the order of their offsets, and what
  // lies between them may be overwritten. They must stay in place until the next Read or Finish.
  virtual absl::Status Write(DeviceBuffer& buffer, absl::Span<const HostPart> parts) = 0;
  // For a whole buffer of downloads. Waits for all earlier work.
  virtual absl::Status Read(DeviceBuffer& buffer, absl::Span<const HostPart> parts) = 0;

  virtual absl::StatusOr<std::unique_ptr<Commands>> Record(absl::Span<const Dispatch> dispatches,
                                                           bool is_timed) = 0;
  // Between an imported buffer and a whole one of uploads or downloads, in either direction.
  // It must not read what a Write since the last Submit or Finish wrote.
  virtual absl::Status Copy(const DeviceBuffer& from, size_t from_offset, const DeviceBuffer& to,
                            size_t to_offset, size_t bytes) = 0;

  // Later work waits for the app's fence.
  virtual absl::Status WaitFor(GpuObject fence) = 0;
  // Starts all earlier work, and has the device tell of its end.
  virtual absl::Status Signal(const GpuFences& fences) = 0;
  virtual absl::Status Finish() = 0;
};

// All models share one, with its programs. It must outlive its queues. Thread-safe.
class Device {
 public:
  virtual ~Device() = default;

  const char* api() const { return api_; }
  const DeviceInfo& info() const { return info_; }
  // See DeviceChoice.
  bool is_stand_in() const { return is_stand_in_; }

  virtual absl::StatusOr<std::unique_ptr<Queue>> NewQueue() = 0;

  virtual GpuContext Handles() const = 0;
  virtual absl::StatusOr<std::unique_ptr<DeviceBuffer>> Import(const GpuBuffer& buffer) = 0;

  // Whether FindProgram should be called from several threads, to finish sooner.
  virtual bool BuildsInParallel() const = 0;

  // A key for `contents` that also depends on the device, its driver and Gearbox's kernels.
  std::string KeyFor(std::string_view contents) const;

  struct FoundProgram {
    const Program* program;
    std::string key;
    // It had to be compiled, or the folder may lack it.
    bool is_new;
  };

  // From memory, from the folder, or else by compiling. A failure comes with the compiler's log.
  absl::StatusOr<FoundProgram> FindProgram(const Step& step, const Variant& variant,
                                           const Size3& group, const CacheFolder& folder);
  // Best done once it has run, since some drivers finish compiling only then.
  void StoreProgram(const std::string& key, const CacheFolder& folder);

 protected:
  // `version` changes with the driver's files and with the kernels.
  Device(const char* api, DeviceInfo info, bool is_stand_in, std::string_view version);

  // Programs belong to the driver's objects, so a device drops them before those.
  void DropPrograms() { programs_.clear(); }

 private:
  // Whether a program is for one size of work-group.
  virtual bool FixesGroups() const = 0;
  // `binary` is empty, or what Program::Binary gave for the same request.
  virtual absl::StatusOr<std::unique_ptr<Program>> Build(const Step& step, const Variant& variant,
                                                         const Size3& group,
                                                         std::string_view binary) = 0;

  struct Entry {
    std::mutex mutex;  // Held while it is built or stored.
    std::unique_ptr<Program> program;
    std::set<std::string> folders;  // Where it is stored, or could not be.
  };

  Entry& EntryFor(const std::string& key);

  const char* const api_;
  const DeviceInfo info_;
  const bool is_stand_in_;
  const std::string identity_;

  std::mutex mutex_;
  // Sizes are arguments, so the number of programs does not grow with the shapes that are seen.
  std::map<std::string, Entry> programs_;
};

// One API's way in. Failures to find a device are kUnavailable.
struct DeviceApi {
  const char* name;  // As settings spell it.
  // Text that changes with the driver's files and with the variables that choose among drivers and
  // devices. It loads nothing.
  std::string (*stamp)();
  // Describes the device that `open` would open. It may add facts that only this API has.
  absl::StatusOr<DeviceInfo> (*describe)(DeviceFacts& facts);
  absl::StatusOr<std::shared_ptr<Device>> (*open)(std::string_view stamp);
};

// The API's device that is open already, if there is one. It is released with its last owner.
absl::StatusOr<std::shared_ptr<Device>> SharedDevice(const DeviceApi& api);

}  // namespace gearbox::gpu
