#include "acceleration/runner.h"

#include <utility>

#include "acceleration/runner_core.h"
#include "base/file.h"
#include "base/mapped_file.h"
#include "base/status_macros.h"
#include "runtime/c/views/string_tensor.h"
#include "runtime/kernels/linked_kernels.h"

namespace gearbox {
namespace {

std::vector<std::string> NamesOf(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(port.name);
  return names;
}

// Out of range for an unknown name.
size_t PositionOf(const std::map<std::string, size_t, std::less<>>& positions,
                  std::string_view name) {
  const auto found = positions.find(name);
  return found == positions.end() ? SIZE_MAX : found->second;
}

// The runtime cannot tell a kernel that was left out from one that does not exist.
absl::Status WithHintOnKernels(const absl::Status& status) {
  if (!absl::IsUnimplemented(status) || AllKernelsAreLinked()) return status;
  return {status.code(),
          absl::StrCat(status.message(),
                       "\nThis program links only some kernels: add the model to its "
                       "gearbox_kernels target, or depend on @gearbox//:gearbox")};
}

}  // namespace

std::vector<std::string> Entry::input_names() const { return NamesOf(bindings_.entry().inputs); }

std::vector<std::string> Entry::output_names() const { return NamesOf(bindings_.entry().outputs); }

TfLiteTensor* Entry::input(size_t position) const {
  return position < bindings_.entry().inputs.size() ? &bindings_.input(position) : nullptr;
}

TfLiteTensor* Entry::input(std::string_view name) const {
  return input(PositionOf(bindings_.entry().input_positions, name));
}

const TfLiteTensor* Entry::output(size_t position) const {
  return position < bindings_.entry().outputs.size() ? &bindings_.output(position) : nullptr;
}

const TfLiteTensor* Entry::output(std::string_view name) const {
  return output(PositionOf(bindings_.entry().output_positions, name));
}

absl::Status Entry::SetStrings(size_t input_position, const std::vector<std::string_view>& values) {
  GEARBOX_RETURN_IF_ERROR(core_.AwaitTurn());
  const TensorView tensor(input(input_position));
  if (!tensor.present() || tensor.type() != kTfLiteString) {
    return Invalid("there is no input ", input_position, " that holds strings");
  }
  if (static_cast<int64_t>(values.size()) != tensor.elements()) {
    return Invalid("input ", input_position, " has shape ", tensor.shape(), ", but ", values.size(),
                   " strings were given; resize it first");
  }
  return WriteStrings(values, tensor);
}

absl::StatusOr<std::vector<std::string_view>> Entry::GetStrings(size_t output_position) const {
  const TfLiteTensor* tensor = output(output_position);
  if (tensor == nullptr || tensor->type != kTfLiteString) {
    return Invalid("there is no output ", output_position, " that holds strings");
  }
  return ReadStrings(TensorView(&bindings_.output(output_position)));
}

absl::Status Entry::ResizeInput(size_t position, const std::vector<int>& dims) {
  return core_.ResizeInput(bindings_, position, dims);
}

absl::Status Entry::ResizeInput(std::string_view name, const std::vector<int>& dims) {
  if (input(name) == nullptr) return Invalid("no input is named '", name, "'");
  return ResizeInput(PositionOf(bindings_.entry().input_positions, name), dims);
}

static_assert(kBufferAlignment == IoTensor::kLeastAlignment &&
              kBufferPadding == IoTensor::kPadding);

absl::Status Entry::BindInput(size_t position, const void* buffer, size_t capacity) {
  return core_.BindBuffer(bindings_, /*is_input=*/true, position, const_cast<void*>(buffer),
                          capacity);
}

absl::Status Entry::BindInput(std::string_view name, const void* buffer, size_t capacity) {
  if (input(name) == nullptr) return Invalid("no input is named '", name, "'");
  return BindInput(PositionOf(bindings_.entry().input_positions, name), buffer, capacity);
}

absl::Status Entry::BindOutput(size_t position, void* buffer, size_t capacity) {
  return core_.BindBuffer(bindings_, /*is_input=*/false, position, buffer, capacity);
}

absl::Status Entry::BindOutput(std::string_view name, void* buffer, size_t capacity) {
  if (output(name) == nullptr) return Invalid("no output is named '", name, "'");
  return BindOutput(PositionOf(bindings_.entry().output_positions, name), buffer, capacity);
}

TensorStorage Entry::storage(const TfLiteTensor* tensor) const {
  for (size_t i = 0; i < bindings_.inputs().size(); ++i) {
    const IoTensor& memory = bindings_.input_memory(i);
    if (&memory.get() == tensor) return {memory.owner(), memory.is_shared()};
  }
  for (size_t i = 0; i < bindings_.outputs().size(); ++i) {
    const IoTensor& memory = bindings_.output_memory(i);
    if (&memory.get() == tensor)
      return {memory.owner(), memory.is_shared(), bindings_.is_dynamic(i)};
  }
  return {};
}

absl::Status Entry::Allocate() { return core_.Allocate(bindings_); }

absl::Status Entry::Run() { return core_.Run(bindings_, /*options=*/nullptr); }

absl::Status Entry::Run(const RunOptions& options) { return core_.Run(bindings_, &options); }

absl::Status Entry::RunAsync(std::function<void(absl::Status)> done, const RunOptions& options) {
  return core_.RunAsync(bindings_, std::move(done), options);
}

Runner::Runner(std::unique_ptr<RunnerCore> core)
    : Entry(*core, core->first_entry()), owned_core_(std::move(core)) {}

Runner::~Runner() {
  if (core_.CheckFork().ok()) {
    core_.EndAsyncRuns();
  } else {
    Abandon(owned_core_);
  }
}

absl::StatusOr<std::shared_ptr<const tflite::FlatBufferModel>> LoadModel(const std::string& path) {
  struct Loaded {
    ErrorCollector errors;
    std::unique_ptr<tflite::FlatBufferModel> model;
  };
  const auto loaded = std::make_shared<Loaded>();
  loaded->model = tflite::FlatBufferModel::BuildFromFile(path.c_str(), &loaded->errors);
  if (loaded->model == nullptr) {
    const std::string reason = loaded->errors.Take();
    return IsReadable(path) ? Invalid(reason) : Unavailable(reason);
  }
  return std::shared_ptr<const tflite::FlatBufferModel>(loaded, loaded->model.get());
}

absl::StatusOr<std::unique_ptr<Runner>> Runner::Open(const std::string& model_path,
                                                     const Settings& settings,
                                                     RunnerOptions options) {
  return Create(nullptr, model_path, settings, std::move(options));
}

absl::StatusOr<std::unique_ptr<Runner>> Runner::Open(
    std::shared_ptr<const tflite::FlatBufferModel> model, const Settings& settings,
    RunnerOptions options) {
  return Create(nullptr, std::move(model), settings, std::move(options));
}

absl::StatusOr<std::unique_ptr<Runner>> Runner::Create(std::shared_ptr<SharedResources> service,
                                                       const std::string& model_path,
                                                       const Settings& settings,
                                                       RunnerOptions options) {
  const MappedFile::LateListening late;
  GEARBOX_ASSIGN_OR_RETURN(auto model, LoadModel(model_path));
  absl::StatusOr<std::unique_ptr<Runner>> runner =
      Create(std::move(service), std::move(model), settings, std::move(options));
  if (!runner.ok()) return At(model_path, runner.status());
  return runner;
}

absl::StatusOr<std::unique_ptr<Runner>> Runner::Create(
    std::shared_ptr<SharedResources> service, std::shared_ptr<const tflite::FlatBufferModel> model,
    const Settings& settings, RunnerOptions options) {
  if (model == nullptr) return Invalid("the model is null");
  auto core = std::make_unique<RunnerCore>(std::move(model), settings, std::move(options),
                                           std::move(service));
  GEARBOX_RETURN_IF_ERROR(WithHintOnKernels(core->Open()));
  return std::unique_ptr<Runner>(new Runner(std::move(core)));
}

std::vector<std::string> Runner::signature_keys() const { return core_.signature_keys(); }

absl::StatusOr<Entry*> Runner::Signature(const std::string& key) {
  if (key == bindings_.entry().signature) return this;
  GEARBOX_RETURN_IF_ERROR(core_.AwaitTurn());
  std::unique_ptr<Entry>& entry = signatures_[key];
  if (entry == nullptr) {
    GEARBOX_ASSIGN_OR_RETURN(IoBindings* const bindings, core_.AddEntry(key));
    entry.reset(new Entry(core_, *bindings));
  }
  return entry.get();
}

void Runner::ResetState() { core_.ResetState(); }

absl::Status Runner::ReplaceSettings(const Settings& settings) {
  return core_.ReplaceSettings(settings);
}

absl::Status Runner::UpdateAttributes(const std::map<std::string, std::string>& changes) {
  return core_.UpdateAttributes(changes);
}

void Runner::Wait() { core_.AwaitTurn().IgnoreError(); }

void Runner::Cancel() { core_.Cancel(); }

absl::Status Runner::TrimMemory() { return core_.TrimMemory(); }

void Runner::Settle() { core_.Settle(); }

absl::Status Runner::LogMetric(const Metric& metric, double value) {
  return core_.LogMetric(metric, value);
}

DecisionRecord Runner::record() const { return core_.record(); }

}  // namespace gearbox
