// Lets a runner use delegates that the app made itself.
//
// There is only one of each, and it may hold the state of one graph or be tied to a thread. So it
// is lent only to the app's own thread, and validation, which has a thread of its own, gets a
// delegate that takes no node. The guard then stands in for validation: it repeats the first real
// runs on the CPU kernels before the app sees their answers.

#pragma once

#include <memory>
#include <string>

#include "configuration/delegate_registry.h"

namespace gearbox::litert_api {

// A registry with the process's plugins, to which more can be added.
std::unique_ptr<PluginRegistry> CopyGlobalRegistry();

void RegisterAppDelegate(PluginRegistry& registry, const std::string& plugin,
                         TfLiteDelegate* delegate);

// While one exists, its thread is the app's.
class AppThreadScope {
 public:
  AppThreadScope();
  AppThreadScope(const AppThreadScope&) = delete;
  AppThreadScope& operator=(const AppThreadScope&) = delete;
  ~AppThreadScope();
};

}  // namespace gearbox::litert_api
