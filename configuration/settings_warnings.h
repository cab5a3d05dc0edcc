#pragma once

#include <string>
#include <vector>

#include "configuration/delegate_registry.h"
#include "configuration/settings.h"

namespace gearbox {

// What is valid in `settings` but will not do what it seems to with the plugins in `registry`, each
// as "<field>: <reason>".
std::vector<std::string> SettingsWarnings(const Settings& settings, const PluginRegistry& registry);

}  // namespace gearbox
