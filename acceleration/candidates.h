// What a bare TFLiteSettings or ComputeSettings asks for, worked out without touching a back end.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "configuration/settings.h"

namespace gearbox {

struct Candidate {
  // The kind of back end: "cpu", "xnnpack", "gpu", "stable", "nnapi" and so on.
  std::string name;
  // The name in the plugin registry, empty for the CPU kernels alone; or why there is none.
  absl::StatusOr<std::string> plugin;
  // Not named by the settings, and so passed over if it is unavailable.
  bool is_default = false;
};

struct CandidateList {
  // What the settings ask for, then the fallbacks. Never empty.
  std::vector<Candidate> candidates;
  bool fall_back_on_compilation_error = false;
  bool fall_back_on_execution_error = false;
  // What each plugin is given.
  Settings settings;
  // For the interpreter; -1 if the settings do not say.
  int num_threads = -1;
};

// `num_threads` replaces every thread count in the settings.
CandidateList ListCandidates(const Settings& settings,
                             std::optional<int> num_threads = std::nullopt);

// Settings for one back end and no fallback. `name` is "cpu", or a value of the Delegate enum in
// any letter case.
absl::StatusOr<Settings> SettingsForBackEnd(absl::string_view name);

}  // namespace gearbox
