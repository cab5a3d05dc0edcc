#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "configuration/settings.h"

namespace gearbox {

// One way to run a model, with all that is needed to set it up.
struct Candidate {
  std::string name = "cpu";
  // "cpu", "xnnpack", "gpu", "external", "stable", "nnapi" and so on.
  std::string kind = "cpu";
  // The name in the plugin registry, empty for the CPU kernels alone; or why there is none.
  absl::StatusOr<std::string> plugin = "";
  // What the plugin is given. The type is TFLiteSettings.
  Settings settings;
  std::map<std::string, std::string> options;
  std::string cache_directory;
  // What its delegate is not shown: op types, and node indices in the subgraph of the first entry
  // point to be allocated.
  std::set<std::string> excluded_ops;
  std::set<int> excluded_nodes;
  // The default delegate, for the nodes that this one leaves. May be null.
  std::shared_ptr<const Candidate> for_leftovers;

  // Not named by the settings, and so passed over if it is unavailable.
  bool is_default = false;
  // Why it has its place in the order.
  std::string reason;
  // Its delegate must never be loaded into the app.
  bool needs_isolation = false;

  bool is_cpu() const { return plugin.ok() && plugin->empty(); }
};

inline std::vector<const Candidate*> AddressesOf(const std::vector<Candidate>& candidates) {
  std::vector<const Candidate*> addresses;
  addresses.reserve(candidates.size());
  for (const Candidate& candidate : candidates) addresses.push_back(&candidate);
  return addresses;
}

}  // namespace gearbox
