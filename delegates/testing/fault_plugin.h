// "FaultPlugin": a back end that misbehaves on request, for testing policies. It takes every node
// of fixed shape and runs it with the host's own kernel, so it is right on any model until its
// fault strikes. docs/runner.md lists its options.

#pragma once

#include <map>
#include <memory>
#include <string>

#include "configuration/delegate_registry.h"

namespace gearbox {

// Linking @gearbox//:fault_plugin does this before main().
void RegisterFaultPlugin();

// For a test that wants it under another name, such as "GpuPlugin".
std::unique_ptr<PluginRegistry::Plugin> MakeFaultPlugin(
    const std::map<std::string, std::string>& options);

}  // namespace gearbox
