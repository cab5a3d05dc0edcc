// What the operating system and the processor say of themselves. No driver is loaded for it.

#pragma once

#include <string>
#include <vector>

#include "configuration/driver.h"

namespace gearbox {

// Each function gives "" for what is not there.
class System {
 public:
  virtual ~System() = default;

  static const System& Real();

  // As platform::Property.
  virtual std::string Property(const char* name) const = 0;
  // A small text file, such as /etc/os-release.
  virtual std::string Text(const char* path) const = 0;
  // The names in a folder.
  virtual std::vector<std::string> Names(const char* /*folder*/) const { return {}; }
  // As Android's AThermalStatus, or negative if there is no such thing.
  virtual int ThermalStatus() const { return -1; }
};

// None of these is canonicalised.
DeviceFacts SystemFacts(const System& system);
DeviceFacts ProcessorFacts();

// Changes when the operating system is upgraded.
std::string StampOf(const System& system);

}  // namespace gearbox
