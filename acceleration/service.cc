#include "acceleration/service.h"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <thread>
#include <utility>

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

// A runner, as its service knows it.
struct Member {
  // Shared by the service's calls on the runner, so that it is not closed under them.
  PerProcess<std::shared_mutex> mutex;
  Runner* runner = nullptr;  // Null once it is closed.
  std::string model_name;
};

}  // namespace

class Service::State final : public SharedResources {
 public:
  State(Settings shipped, ServiceOptions given)
      : settings(std::move(shipped)), options(std::move(given)), budget_(BudgetOf(options)) {}

  std::shared_ptr<void> Share(const void* key, std::shared_ptr<void> fresh) override {
    const std::lock_guard lock(mutex);
    return objects_.try_emplace(key, std::move(fresh)).first->second;
  }
  bool AcquireThreads(int count, const StopToken* stop) override {
    return budget_.Acquire(count, stop);
  }
  void ReleaseThreads(int count) override { budget_.Release(count); }

  // It also reaches the runners that are opened meanwhile. If no call fails, `new_replacement`
  // becomes the replacement before another can be opened.
  absl::Status ForEachRunner(absl::FunctionRef<absl::Status(Runner&)> call,
                             const Settings* new_replacement = nullptr) {
    absl::Status first_error;
    std::unique_lock lock(mutex);
    for (auto next = members.begin(); next != members.end();) {
      const auto [number, member] = *next;
      lock.unlock();
      if (const std::shared_lock in_use(member->mutex.get()); member->runner != nullptr) {
        const absl::Status status = call(*member->runner);
        first_error.Update(member->model_name.empty() ? status : At(member->model_name, status));
      }
      lock.lock();
      next = members.upper_bound(number);
    }
    if (first_error.ok() && new_replacement != nullptr) replacement = *new_replacement;
    return first_error;
  }

  const Settings settings;
  const ServiceOptions options;

  // Held through a change of attributes or settings, so that all runners get them in one order.
  PerProcess<std::mutex> changing;

  // For all that follows. It is never held in a call on a runner, which may take seconds, and whose
  // listener may open or close another.
  ForkSafeMutex mutex;
  std::map<uint64_t, std::shared_ptr<Member>> members;  // Numbered as they are opened.
  uint64_t last_number = 0;
  Attributes changes;  // All so far. An empty value stands for a removal.
  std::optional<Settings> replacement;

 private:
  std::map<const void*, std::shared_ptr<void>> objects_;
  ThreadBudget budget_;  // It has a lock of its own.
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
  std::unique_lock lock(state_->mutex);
  for (const auto& [name, value] : state_->changes) {
    options.attributes[name] = value;
    if (value.empty()) options.attributes.erase(name);
  }
  // Opening may take seconds, and several runners may be at it.
  lock.unlock();
  const auto member = std::make_shared<Member>();
  member->model_name = options.model_name;
  GEARBOX_ASSIGN_OR_RETURN(
      std::unique_ptr<Runner> runner,
      Runner::Create(state_, std::move(model), state_->settings, std::move(options)));
  // Later changes wait until it has caught up with the earlier ones.
  const std::lock_guard catching_up(member->mutex.get());
  member->runner = runner.get();
  lock.lock();
  const uint64_t number = ++state_->last_number;
  state_->members[number] = member;
  const Attributes changes = state_->changes;
  const std::optional<Settings> replacement = state_->replacement;
  lock.unlock();
  // A runner that cannot follow these goes on as it is, like those that were open at the time.
  runner->UpdateAttributes(changes).IgnoreError();
  if (replacement) runner->ReplaceSettings(*replacement).IgnoreError();
  runner->membership_ = std::shared_ptr<void>(nullptr, [state = state_, member, number](void*) {
    const std::lock_guard unused(member->mutex.get());
    member->runner = nullptr;
    const std::lock_guard leaving(state->mutex);
    state->members.erase(number);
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
  const std::lock_guard in_order(state_->changing.get());
  {
    const std::lock_guard lock(state_->mutex);
    for (const auto& [name, value] : changes) state_->changes[name] = value;
  }
  return state_->ForEachRunner([&](Runner& runner) { return runner.UpdateAttributes(changes); });
}

absl::Status Service::ReplaceSettings(const Settings& settings) const {
  const std::lock_guard in_order(state_->changing.get());
  return state_->ForEachRunner([&](Runner& runner) { return runner.ReplaceSettings(settings); },
                               &settings);
}

absl::Status Service::TrimMemory() const {
  return state_->ForEachRunner([](Runner& runner) { return runner.TrimMemory(); });
}

}  // namespace gearbox
