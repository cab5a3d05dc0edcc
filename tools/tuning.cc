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

void AddThreadCounts(const Candidate& candidate, int most_threads, std::vector<Candidate>& all) {
  tflite::TFLiteSettingsT settings = Unpacked(candidate);
  int& threads = Made(settings.xnnpack_settings).num_threads;
  const int general = settings.cpu_settings ? settings.cpu_settings->num_threads : 1;
  const int own = threads > 0 ? threads : std::max(general, 1);
  std::set<int> counts;
  for (int count = 1; count < 2 * most_threads; count *= 2) {
    counts.insert(std::min(count, most_threads));
  }
  counts.erase(own);
  for (const int count : counts) {
    threads = count;
    all.push_back(Varied(candidate, settings, absl::StrCat("threads=", count)));
  }
}

std::unique_ptr<schema::CandidateT> EntryFor(const Candidate& candidate) {
  auto entry = std::make_unique<schema::CandidateT>();
  entry->name = candidate.name;
  if (candidate.name == "cpu") return entry;
  Made(entry->tflite_settings) = Unpacked(candidate);
  entry->cache_directory = candidate.cache_directory;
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
    if (!has_twin && (candidate.kind == "gpu" || candidate.kind == "xnnpack")) {
      precisions.push_back(AtOtherPrecision(candidate));
    }
    for (const Candidate& one : precisions) {
      all.push_back(one);
      if (one.kind == "xnnpack") AddThreadCounts(one, most_threads, all);
    }
  }
  return all;
}

Settings PolicyOf(const std::vector<Candidate>& candidates, const Settings& source) {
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
