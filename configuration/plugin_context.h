// What passes between Gearbox and a plugin beside the TFLiteSettings, whose tables are LiteRT's and
// cannot be extended.

#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/c/common.h"

namespace gearbox {

// Hears from a plugin and its delegates, on the thread that applies or runs them. `subgraph` is the
// context of the subgraph concerned.
class DelegateObserver {
 public:
  virtual ~DelegateObserver() = default;

  // The delegate looked at this node and left it to others. Repeated if it is applied again.
  virtual void OnNodeRefused(const TfLiteContext* /*subgraph*/, int /*node_index*/,
                             std::string_view /*reason*/) {}

  // One step inside a partition ran. Only called under PluginContext::profile_ops.
  virtual void OnOpTimed(const TfLiteContext* /*subgraph*/, std::string_view /*op_name*/,
                         std::chrono::nanoseconds /*duration*/) {}

  // The delegate looked in one of its caches, such as "programs".
  virtual void OnCacheUsed(std::string_view /*cache*/, bool /*hit*/) {}

  // A float layer was planned in a lower `precision`, such as "int8", which the back end expects to
  // save so many cycles of a run. Repeated if it is planned again.
  virtual void OnLayerLowered(const TfLiteContext* /*subgraph*/, int /*node_index*/,
                              std::string_view /*precision*/, double /*saved_cycles*/) {}
};

// The model that a plugin's delegates will be applied to, so that they need not hash it again.
struct KnownModel {
  std::string_view bytes;   // The file as loaded, which outlives the delegates.
  std::string fingerprint;  // Of `bytes`. Empty if it is unknown.
};

// Fields may be added.
struct PluginContext {
  // Switches for this plugin that TFLiteSettings has no field for.
  std::map<std::string, std::string> options;
  // May be null. Delegates share ownership, so it lives as long as they do.
  std::shared_ptr<DelegateObserver> observer;
  // Time each step inside partitions, at some cost in speed.
  bool profile_ops = false;
  // For caches, if the settings name no folder of their own. May be empty, or not exist yet.
  std::string cache_directory;
  KnownModel model;
};

}  // namespace gearbox
