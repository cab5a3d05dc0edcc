#include "bindings/litert_api/c/runner_setup.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/platform.h"
#include "bindings/event_log/log_event.h"
#include "bindings/litert_api/c/app_delegates.h"
#include "configuration/policy_tables.h"
#include "schema/policy_generated.h"

namespace gearbox::litert_api {
namespace {

// 0 if they give none.
int ThreadsOf(const tflite::TFLiteSettings* settings) {
  if (settings == nullptr) return 0;
  const tflite::CPUSettings* cpu = settings->cpu_settings();
  const tflite::XNNPackSettings* xnnpack = settings->xnnpack_settings();
  return std::max({0, cpu ? cpu->num_threads() : 0, xnnpack ? xnnpack->num_threads() : 0});
}

bool ChoosesThreads(const Settings& settings) {
  if (const schema::Policy* policy = settings.policy()) {
    for (const schema::Candidate* candidate : All(policy->candidates())) {
      if (ThreadsOf(candidate->tflite_settings()) > 0) return true;
    }
    return false;
  }
  const tflite::ComputeSettings* compute = settings.compute_settings();
  return ThreadsOf(&settings.tflite_settings()) > 0 ||
         (compute != nullptr && (compute->preference() != tflite::ExecutionPreference_ANY ||
                                 compute->settings_to_test_locally() != nullptr));
}

// The interpreter's, or else an XNNPACK delegate's. 0 if the app gives none.
int ThreadsOf(const TfLiteInterpreterOptions& options) {
  int threads = std::max(options.threads, 0);
  for (const AddedDelegate& delegate : options.delegates) {
    const auto* back_end = std::get_if<BackEndDescription>(&delegate);
    if (threads == 0 && back_end) threads = ThreadsOf(&back_end->settings.tflite_settings());
  }
  return threads;
}

bool HasAppDelegate(const TfLiteInterpreterOptions& options) {
  return std::any_of(options.delegates.begin(), options.delegates.end(), [](const auto& delegate) {
    return std::holds_alternative<TfLiteDelegate*>(delegate);
  });
}

class PolicyWriter {
 public:
  explicit PolicyWriter(int threads) : threads_(threads) { policy_.policy_version = 1; }

  schema::PolicyT& policy() { return policy_; }

  // Names it after its kind, with a number if that is taken.
  schema::CandidateT& Add(const std::string& kind, const Settings& settings = {}) {
    auto& candidate = *policy_.candidates.emplace_back(std::make_unique<schema::CandidateT>());
    const int number = ++counts_[kind];
    candidate.name = number == 1 ? kind : absl::StrCat(kind, "-", number);
    candidate.tflite_settings.reset(settings.tflite_settings().UnPack());
    if (threads_ > 0) {
      candidate.tflite_settings->cpu_settings = std::make_unique<tflite::CPUSettingsT>();
      candidate.tflite_settings->cpu_settings->num_threads = threads_;
    }
    return candidate;
  }

  void Add(const std::string& kind, tflite::Delegate delegate) {
    Add(kind).tflite_settings->delegate = delegate;
  }

  void Add(const BackEndDescription& back_end) {
    schema::CandidateT& candidate = Add(back_end.kind, back_end.settings);
    if (back_end.library.empty()) return;
    candidate.external = std::make_unique<schema::ExternalT>();
    candidate.external->path = back_end.library;
    candidate.external->options = back_end.library_options;
  }

 private:
  const int threads_;
  schema::PolicyT policy_;
  std::map<std::string, int> counts_;
};

void WritePolicy(const TfLiteInterpreterOptions& options, bool has_reference, RunnerSetup& setup) {
  PolicyWriter writer(ThreadsOf(options));
  if (HasAppDelegate(options)) {
    setup.registry = CopyGlobalRegistry();
    setup.options.registry = setup.registry.get();
    // Nothing tells one such delegate from another at the next launch.
    setup.options.state_dir = "off";
    auto& validation = *(writer.policy().validation = std::make_unique<schema::ValidationT>());
    validation.in_process = true;
    validation.enabled = has_reference;
    // What is left to warn of is that validation has no child, which the app cannot change.
    setup.options.on_event = [](const Event& event) {
      if (event.kind != Event::Kind::kWarning) LogEvent(event, /*verbose=*/false);
    };
  }
  if (options.uses_nnapi) writer.Add("nnapi", tflite::Delegate_NNAPI);
  for (const AddedDelegate& delegate : options.delegates) {
    if (const auto* back_end = std::get_if<BackEndDescription>(&delegate)) {
      writer.Add(*back_end);
      continue;
    }
    schema::CandidateT& candidate = writer.Add("app");
    candidate.plugin = candidate.name;
    RegisterAppDelegate(*setup.registry, candidate.plugin, std::get<TfLiteDelegate*>(delegate));
  }
  if (options.uses_default_delegate) {
    writer.Add("xnnpack", tflite::Delegate_XNNPACK);
  } else {
    writer.Add("cpu");
    for (const auto& candidate : writer.policy().candidates) {
      candidate->tflite_settings->disable_default_delegates = true;
    }
  }
  setup.settings = Settings::Pack(writer.policy());
  setup.options.keeps_idle_delegate = true;
}

}  // namespace

RunnerSetup SetupFor(const TfLiteInterpreterOptions& options, bool has_reference) {
  RunnerSetup setup = {{}, options.runner.options};
  setup.options.on_event = [](const Event& event) { LogEvent(event, /*verbose=*/false); };
  if (!options.settings) {
    WritePolicy(options, has_reference, setup);
    return setup;
  }
  setup.settings = *options.settings;
  const int threads = ThreadsOf(options);
  if (threads > 0 && !setup.options.num_threads && !ChoosesThreads(setup.settings)) {
    setup.options.num_threads = threads;
  }
  if (HasAppDelegate(options)) {
    platform::Log(platform::Severity::kWarning,
                  "the app's own delegate is not used, since settings choose the back end");
  }
  return setup;
}

}  // namespace gearbox::litert_api
