#include "acceleration/service.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "acceleration/thread_budget.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

using Attributes = std::map<std::string, std::string>;

int BudgetOf(const ServiceOptions& options) {
  if (options.max_threads > 0) return options.max_threads;
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

// The service's options, with what a runner's own have set on top.
ServiceOptions Combined(ServiceOptions all, const ServiceOptions& own) {
  for (const auto text : {&ServiceOptions::compatibility_db, &ServiceOptions::unit_id}) {
    if (!(own.*text).empty()) all.*text = own.*text;
  }
  for (const auto map : {&ServiceOptions::device_facts, &ServiceOptions::attributes,
                         &ServiceOptions::forced_arms, &ServiceOptions::dimensions}) {
    for (const auto& [name, value] : own.*map) (all.*map)[name] = value;
  }
  if (own.num_threads) all.num_threads = own.num_threads;
  all.max_threads = BudgetOf(all);
  if (own.max_threads > 0) all.max_threads = std::min(all.max_threads, own.max_threads);
  all.keeps_idle_delegate |= own.keeps_idle_delegate;
  if (own.registry != &PluginRegistry::Global()) all.registry = own.registry;
  if (own.on_event) {
    all.on_event = [first = std::move(all.on_event), second = own.on_event](const Event& event) {
      if (first) first(event);
      second(event);
    };
  }
  if (own.trace != nullptr) all.trace = own.trace;
  return all;
}

}  // namespace

class Service::State final : public SharedResources {
 public:
  State(Settings shipped, ServiceOptions given)
      : settings(std::move(shipped)), options(std::move(given)), budget_(BudgetOf(options)) {}

  std::shared_ptr<void> Share(const void* key, std::shared_ptr<void> fresh) override {
    const std::lock_guard lock(sharing_);
    return objects_.try_emplace(key, std::move(fresh)).first->second;
  }
  bool AcquireThreads(int count, const StopToken* stop) override {
    return budget_.Acquire(count, stop);
  }
  void ReleaseThreads(int count) override { budget_.Release(count); }

  // Needs the mutex.
  absl::Status ForEachRunner(absl::FunctionRef<absl::Status(Runner&)> call) {
    absl::Status first_error;
    for (const auto& [runner, name] : runners) {
      const absl::Status status = call(*runner);
      first_error.Update(name.empty() ? status : At(name, status));
    }
    return first_error;
  }

  const Settings settings;
  const ServiceOptions options;

  // Held through a call on all runners, so that none is closed under it.
  PerProcess<std::mutex> mutex;
  std::vector<std::pair<Runner*, std::string>> runners;  // With their models' names.
  Attributes changes;  // All so far. An empty value stands for a removal.
  std::optional<Settings> replacement;

 private:
  ThreadBudget budget_;
  ForkSafeMutex sharing_;
  std::map<const void*, std::shared_ptr<void>> objects_;
};

Service::Service(Settings settings, ServiceOptions options)
    : state_(std::make_shared<State>(std::move(settings), std::move(options))) {}

template <typename Model>
absl::StatusOr<std::unique_ptr<Runner>> Service::AddRunner(Model model,
                                                           RunnerOptions options) const {
  if (!options.state_dir.empty() && options.state_dir != state_->options.state_dir) {
    return Invalid("a runner uses its service's state folder, and cannot have '", options.state_dir,
                   "'");
  }
  static_cast<ServiceOptions&>(options) = Combined(state_->options, options);
  std::unique_lock lock(state_->mutex.get());
  for (const auto& [name, value] : state_->changes) {
    options.attributes[name] = value;
    if (value.empty()) options.attributes.erase(name);
  }
  // Opening may take seconds, and several runners may be at it.
  lock.unlock();
  std::string name = options.model_name;
  GEARBOX_ASSIGN_OR_RETURN(
      std::unique_ptr<Runner> runner,
      Runner::Create(state_, std::move(model), state_->settings, std::move(options)));
  lock.lock();
  // A runner that cannot follow these goes on as it is, like those that were open at the time.
  runner->UpdateAttributes(state_->changes).IgnoreError();
  if (state_->replacement) runner->ReplaceSettings(*state_->replacement).IgnoreError();
  state_->runners.emplace_back(runner.get(), std::move(name));
  runner->membership_ = std::shared_ptr<void>(runner.get(), [state = state_](Runner* closed) {
    const std::lock_guard leaving(state->mutex.get());
    const auto is_closed = [closed](const auto& each) { return each.first == closed; };
    state->runners.erase(std::find_if(state->runners.begin(), state->runners.end(), is_closed));
  });
  return runner;
}

absl::StatusOr<std::unique_ptr<Runner>> Service::Open(const std::string& model_path,
                                                      const std::string& model_name) const {
  RunnerOptions options;
  options.model_name = model_name;
  return Open(model_path, std::move(options));
}

absl::StatusOr<std::unique_ptr<Runner>> Service::Open(const std::string& model_path,
                                                      RunnerOptions options) const {
  return AddRunner(model_path, std::move(options));
}

absl::StatusOr<std::unique_ptr<Runner>> Service::Open(
    std::shared_ptr<const tflite::FlatBufferModel> model, RunnerOptions options) const {
  return AddRunner(std::move(model), std::move(options));
}

absl::Status Service::UpdateAttributes(const Attributes& changes) const {
  const std::lock_guard lock(state_->mutex.get());
  for (const auto& [name, value] : changes) state_->changes[name] = value;
  return state_->ForEachRunner([&](Runner& runner) { return runner.UpdateAttributes(changes); });
}

absl::Status Service::ReplaceSettings(const Settings& settings) const {
  const std::lock_guard lock(state_->mutex.get());
  GEARBOX_RETURN_IF_ERROR(
      state_->ForEachRunner([&](Runner& runner) { return runner.ReplaceSettings(settings); }));
  state_->replacement = settings;
  return absl::OkStatus();
}

absl::Status Service::TrimMemory() const {
  const std::lock_guard lock(state_->mutex.get());
  return state_->ForEachRunner([](Runner& runner) { return runner.TrimMemory(); });
}

}  // namespace gearbox
