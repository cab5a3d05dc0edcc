#pragma once

#include <string>
#include <vector>

#include "configuration/delegate_registry.h"

namespace gearbox {
namespace schema {
struct Policy;
}  // namespace schema

// The part of SettingsWarnings that concerns a policy's own fields.
std::vector<std::string> PolicyWarnings(const schema::Policy& policy,
                                        const PluginRegistry& registry);

}  // namespace gearbox
