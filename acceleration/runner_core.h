#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/async_worker.h"
#include "acceleration/device/android.h"
#include "acceleration/device/power.h"
#include "acceleration/execution/local_executor.h"
#include "acceleration/fallback/fallback_executor.h"
#include "acceleration/runner.h"
#include "acceleration/updates/update_store.h"
#include "acceleration/variant_list.h"
#include "base/fork_safety.h"
#include "base/thread.h"
#include "configuration/expiry.h"

namespace gearbox {

// What a Runner owns, and the locking that lets its settings be replaced while it runs.
class RunnerCore final : private ModelSwitch {
 public:
  // `service` may be null.
  RunnerCore(std::shared_ptr<const tflite::FlatBufferModel> model, Settings shipped,
             RunnerOptions options, std::shared_ptr<SharedResources> service);
  ~RunnerCore();

  // The rest needs this to have succeeded.
  absl::Status Open();

  IoBindings& first_entry() { return instance_->first_entry(); }
  const std::vector<std::string>& signature_keys() const { return instance_->signature_keys(); }
  absl::StatusOr<IoBindings*> AddEntry(const std::string& signature);
  absl::Status ResizeInput(IoBindings& entry, size_t position, const std::vector<int>& dims);
  absl::Status Allocate(IoBindings& entry);
  absl::Status BindBuffer(IoBindings& entry, bool is_input, size_t position, void* buffer,
                          size_t capacity);
  // `options` is null for a plain Run().
  absl::Status Run(IoBindings& entry, const RunOptions* options);
  absl::Status RunAsync(IoBindings& entry, std::function<void(absl::Status)> done,
                        const RunOptions& options);
  void EndAsyncRuns();
  void Cancel() { stop_.Cancel(); }
  absl::Status TrimMemory();
  absl::Status UpdateAttributes(const std::map<std::string, std::string>& changes);
  absl::Status CarryOver(IoBindings& from, size_t output, IoBindings& to, size_t input);
  absl::StatusOr<size_t> CarryOverByName();
  void ResetState();
  void Settle();
  absl::Status ReplaceSettings(const Settings& settings);
  absl::Status LogMetric(const Metric& metric, double value);
  DecisionRecord record() const;

  // Fails for good in a child that was forked while another thread was in a call of this runner.
  // That thread left the runner half way through a change, so it must not even be destroyed.
  absl::Status CheckFork();
  // For the calls that are made by one thread at a time: CheckFork, and then waits for any
  // asynchronous run.
  absl::Status AwaitTurn();

 private:
  using Clock = std::chrono::steady_clock;

  // All that is replaced with the settings.
  struct Launch {
    Launch(std::unique_ptr<LaunchContext> started, const ValidationOptions& validation,
           const std::string& signature, LocalModel& model);

    absl::Status TakeFault() const;

    std::shared_ptr<UpdateTrial> trial;  // Null unless its settings are an update on trial.
    bool is_shipped = false;
    std::unique_ptr<LaunchContext> context;
    Validator validator;
    FallbackExecutor executor;
  };

  // These six need `replacing_`, except in Open. The shipped settings are known by their address.
  absl::StatusOr<std::unique_ptr<Launch>> StartLaunch(const Settings& settings,
                                                      const std::shared_ptr<UpdateTrial>& trial);
  // Puts it in use between two runs. A failure of this or the next changes nothing.
  absl::Status Install(std::shared_ptr<Launch> launch);
  absl::Status ChangeOver(const Settings& settings, const std::shared_ptr<UpdateTrial>& trial);
  // Changes over to the best of the stored updates and the shipped settings that works.
  absl::Status UseStoredSettings();
  absl::Status Replace(const Settings& settings);
  void TellOfUpdates();

  // Leaves an update that has expired or been rolled back. It takes both locks.
  void ChooseAgainIfDue();
  // Rolls an update back if its launch has shown a fault. It needs `running_`.
  void ReviewTrial();

  // These two need `replacing_`, except in Open.
  std::map<std::string, std::string> AttributesNow() const;
  // Changes over, unless the settings would choose as they did.
  absl::Status DecideAgain();

  DeviceFacts ReadPowerState() const;
  // Reads it and decides again, at once or on `power_thread_`.
  void FollowPowerState();
  void FollowPowerStateIfDue();

  // Unless it `must_be_stoppable`, only a model without state is stopped.
  absl::Status RunNow(IoBindings& entry, bool must_be_stoppable, uint32_t cancellations,
                      Clock::time_point deadline);
  absl::Status RunLocked(IoBindings& entry);
  absl::Status StopError() const;

  bool HasVariant(const std::string& name) const override;
  absl::Status UseVariant(const std::string& name) override;
  // Replaces `instance_`, unless it fails.
  absl::Status Instantiate(VariantList::Loaded loaded);
  absl::Status AllocateLocked(IoBindings& entry);
  std::string ModelIdentity() const;

  const std::shared_ptr<const tflite::FlatBufferModel> model_;
  const Settings shipped_;
  const RunnerOptions options_;
  const std::unique_ptr<const tflite::OpResolver> resolver_;
  // Delegates refer to these three.
  const std::shared_ptr<SharedResources> service_;
  const std::unique_ptr<android::PerformanceHints> hints_;  // May be null.
  StopToken stop_;
  // These change only while the runner opens.
  VariantList::Loaded loaded_;  // What runs: `model_`, or a variant of it.
  std::unique_ptr<LocalModel> instance_;
  ValidationOptions validation_without_samples_;
  bool has_variant_failed_ = false;

  bool offers_variants_ = true;  // To the launch that is being started.

  UpdateStore updates_;
  std::atomic<int64_t> choose_again_at_{kNeverExpires};  // As UpdateStore::Now gives it.

  // `replacing_` guards these three.
  std::map<std::string, std::string> attributes_;
  PowerHysteresis power_hysteresis_;
  DeviceFacts power_state_;
  std::atomic<bool> follows_power_state_{false};
  std::atomic<bool> is_reading_power_state_{false};
  Clock::time_point power_state_read_at_ = Clock::now();
  Thread power_thread_;

  std::unique_ptr<AsyncWorker> async_;  // Null until it is needed.

  // In the order in which they are taken. The second is held throughout a run.
  std::mutex replacing_;
  std::mutex running_;
  std::atomic<ForkDetector> fork_{ForkDetector()};
  // It guards only these two, so that the record can be read during a run.
  mutable ForkSafeMutex changing_over_;
  std::shared_ptr<Launch> launch_;
  mutable std::string fingerprint_;  // For the record, if the launch needed none.
};

}  // namespace gearbox
