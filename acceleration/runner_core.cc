#include "acceleration/runner_core.h"

#include <utility>

#include "acceleration/execution/model_facts.h"
#include "base/fingerprint.h"
#include "base/status_macros.h"
#include "runtime/kernels/linked_kernels.h"

namespace gearbox {
namespace {

// The app's kernels, and then the built-in ones.
class OverlayResolver : public tflite::OpResolver {
 public:
  explicit OverlayResolver(const tflite::OpResolver& first) : first_(first) {}

  const TfLiteRegistration* FindOp(tflite::BuiltinOperator op, int version) const override {
    return Find(op, version);
  }
  const TfLiteRegistration* FindOp(const char* custom_name, int version) const override {
    return Find(custom_name, version);
  }

 private:
  template <typename Op>
  const TfLiteRegistration* Find(Op op, int version) const {
    const TfLiteRegistration* kernel = first_.FindOp(op, version);
    return kernel != nullptr ? kernel : built_in_->FindOp(op, version);
  }

  const tflite::OpResolver& first_;
  const std::shared_ptr<const tflite::OpResolver> built_in_ = LinkedKernelsToBuildWith();
};

}  // namespace

RunnerCore::RunnerCore(std::shared_ptr<const tflite::FlatBufferModel> model, Settings shipped,
                       RunnerOptions options, std::shared_ptr<SharedResources> service)
    : model_(std::move(model)),
      shipped_(std::move(shipped)),
      options_(std::move(options)),
      resolver_(std::make_unique<OverlayResolver>(options_.custom_ops)),
      service_(std::move(service)),
      hints_(android::PerformanceHints::Create(options_.target_run_time)),
      updates_(shipped_, options_, options_.updates, [this] { return ModelIdentity(); }),
      attributes_(options_.attributes) {
  model_name = options_.model_name;
}

// Validation in the background may have ended since the last run.
RunnerCore::~RunnerCore() {
  power_thread_.Join();
  if (launch_ != nullptr) ReviewTrial();
}

std::string RunnerCore::ModelIdentity() const {
  return options_.model_name.empty() ? StructureFingerprint(*model_)
                                     : Fingerprint(options_.model_name);
}

absl::Status RunnerCore::Instantiate(VariantList::Loaded loaded) {
  InterpreterParts parts = {loaded.model.get(),
                            resolver_.get(),
                            options_.registry,
                            {{}, options_.observer, options_.profile_ops},
                            options_.profiler};
  if (options_.trace != nullptr) options_.trace->AddOpsOf(parts);
  parts.resources = {&stop_, service_.get()};
  if (hints_ != nullptr) parts.resources.on_worker_thread = [this] { hints_->AddThisThread(); };
  GEARBOX_ASSIGN_OR_RETURN(
      instance_,
      LocalModel::Create(parts, options_.signature,
                         loaded.has_own_interface ? InputShapes() : options_.input_shapes));
  loaded_ = std::move(loaded);
  return absl::OkStatus();
}

bool RunnerCore::HasVariant(const std::string& name) const {
  const VariantList* list = options_.model_variants.list_.get();
  return offers_variants_ && list != nullptr && list->Has(name);
}

absl::Status RunnerCore::UseVariant(const std::string& name) {
  // The app holds the tensors of an open runner.
  if (launch_ != nullptr) return absl::OkStatus();
  VariantList::Loaded loaded = {model_};
  if (!name.empty()) {
    if (has_variant_failed_) return Invalid("no candidate could set it up");
    GEARBOX_ASSIGN_OR_RETURN(loaded, options_.model_variants.list_->Load(name, *model_));
  }
  if (loaded.has_own_interface) {
    validation_without_samples_ = options_.validation;
    validation_without_samples_.samples.clear();
  }
  GEARBOX_RETURN_IF_ERROR(Instantiate(std::move(loaded)));
  variant = name;
  return absl::OkStatus();
}

absl::Status RunnerCore::Open() {
  const TracedStep step(options_.trace.get(), "open", "", options_.model_name);
  GEARBOX_RETURN_IF_ERROR(Instantiate({model_}));
  return UseStoredSettings();
}

absl::Status RunnerCore::CheckFork() {
  if (!fork_.load(std::memory_order_relaxed).HasForked()) return absl::OkStatus();
  const std::lock_guard one_at_a_time(changing_over_);
  if (!fork_.load().HasForked()) return absl::OkStatus();
  if (std::try_lock(replacing_, running_) != -1) {
    return absl::FailedPreconditionError(
        "this process was forked while another thread was using the runner: open a new one");
  }
  running_.unlock();
  replacing_.unlock();
  Abandon(async_);
  is_reading_power_state_ = false;
  fork_ = ForkDetector();
  return absl::OkStatus();
}

absl::Status RunnerCore::AwaitTurn() {
  GEARBOX_RETURN_IF_ERROR(CheckFork());
  if (async_ != nullptr) async_->Wait();
  return absl::OkStatus();
}

absl::StatusOr<IoBindings*> RunnerCore::AddEntry(const std::string& signature) {
  const std::lock_guard lock(running_);
  return instance_->AddEntry(signature);
}

absl::Status RunnerCore::ResizeInput(IoBindings& entry, size_t position,
                                     const std::vector<int>& dims) {
  GEARBOX_RETURN_IF_ERROR(AwaitTurn());
  const std::lock_guard lock(running_);
  GEARBOX_RETURN_IF_ERROR(entry.ResizeInput(position, dims));
  if (StateCarrier* carrier = instance_->carrier()) carrier->OnResized(entry, position);
  return absl::OkStatus();
}

absl::Status RunnerCore::BindBuffer(IoBindings& entry, bool is_input, size_t position, void* buffer,
                                    size_t capacity) {
  GEARBOX_RETURN_IF_ERROR(AwaitTurn());
  const std::lock_guard lock(running_);
  return entry.BindBuffer(is_input, position, buffer, capacity);
}

absl::Status RunnerCore::AllocateLocked(IoBindings& entry) {
  FallbackExecutor& executor = launch_->executor;
  instance_->SetCurrent(entry);
  if (executor.IsReady()) return absl::OkStatus();
  if (!entry.fitted_shapes() || *entry.fitted_shapes() == entry.shapes()) return executor.Prepare();
  // A resize resets variable tensors. Shapes that no candidate takes are the app's mistake, and
  // must cost nothing.
  GEARBOX_RETURN_IF_ERROR(executor.SaveState());
  const ModelState before = instance_->state();
  instance_->state().ResetVariables(entry.entry().subgraph_index);
  absl::Status status = executor.Prepare();
  if (!status.ok()) instance_->state() = before;
  return status;
}

absl::Status RunnerCore::Allocate(IoBindings& entry) {
  GEARBOX_RETURN_IF_ERROR(AwaitTurn());
  const std::lock_guard lock(running_);
  return AllocateLocked(entry);
}

absl::Status RunnerCore::TrimMemory() {
  GEARBOX_RETURN_IF_ERROR(CheckFork());
  const std::lock_guard lock(running_);
  launch_->executor.TrimMemory();
  return absl::OkStatus();
}

void RunnerCore::ResetState() {
  if (!AwaitTurn().ok()) return;
  const std::lock_guard lock(running_);
  instance_->ResetState();
  launch_->executor.RestoreState();
}

void RunnerCore::Settle() {
  if (!AwaitTurn().ok()) return;
  if (follows_power_state_) {
    power_thread_.Join();
    FollowPowerState();
  }
  std::unique_lock lock(running_);
  // The next run meets any failure again, and reports it.
  launch_->executor.Settle().IgnoreError();
  ReviewTrial();
  lock.unlock();
  ChooseAgainIfDue();
}

absl::Status RunnerCore::LogMetric(const Metric& metric, double value) {
  const std::lock_guard lock(changing_over_);
  return launch_->context->participation().LogMetric(metric, value);
}

DecisionRecord RunnerCore::record() const {
  std::unique_lock lock(changing_over_);
  const std::shared_ptr<Launch> launch = launch_;
  lock.unlock();
  DecisionRecord record = launch->context->log().record();
  if (!record.model_fingerprint.empty()) return record;
  lock.lock();
  record.model_fingerprint = fingerprint_;
  lock.unlock();
  if (!record.model_fingerprint.empty()) return record;
  record.model_fingerprint = FileFingerprint(*loaded_.model);
  lock.lock();
  fingerprint_ = record.model_fingerprint;
  return record;
}

}  // namespace gearbox
