#include "bindings/litert_api/c/interpreter.h"

#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "base/system.h"
#include "bindings/c/json.h"
#include "bindings/litert_api/c/app_delegates.h"
#include "bindings/litert_api/c/runner_setup.h"
#include "runtime/interpreter_builder.h"
#include "runtime/kernels/linked_kernels.h"

namespace api = gearbox::litert_api;

namespace {

constexpr char kSettingsVariable[] = "GEARBOX_SETTINGS";

// The resolver of the interpreter that only describes the model. It gives that one none of the
// app's code to call. As it hears of each op, it asks the app's finders for the runner's kernel.
class DescribingResolver : public tflite::OpResolver {
 public:
  explicit DescribingResolver(TfLiteInterpreterOptions& options)
      : finders_(options.kernel_finders), app_kernels_(options.runner.options.custom_ops) {}

  // Null for an op that nobody has, which fails the build as it does in LiteRT.
  const TfLiteRegistration* FindOp(tflite::BuiltinOperator op, int version) const override {
    if (const auto found = Ask(op, nullptr, version)) app_kernels_.AddBuiltin(op, &*found, version);
    return app_kernels_.FindOp(op, version) ? &kNothing : built_in_->FindOp(op, version);
  }

  const TfLiteRegistration* FindOp(const char* name, int version) const override {
    if (const auto found = Ask(kTfLiteBuiltinCustom, name, version)) {
      app_kernels_.AddCustom(name, &*found, version);
    }
    has_all_kernels_ &= app_kernels_.FindOp(name, version) || built_in_->FindOp(name, version);
    return &kNothing;
  }

  bool has_all_kernels() const { return has_all_kernels_; }

 private:
  static constexpr TfLiteRegistration kNothing = {};

  std::optional<TfLiteRegistration> Ask(int code, const char* name, int version) const {
    for (const api::KernelFinder& find : finders_) {
      if (auto found = find(code, name, version)) return found;
    }
    return std::nullopt;
  }

  const std::vector<api::KernelFinder>& finders_;
  tflite::MutableOpResolver& app_kernels_;
  const std::shared_ptr<const tflite::OpResolver> built_in_ = gearbox::LinkedKernelsToBuildWith();
  mutable bool has_all_kernels_ = true;
};

std::vector<TfLiteTensor*> TensorsAt(const tflite::Subgraph& subgraph,
                                     const std::vector<int>& indices) {
  std::vector<TfLiteTensor*> tensors;
  for (const int index : indices) {
    if (TfLiteTensor* tensor = subgraph.tensor(index)) tensors.push_back(tensor);
  }
  return tensors;
}

std::vector<TfLiteTensor*> TensorsAt(const tflite::Subgraph& subgraph,
                                     const std::map<std::string, uint32_t>& by_name) {
  std::vector<int> indices;
  indices.reserve(by_name.size());
  for (const auto& [name, index] : by_name) indices.push_back(static_cast<int>(index));
  return TensorsAt(subgraph, indices);
}

absl::Status ReadSettingsVariable(TfLiteInterpreterOptions& options) {
  const std::string path = gearbox::EnvironmentVariable(kSettingsVariable);
  if (options.settings || path.empty()) return absl::OkStatus();
  absl::StatusOr<gearbox::Settings> settings = api::ReadSettingsFile(path.c_str());
  if (!settings.ok()) return gearbox::At(kSettingsVariable, settings.status());
  options.settings = *std::move(settings);
  return absl::OkStatus();
}

}  // namespace

TfLiteInterpreter::TfLiteInterpreter(const TfLiteModel& model, TfLiteInterpreterOptions options)
    : model_(model.model), options_(std::move(options)) {}

