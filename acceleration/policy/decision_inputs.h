#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "acceleration/policy/candidate.h"

namespace gearbox {

struct ModelFacts {
  std::string fingerprint;
  std::set<std::string> ops;  // As OpName spells them.
  bool quantized = false;     // Whether any activation is.
};

// All that a decision depends on beside the settings. The functions are asked only for what is
// needed, since an answer may cost a probe or a file; an empty one knows nothing.
struct DecisionInputs {
  std::function<std::optional<std::string>(const std::string& variable)> device_fact;
  std::optional<ModelFacts> model;
  // Whether the app lists this variant of its model.
  std::function<bool(const std::string& variant)> has_variant;
  // Is told the variant that a policy chooses, or "" for none, before any rule about candidates is
  // tested. It may change `model`, which until then describes the model that the app opened.
  std::function<void(const std::string& variant)> on_model_chosen;
  // The app's own variables, by the names that conditions use.
  std::map<std::string, std::string> attributes;
  // Replaces every thread count in the settings.
  std::optional<int> num_threads;
  // If positive, lowers any that is higher.
  int max_threads = 0;

  std::function<std::string()> unit_id;
  // Arms by experiment key, from a test or from the app's own flag service.
  std::map<std::string, std::string> forced_arms;

  // History. Each gives a reason, if there is one.
  std::function<std::optional<std::string>(const Candidate&)> is_barred;
  std::function<std::optional<std::string>(const std::string& key, const std::string& arm)>
      has_left_arm;
};

}  // namespace gearbox
