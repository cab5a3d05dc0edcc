#include "acceleration/runner_core.h"

#include <optional>
#include <utility>

#include "acceleration/execution/model_facts.h"
#include "acceleration/state/default_folder.h"
#include "acceleration/state/replacements.h"
#include "base/fingerprint.h"
#include "base/mapped_file.h"
#include "base/status_macros.h"
#include "configuration/policy_check.h"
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

// Such settings would be stored, and leave every later launch on the fallbacks.
absl::Status CheckSomePluginIsLinked(const Settings& settings, const PluginRegistry& registry) {
  absl::Status first_missing;
  for (const Candidate& candidate : NamedCandidates(settings)) {
    absl::Status linked = CheckLinked(candidate, registry);
    if (linked.ok() || (candidate.is_default && settings.policy() == nullptr)) {
      return absl::OkStatus();
    }
    first_missing.Update(At(candidate.name, linked));
  }
  return At("this program has none of the candidates", first_missing);
}

}  // namespace

RunnerCore::Launch::Launch(std::unique_ptr<LaunchContext> started,
                           const ValidationOptions& validation, const std::string& signature,
                           LocalModel& model)
    : context(std::move(started)),
      validator(*context, validation, signature),
      executor(CandidateChain(*context, validator, model)) {}

RunnerCore::RunnerCore(std::shared_ptr<const tflite::FlatBufferModel> model, Settings shipped,
                       RunnerOptions options)
    : model_(std::move(model)),
      shipped_(std::move(shipped)),
      options_(std::move(options)),
      resolver_(std::make_unique<OverlayResolver>(options_.custom_ops)) {
  model_name = options_.model_name;
}

std::string RunnerCore::OwnStateDir() const {
  return options_.state_dir == kNoStateDir ? "" : options_.state_dir;
}

std::string RunnerCore::ModelIdentity() const {
  return options_.model_name.empty() ? StructureFingerprint(*model_)
                                     : Fingerprint(options_.model_name);
}

absl::Status RunnerCore::Instantiate(VariantList::Loaded loaded) {
  const InterpreterParts parts = {loaded.model.get(),
                                  resolver_.get(),
                                  options_.registry,
                                  {{}, options_.observer, options_.profile_ops},
                                  options_.profiler};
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
  GEARBOX_RETURN_IF_ERROR(Instantiate({model_}));
  const Layout layout = instance_->layout();

  absl::StatusOr<std::unique_ptr<Launch>> started;
  absl::Status replacement_fault;
  if (const std::optional<Settings> stored =
          LoadReplacement(OwnStateDir(), shipped_, [this] { return ModelIdentity(); })) {
    started = StartLaunch(*stored, layout, /*is_first=*/true);
    replacement_fault = started.status();
  }
  if (!started.ok()) started = StartLaunch(shipped_, layout, /*is_first=*/true);
  GEARBOX_ASSIGN_OR_RETURN(launch_, std::move(started));
  if (!replacement_fault.ok()) {
    launch_->context->log().Warn(absl::StrCat(
        "the stored replacement of the settings is unusable: ", replacement_fault.message()));
  }
  return launch_->executor.TakeOver();
}

absl::StatusOr<std::unique_ptr<RunnerCore::Launch>> RunnerCore::StartLaunch(
    const Settings& settings, const Layout& layout, bool is_first) {
  // Other settings may put the unit in an arm whose model it cannot change to. So that this sets no
  // arm apart, it then takes no part in experiments on variants until it opens again.
  offers_variants_ =
      is_first ||
      (offers_variants_ && settings.flatbuffer() == launch_->context->settings().flatbuffer());
  GEARBOX_ASSIGN_OR_RETURN(std::unique_ptr<LaunchContext> context,
                           LaunchContext::Start(
                               settings, options_, [this] { return instance_->Describe(); },
                               /*enrols=*/true, this));
  // A driver may take long.
  for (const Candidate& candidate : context->decision().candidates) {
    if (!context->IsBuiltInCpu(candidate)) MappedFile::LateListening::End();
  }
  auto launch = std::make_unique<Launch>(
      std::move(context),
      loaded_.has_own_interface ? validation_without_samples_ : options_.validation,
      options_.signature, *instance_);
  absl::Status started = launch->executor.Start(is_first ? instance_->layout() : layout,
                                                /*may_start_instantly=*/is_first);
  if (started.ok()) return launch;
  if (!is_first || variant.empty()) return started;
  launch.reset();
  has_variant_failed_ = true;
  GEARBOX_RETURN_IF_ERROR(UseVariant(""));
  absl::StatusOr<std::unique_ptr<Launch>> without = StartLaunch(settings, layout, is_first);
  has_variant_failed_ = false;
  if (without.ok()) {
    (*without)->context->log().Warn(
        absl::StrCat("the model's variant failed: ", started.message()));
  }
  return without;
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
  fork_ = ForkDetector();
  return absl::OkStatus();
}