std::unique_ptr<TfLiteInterpreter> TfLiteInterpreter::Create(const TfLiteModel* model,
                                                             TfLiteInterpreterOptions options) {
  absl::Status status = model == nullptr ? gearbox::Invalid("the model is null") : options.fault;
  if (status.ok()) status = ReadSettingsVariable(options);
  if (options.reporter.Check(status) != kTfLiteOk || model == nullptr) return nullptr;
  std::unique_ptr<TfLiteInterpreter> self(new TfLiteInterpreter(*model, std::move(options)));
  if (self->Describe() != kTfLiteOk) return nullptr;
  // In LiteRT, applying a delegate allocates the tensors, and some apps count on that. The app may
  // yet resize, so a failure is left for AllocateTensors to meet again.
  if (!self->options_.delegates.empty()) self->Allocate(self->primary()).IgnoreError();
  return self;
}

TfLiteStatus TfLiteInterpreter::Describe() {
  const DescribingResolver resolver(options_);
  TF_LITE_ENSURE_STATUS(
      tflite::InterpreterBuilder(*model_, resolver, &options_.reporter)(&description_));
  has_all_kernels_ = resolver.has_all_kernels();
  const tflite::Subgraph& subgraph = description_->primary_subgraph();
  primary_ = &subgraphs_
                  .try_emplace(0, "", TensorsAt(subgraph, subgraph.inputs()),
                               TensorsAt(subgraph, subgraph.outputs()))
                  .first->second;
  return kTfLiteOk;
}

api::SubgraphTensors& TfLiteInterpreter::TensorsOfSignature(const char* key) {
  const int index = description_->GetSubgraphIndexFromSignature(key);
  if (index <= 0) return primary();
  const tflite::Subgraph& subgraph = *description_->subgraph(index);
  return subgraphs_
      .try_emplace(index, description_->GetSignatureRunner(key)->signature_key(),
                   TensorsAt(subgraph, description_->signature_inputs(key)),
                   TensorsAt(subgraph, description_->signature_outputs(key)))
      .first->second;
}

absl::Status TfLiteInterpreter::Open(const SubgraphTensors& first) {
  api::RunnerSetup setup = api::SetupFor(options_, has_all_kernels_);
  setup.options.signature = first.signature();
  setup.options.input_shapes = first.input_shapes();
  registry_ = std::move(setup.registry);
  GEARBOX_ASSIGN_OR_RETURN(auto runner,
                           gearbox::Runner::Open(model_, setup.settings, std::move(setup.options)));
  const std::lock_guard lock(runner_mutex_);
  runner_ = std::move(runner);
  return absl::OkStatus();
}

absl::Status TfLiteInterpreter::Allocate(SubgraphTensors& tensors) {
  const api::AppThreadScope scope;
  if (runner_ == nullptr) GEARBOX_RETURN_IF_ERROR(Open(tensors));
  GEARBOX_ASSIGN_OR_RETURN(gearbox::Entry* const entry, runner_->Signature(tensors.signature()));
  return tensors.Connect(*entry);
}

absl::Status TfLiteInterpreter::Invoke(SubgraphTensors& tensors) {
  const api::AppThreadScope scope;
  return tensors.Run(options_.is_cancellable);
}

bool TfLiteInterpreter::Cancel() const {
  if (!options_.is_cancellable) return false;
  const std::lock_guard lock(runner_mutex_);
  if (runner_ != nullptr) runner_->Cancel();
  return true;
}

void TfLiteInterpreter::ResetState() {
  if (runner_ != nullptr) runner_->ResetState();
}

absl::Status TfLiteInterpreter::AddDelegate(TfLiteDelegate* delegate) {
  if (delegate == nullptr) return gearbox::Invalid("the delegate is null");
  options_.delegates.push_back(api::Added(delegate));
  for (auto& [index, tensors] : subgraphs_) tensors.Disconnect();
  {
    const std::lock_guard lock(runner_mutex_);
    runner_.reset();
  }
  return Allocate(primary());
}

const char* TfLiteInterpreter::Record() {
  if (runner_ == nullptr) return nullptr;
  record_ = gearbox::c_api::ToJson(runner_->record());
  return record_.c_str();
}
