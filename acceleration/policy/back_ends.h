// Turns settings into candidates, and says which of them this device and its history rule out.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "acceleration/policy/candidate.h"
#include "acceleration/policy/decision_inputs.h"
#include "configuration/delegate_registry.h"
#include "configuration/settings.h"

namespace gearbox {
namespace schema {
struct Candidate;
}  // namespace schema

// Settings for one back end and no fallback. `name` is "cpu", or a value of the Delegate enum in
// any letter case.
absl::StatusOr<Settings> SettingsForBackEnd(absl::string_view name);

// What plugins are given under a TFLiteSettings or a ComputeSettings, with its preference applied.
Settings PluginSettings(const Settings& settings, const DecisionInputs& inputs);

// The same for each of its settings_to_test_locally.
std::vector<Settings> SettingsToTest(const Settings& settings, const DecisionInputs& inputs);

// Each takes TFLiteSettings, and is named for its kind.
Candidate CpuCandidate(Settings settings);
Candidate DefaultCandidate(Settings settings);
// What the settings ask for: with no delegate, one of the two above.
Candidate RequestedCandidate(Settings settings);

Candidate PolicyCandidate(const schema::Candidate& source, const DecisionInputs& inputs);

// What the settings name, whatever their rules say, and without the fallbacks that come by
// themselves. A policy has passed CheckPolicy.
std::vector<Candidate> NamedCandidates(const Settings& settings);

// Why its plugin is not in this program, if it is not.
absl::Status CheckLinked(const Candidate& candidate, const PluginRegistry& registry);

inline bool IsXnnpack(const Candidate& candidate) { return candidate.kind == "xnnpack"; }

// An XNNPACK candidate on XNNPACK's kernels alone, to be timed beside it. Nothing if any candidate
// in `all` has the option `own_kernels`.
std::optional<Candidate> WithoutOwnKernels(Candidate candidate, const std::vector<Candidate>& all);

// Whether the default delegate should get the nodes that this one leaves.
bool WantsLeftoversTaken(const Candidate& candidate);

// What the compatibility database or history has against a candidate. Never anything for the CPU.
std::optional<std::string> ExclusionReason(const Candidate& candidate,
                                           const DecisionInputs& inputs);

}  // namespace gearbox
