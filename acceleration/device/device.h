#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "configuration/delegate_registry.h"
#include "configuration/driver.h"

namespace gearbox {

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
    // Where drivers' answers, and their crashes, are remembered. May be empty.
    std::string state_dir;
    const PluginRegistry* registry = &PluginRegistry::Global();
  };

  // Fails only for a database that cannot be read.
  static absl::StatusOr<std::unique_ptr<Device>> Open(Options options);

  std::optional<std::string> Get(const std::string& variable);
  // Asks every source.
  DeviceFacts All();
  // Changes when the operating system is upgraded. Quick, and loads no driver.
  std::string SystemStamp();
  // Why a source that was asked gave nothing.
  std::vector<std::string> notes() const;
};

}  // namespace gearbox
