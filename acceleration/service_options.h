#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "acceleration/record.h"
#include "acceleration/trace/trace.h"
#include "configuration/delegate_registry.h"
#include "configuration/driver.h"

namespace gearbox {

// What an app tells Gearbox beside its settings. Fields may be added.
struct ServiceOptions {
  // A folder of the app's own for crash markers, history, caches and events. Runners and processes
  // may share it. If this is empty, crashes and verdicts are kept in the platform's folder for this
  // program, and nothing else is. With "off", nothing is kept at all.
  std::string state_dir;
  // LiteRT's compatibility database, binary or JSON.
  std::string compatibility_db;
  // These beat the facts that are gathered.
  DeviceFacts device_facts;
  // The app's own variables, for a policy's conditions.
  std::map<std::string, std::string> attributes;

  // Decides experiments' arms. By default one is made at random and kept in the state folder.
  std::string unit_id;
  // Arms by experiment key, from a test or from the app's own flag service.
  std::map<std::string, std::string> forced_arms;
  // What reports break an experiment down by, such as {"version", "3.2"}. Unlike attributes, these
  // are logged. Conditions see each as "app.NAME". At most 8, of 128 bytes each.
  std::map<std::string, std::string> dimensions;

  // Replaces every thread count in the settings.
  std::optional<int> num_threads;
  // If positive, lowers any thread count that is higher. In a Service it is also the most threads
  // that all its runners compute on at once.
  int max_threads = 0;
  // A policy then keeps a delegate that takes no node, as bare settings do.
  bool keeps_idle_delegate = false;

  // Called on the app's thread or on one of Gearbox's, perhaps on two at once. It must not call
  // into the runner.
  std::function<void(const Event&)> on_event;

  // Must outlive the runner.
  const PluginRegistry* registry = &PluginRegistry::Global();

  // If set, gets a timeline of set-up, validation, runs, ops and fallbacks. Timing the ops slows
  // runs a little.
  std::shared_ptr<Trace> trace;
};

}  // namespace gearbox
