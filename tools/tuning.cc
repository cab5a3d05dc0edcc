#include "tools/tuning.h"

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "acceleration/policy/precision.h"
#include "acceleration/policy/protection.h"
#include "configuration/delegate_registry.h"
#include "schema/policy_generated.h"
#include "tools/budget/mix.h"

namespace gearbox::tools {
namespace {

// What XNNPACK takes flags of 0 for.
constexpr int kDefaultXnnpackFlags =
    tflite::XNNPackFlags_TFLITE_XNNPACK_DELEGATE_FLAG_QS8_QU8 |
    tflite::XNNPackFlags_TFLITE_XNNPACK_DELEGATE_FLAG_DYNAMIC_FULLY_CONNECTED;

template <typename Table>
Table& Made(std::unique_ptr<Table>& table) {
  if (table == nullptr) table = std::make_unique<Table>();
  return *table;
}

tflite::TFLiteSettingsT Unpacked(const Candidate& candidate) {
  tflite::TFLiteSettingsT settings;
  candidate.settings.tflite_settings().UnPackTo(&settings);
  return settings;
}

Candidate Varied(Candidate candidate, const tflite::TFLiteSettingsT& settings,
                 const std::string& suffix) {
  candidate.settings = Settings::Pack(settings);
  absl::StrAppend(&candidate.name, "+", suffix);
  return candidate;
}

Precision OwnPrecision(Candidate candidate) {
  candidate.for_leftovers = nullptr;
  return PrecisionOf(candidate);
}

Candidate AtOtherPrecision(const Candidate& candidate) {
  const bool to_half = OwnPrecision(candidate) == Precision::kSingle;
  tflite::TFLiteSettingsT settings = Unpacked(candidate);
  if (candidate.kind == "gpu") {
    tflite::GPUSettingsT& gpu = Made(settings.gpu_settings);
    gpu.is_precision_loss_allowed = to_half;
    gpu.inference_priority1 = gpu.inference_priority2 = gpu.inference_priority3 =
        tflite::GPUInferencePriority_GPU_PRIORITY_AUTO;
  } else {
    tflite::XNNPackFlags& flags = Made(settings.xnnpack_settings).flags;
    flags = static_cast<tflite::XNNPackFlags>(
        (flags == 0 ? kDefaultXnnpackFlags : flags) ^
        tflite::XNNPackFlags_TFLITE_XNNPACK_DELEGATE_FLAG_FORCE_FP16);
  }
  return Varied(candidate, settings, to_half ? "fp16" : "fp32");
}

int ThreadsOf(const Candidate& xnnpack) {
  tflite::TFLiteSettingsT settings = Unpacked(xnnpack);
  const int own = Made(settings.xnnpack_settings).num_threads;
  return own > 0 ? own : std::max(Made(settings.cpu_settings).num_threads, 1);
}

void AddThreadCounts(const Candidate& candidate, int most_threads, std::vector<Candidate>& all) {
  tflite::TFLiteSettingsT settings = Unpacked(candidate);
  int& threads = Made(settings.xnnpack_settings).num_threads;
  std::set<int> counts;
  for (int count = 1; count < 2 * most_threads; count *= 2) {
    counts.insert(std::min(count, most_threads));
  }
  counts.erase(ThreadsOf(candidate));
  for (const int count : counts) {
    threads = count;
    all.push_back(Varied(candidate, settings, absl::StrCat("threads=", count)));
  }
}

// Only with the most threads, since a small model leaves idle those that it cannot use.
void AddXnnpackAlone(const Candidate& candidate, const std::vector<Candidate>& given,
                     int most_threads, std::vector<Candidate>& all) {
  if (OwnPrecision(budget::WithMix(candidate, {})) != Precision::kSingle) return;
  const Candidate& widest =
      most_threads > 0 && ThreadsOf(all.back()) == most_threads ? all.back() : candidate;
  if (std::optional<Candidate> alone = WithoutOwnKernels(widest, given))
    all.push_back(*std::move(alone));
}

// Layers go by their indices, and a budget was proved on certain weights.
void TieToModel(const std::vector<Candidate>& candidates, const std::string& fingerprint,
                schema::PolicyT& policy) {
  if (std::none_of(candidates.begin(), candidates.end(), budget::NamesLayers)) return;
  schema::RuleT& own = Made(policy.rules.emplace_back());
  own.name = "the model that was tuned";
  schema::ConditionT& condition = Made(own.when.emplace_back());
  condition.variable = "model.fingerprint";
  condition.equals = fingerprint;
  schema::RuleT& others = Made(policy.rules.emplace_back());
  others.name = "any other model";
  schema::ConditionT& any = Made(others.when.emplace_back());
  any.variable = condition.variable;
  any.matches = "*";
  for (const Candidate& candidate : candidates) {
    own.prefer.push_back(candidate.name);
    if (!budget::NamesLayers(candidate)) others.prefer.push_back(candidate.name);
  }
  if (others.prefer.empty()) others.prefer = {"cpu"};
}

std::unique_ptr<schema::CandidateT> EntryFor(const Candidate& candidate) {
  auto entry = std::make_unique<schema::CandidateT>();
  entry->name = candidate.name;
  if (candidate.name == "cpu") return entry;
  Made(entry->tflite_settings) = Unpacked(candidate);
  entry->cache_directory = candidate.cache_directory;
  if (candidate.needs_isolation) entry->isolation = schema::Isolation_PROCESS;
  std::map<std::string, std::string> options = candidate.options;
  const std::string plugin = candidate.plugin.value_or("");
  if (candidate.kind == "external") {
    Made(entry->external).path = options["path"];
    entry->external->options = options["options"];
    options.erase("path");
    options.erase("options");
  } else if (PluginNameFor(candidate.settings.tflite_settings()).value_or("") != plugin) {
    entry->plugin = plugin;
  }
  for (const auto& [key, value] : options) {
    schema::PluginOptionT& option = Made(entry->options.emplace_back());
    option.key = key;
    option.value = value;
  }
  return entry;
}

}  // namespace

std::vector<Candidate> WithVariations(const std::vector<Candidate>& candidates, int most_threads) {
  std::vector<Candidate> all;
  for (const Candidate& candidate : candidates) {
    std::vector<Candidate> precisions = {candidate};
    const bool has_twin = std::any_of(candidates.begin(), candidates.end(), [&](const auto& other) {
      return other.kind == candidate.kind && OwnPrecision(other) != OwnPrecision(candidate);
    });
    if (!has_twin && !budget::NamesPrecision(candidate) &&
        (candidate.kind == "gpu" || candidate.kind == "xnnpack")) {
      precisions.push_back(AtOtherPrecision(candidate));
    }
    for (const Candidate& one : precisions) {
      all.push_back(one);
      if (one.kind != "xnnpack") continue;
      AddThreadCounts(one, most_threads, all);
      AddXnnpackAlone(one, candidates, most_threads, all);
    }
  }
  return all;
}

std::vector<Candidate> ToShip(const std::vector<Assessment>& ranking) {
  const auto is_on_cpu = [](const Candidate& one) {
    return IsBuiltInCpu(one, PluginRegistry::Global());
  };
  std::vector<Candidate> chosen = {*ranking.front().candidate};
  for (const Assessment& one : ranking) {
    const bool has_cpu = is_on_cpu(chosen.back());
    if (has_cpu && PrecisionOf(chosen.back()) == Precision::kSingle) break;
    if (!one.measurement || one.candidate->is_cpu() || !is_on_cpu(*one.candidate)) continue;
    if (!has_cpu || PrecisionOf(*one.candidate) == Precision::kSingle)
      chosen.push_back(*one.candidate);
  }
  return chosen;
}

Settings PolicyOf(const std::vector<Candidate>& candidates, const Settings& source,
                  std::optional<double> max_error, const std::string& model_fingerprint) {
  schema::PolicyT old;
  if (source.policy() != nullptr) source.policy()->UnPackTo(&old);
  schema::PolicyT policy;
  policy.policy_version = 1;
  policy.strict = old.strict;
  policy.startup = old.startup;
  policy.validation = std::move(old.validation);
  policy.guard = std::move(old.guard);
  policy.memory_days = old.memory_days;
  // FASTEST has every candidate validated, which the devices that get this policy still need.
  if (PicksFastest(source)) Made(policy.validation);
  const auto lowers = [](const Candidate& one) { return PrecisionOf(one) != Precision::kSingle; };
  if (max_error && std::any_of(candidates.begin(), candidates.end(), lowers)) {
    Made(policy.validation).max_error = *max_error;
  }
  TieToModel(candidates, model_fingerprint, policy);
  for (const Candidate& candidate : candidates) {
    policy.candidates.push_back(EntryFor(candidate));
    if (candidate.excluded_ops.empty()) continue;
    schema::KeepOffT& keep_off = Made(Made(policy.rules.emplace_back()).keep_off.emplace_back());
    keep_off.candidates = {candidate.name};
    keep_off.ops.assign(candidate.excluded_ops.begin(), candidate.excluded_ops.end());
  }
  return Settings::Pack(policy);
}

}  // namespace gearbox::tools
