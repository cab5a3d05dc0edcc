// Which candidates are validated and guarded. Settings turn protection off, and need not turn it
// on.

#pragma once

#include <chrono>

#include "acceleration/policy/candidate.h"
#include "configuration/delegate_registry.h"
#include "configuration/settings.h"

namespace gearbox {

// The CPU kernels, or a plugin with that trait.
bool IsBuiltInCpu(const Candidate& candidate, const PluginRegistry& registry);

// Whether it is in this program, and is anything but built-in CPU code in full precision.
bool NeedsProtection(const Candidate& candidate, const PluginRegistry& registry);

struct Protection {
  bool validates = false;
  bool checks_finite = false;
  double replay_share = 0;
  std::chrono::milliseconds run_timeout{};

  bool checks_runs() const { return validates || checks_finite || replay_share > 0; }
};

// `by_default` is what applies where the settings say nothing. The CPU kernels never get any.
Protection ProtectionOf(const Candidate& candidate, const Settings& settings,
                        const PluginRegistry& registry, bool by_default);

// Whether the settings have candidates timed on the device.
bool PicksFastest(const Settings& settings);

}  // namespace gearbox
