#include "acceleration/policy/protection.h"

#include <optional>

#include "acceleration/policy/precision.h"
#include "schema/policy_generated.h"

namespace gearbox {

bool IsBuiltInCpu(const Candidate& candidate, const PluginRegistry& registry) {
  return candidate.is_cpu() ||
         registry.TraitsOf(candidate.plugin.value_or("")).value_or(PluginTraits()).is_built_in_cpu;
}

bool NeedsProtection(const Candidate& candidate, const PluginRegistry& registry) {
  if (candidate.is_cpu()) return false;
  const std::optional<PluginTraits> traits = registry.TraitsOf(candidate.plugin.value_or(""));
  return traits && (!traits->is_built_in_cpu || PrecisionOf(candidate) != Precision::kSingle);
}

Protection ProtectionOf(const Candidate& candidate, const Settings& settings,
                        const PluginRegistry& registry, bool by_default) {
  if (candidate.is_cpu()) return {};
  by_default = by_default && NeedsProtection(candidate, registry);
  Protection protection = {by_default || PicksFastest(settings), by_default};
  const schema::Policy* policy = settings.policy();
  if (policy == nullptr) return protection;
  if (policy->validation() != nullptr) protection.validates = policy->validation()->enabled();
  if (const schema::Guard* guard = policy->guard()) {
    if (!guard->enabled()) return {protection.validates};
    return {protection.validates, guard->check_finite(), guard->replay_share(),
            std::chrono::milliseconds(guard->run_timeout_ms())};
  }
  return protection;
}

bool PicksFastest(const Settings& settings) {
  if (const schema::Policy* policy = settings.policy()) {
    return policy->selection() == schema::Selection_FASTEST;
  }
  const tflite::ComputeSettings* compute = settings.compute_settings();
  return compute != nullptr && compute->settings_to_test_locally() != nullptr &&
         flatbuffers::VectorLength(compute->settings_to_test_locally()->settings_to_test()) > 0;
}

}  // namespace gearbox