absl::StatusOr<IoBindings*> RunnerCore::AddEntry(const std::string& signature) {
  GEARBOX_RETURN_IF_ERROR(CheckFork());
  const std::lock_guard lock(running_);
  return instance_->AddEntry(signature);
}

absl::Status RunnerCore::ResizeInput(IoBindings& entry, size_t position,
                                     const std::vector<int>& dims) {
  GEARBOX_RETURN_IF_ERROR(CheckFork());
  const std::lock_guard lock(running_);
  GEARBOX_RETURN_IF_ERROR(entry.ResizeInput(position, dims));
  if (StateCarrier* carrier = instance_->carrier()) carrier->OnResized(entry, position);
  return absl::OkStatus();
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
  GEARBOX_RETURN_IF_ERROR(CheckFork());
  const std::lock_guard lock(running_);
  return AllocateLocked(entry);
}

absl::Status RunnerCore::Run(IoBindings& entry) {
  GEARBOX_RETURN_IF_ERROR(CheckFork());
  const std::lock_guard lock(running_);
  GEARBOX_RETURN_IF_ERROR(AllocateLocked(entry));
  absl::Status status = launch_->executor.Run();
  if (StateCarrier* carrier = instance_->carrier()) carrier->EndRun(status.ok());
  return status;
}

void RunnerCore::ResetState() {
  if (!CheckFork().ok()) return;
  const std::lock_guard lock(running_);
  instance_->ResetState();
  launch_->executor.RestoreState();
}

void RunnerCore::Settle() {
  if (!CheckFork().ok()) return;
  const std::lock_guard lock(running_);
  // The next run meets any failure again, and reports it.
  launch_->executor.Settle().IgnoreError();
}

absl::Status RunnerCore::ReplaceSettings(const Settings& settings) {
  // Protobuf reads a download that was cut to nothing as valid settings.
  if (shipped_.policy() != nullptr && settings.flatbuffer() == Settings().flatbuffer()) {
    return Invalid("empty settings cannot replace a policy");
  }
  if (settings.policy() != nullptr) GEARBOX_RETURN_IF_ERROR(CheckPolicy(*settings.policy()));
  GEARBOX_RETURN_IF_ERROR(CheckSomePluginIsLinked(settings, *options_.registry));
  GEARBOX_RETURN_IF_ERROR(CheckFork());
  const std::lock_guard one_at_a_time(replacing_);
  std::unique_lock running(running_);
  const Layout layout = instance_->bound_layout();
  running.unlock();
  GEARBOX_ASSIGN_OR_RETURN(std::shared_ptr<Launch> launch,
                           StartLaunch(settings, layout, /*is_first=*/false));
  DecisionLog& log = launch->context->log();

  running.lock();
  GEARBOX_RETURN_IF_ERROR(launch_->executor.SaveState());
  GEARBOX_RETURN_IF_ERROR(launch->executor.TakeOver());
  {
    const std::lock_guard lock(changing_over_);
    launch_.swap(launch);
  }
  running.unlock();

  const absl::Status stored = StoreReplacement(OwnStateDir(), shipped_, ModelIdentity(), settings);
  if (!stored.ok()) {
    log.Warn(absl::StrCat("the new settings will not last past this launch: ", stored.message()));
  }
  return absl::OkStatus();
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
