#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "acceleration/device/system.h"
#include "configuration/delegate_registry.h"
#include "configuration/driver.h"

namespace gearbox {

class CompatibilityDatabase;

// What is known of this device, or of a described one, canonicalised. Each source is asked only
// when one of its facts is first needed. Thread-safe.
class Device {
 public:
  struct Options {
    // These beat what is gathered.
    DeviceFacts facts;
    // If false, `facts` and what the database derives from them are all that there is.
    bool gather = true;
    // LiteRT's compatibility database, if not empty.
    std::string compatibility_db;
    // One that is loaded already, in its place.
    std::shared_ptr<const CompatibilityDatabase> database;
    // Where drivers' answers, and their crashes, are remembered. May be empty.
    std::string state_dir;
    const PluginRegistry* registry = &PluginRegistry::Global();
    const System* system = &System::Real();
  };

  // Fails only for a database that cannot be read.
  static absl::StatusOr<std::unique_ptr<Device>> Open(Options options);

  std::optional<std::string> Get(const std::string& variable);
  // Asks every source.
  DeviceFacts All();
  // Changes when the operating system is upgraded. Quick, and loads no driver.
  std::string SystemStamp();
  // Why a source that was asked gave nothing, or nothing of use.
  std::vector<std::string> notes() const;

 private:
  struct Source {
    using Filter = std::function<bool(absl::string_view variable)>;
    using Gather = std::function<absl::StatusOr<DeviceFacts>()>;

    std::string name;
    Filter gives;
    Gather gather;
    std::optional<DeviceFacts> facts;
  };

  explicit Device(Options options);
  void AddDriver(const std::string& name, Source::Filter gives, std::function<std::string()> stamp,
                 Source::Gather probe);

  // These need the lock.
  const DeviceFacts& FactsOf(Source& source);
  std::optional<std::string> Fact(const std::string& variable);
  std::string KnownStatus(const std::string& status);
  std::optional<std::string> Derived(const std::string& variable);

  const Options options_;
  std::once_flag has_stamp_;
  std::string stamp_;

  mutable std::mutex mutex_;
  std::vector<Source> sources_;
  std::map<std::string, std::optional<std::string>> derived_;
  std::vector<std::string> notes_;
};

}  // namespace gearbox
