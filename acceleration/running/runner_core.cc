#include "acceleration/running/runner_core.h"

#include <utility>

#include "acceleration/running/model_facts.h"
#include "acceleration/state/replacements.h"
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
                       RunnerOptions options)
    : model_(std::move(model)),
      shipped_(std::move(shipped)),
      options_(std::move(options)),
      resolver_(std::make_unique<OverlayResolver>(options_.custom_ops)),
      parts_{model_.get(),
             resolver_.get(),
             options_.registry,
             {{}, options_.observer, options_.profile_ops},
             options_.profiler} {}

absl::Status RunnerCore::Open() {
  GEARBOX_ASSIGN_OR_RETURN(std::unique_ptr<Engine> spare, Engine::Create(parts_));
  GEARBOX_ASSIGN_OR_RETURN(EntryPoint entry, spare->Find(options_.signature));
  workspace_.emplace(Workspace{{}, ModelState(spare->interpreter())});
  Ports& ports = workspace_->entries.emplace_back(*spare, std::move(entry));
  for (const auto& [position, dims] : options_.input_shapes) {
    GEARBOX_RETURN_IF_ERROR(ports.ResizeInput(position, dims));
  }
  const Layout layout = workspace_->LayoutFor(&ports);

  absl::StatusOr<std::unique_ptr<Shifter>> started;
  absl::Status replacement_fault;
  if (const std::optional<Settings> stored = LoadReplacement(options_.state_dir, shipped_)) {
    started = StartShifter(*stored, layout, /*may_hurry=*/true, std::exchange(spare, nullptr));
    replacement_fault = started.status();
  }
  if (!started.ok()) started = StartShifter(shipped_, layout, /*may_hurry=*/true, std::move(spare));
  GEARBOX_ASSIGN_OR_RETURN(shifter_, std::move(started));
  if (!replacement_fault.ok()) {
    shifter_->supervisor().Warn(absl::StrCat("the stored replacement of the settings is unusable: ",
                                             replacement_fault.message()));
  }
  return shifter_->TakeOver();
}

absl::StatusOr<std::unique_ptr<Shifter>> RunnerCore::StartShifter(const Settings& settings,
                                                                  const Layout& layout,
                                                                  bool may_hurry,
                                                                  std::unique_ptr<Engine> spare) {
  if (spare == nullptr) {
    GEARBOX_ASSIGN_OR_RETURN(spare, Engine::Create(parts_));
  }
  const auto describe = [&] { return DescribeModel(*model_, spare->interpreter()); };
  GEARBOX_ASSIGN_OR_RETURN(std::unique_ptr<Supervisor> supervisor,
                           Supervisor::Start(settings, options_, describe, /*enrols=*/true));
  auto shifter =
      std::make_unique<Shifter>(std::move(supervisor), parts_, options_.validation, *workspace_);
  GEARBOX_RETURN_IF_ERROR(shifter->Start(layout, may_hurry, std::move(spare)));
  return shifter;
}

absl::StatusOr<Ports*> RunnerCore::AddEntry(const std::string& signature) {
  // A fresh engine has the model's own shapes, whatever other entries have done.
  GEARBOX_ASSIGN_OR_RETURN(const std::unique_ptr<Engine> fresh, Engine::Create(parts_));
  GEARBOX_ASSIGN_OR_RETURN(EntryPoint entry, fresh->Find(signature));
  Ports ports(*fresh, std::move(entry));
  for (const auto& [position, dims] : ports.shapes()) {
    GEARBOX_RETURN_IF_ERROR(ports.ResizeInput(position, dims));
  }
  const std::lock_guard lock(running_);
  return &workspace_->entries.emplace_back(std::move(ports));
}

absl::Status RunnerCore::ResizeInput(Ports& ports, size_t position, const std::vector<int>& dims) {
  const std::lock_guard lock(running_);
  return ports.ResizeInput(position, dims);
}

absl::Status RunnerCore::Allocate(Ports& ports) {
  const std::lock_guard lock(running_);
  return shifter_->Allocate(ports);
}

absl::Status RunnerCore::Run(Ports& ports) {
  const std::lock_guard lock(running_);
  return shifter_->Run(ports);
}

void RunnerCore::ResetState() {
  const std::lock_guard lock(running_);
  shifter_->ResetState();
}

void RunnerCore::Settle() {
  const std::lock_guard lock(running_);
  // The next run meets any failure again, and reports it.
  shifter_->Settle().IgnoreError();
}

absl::Status RunnerCore::ReplaceSettings(const Settings& settings) {
  // Protobuf reads a download that was cut to nothing as valid settings.
  if (shipped_.policy() != nullptr && settings.flatbuffer() == Settings().flatbuffer()) {
    return Invalid("empty settings cannot replace a policy");
  }
  const std::lock_guard one_at_a_time(replacing_);
  std::unique_lock running(running_);
  const Layout layout = workspace_->LayoutFor(nullptr);
  running.unlock();
  GEARBOX_ASSIGN_OR_RETURN(std::unique_ptr<Shifter> shifter,
                           StartShifter(settings, layout, /*may_hurry=*/false, nullptr));
  Supervisor& supervisor = shifter->supervisor();

  running.lock();
  GEARBOX_RETURN_IF_ERROR(shifter_->SaveState());
  GEARBOX_RETURN_IF_ERROR(shifter->TakeOver());
  {
    const std::lock_guard lock(changing_over_);
    shifter_.swap(shifter);
  }
  running.unlock();

  const absl::Status stored = StoreReplacement(options_.state_dir, shipped_, settings);
  if (!stored.ok()) {
    supervisor.Warn(
        absl::StrCat("the new settings will not last past this launch: ", stored.message()));
  }
  return absl::OkStatus();
}

DecisionRecord RunnerCore::record() const {
  std::unique_lock lock(changing_over_);
  DecisionRecord record = shifter_->supervisor().record();
  lock.unlock();
  if (record.model_fingerprint.empty()) record.model_fingerprint = Fingerprint(model_->bytes());
  return record;
}

}  // namespace gearbox
