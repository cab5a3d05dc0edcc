#include "tools/workload.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "acceleration/execution/io_tensor.h"
#include "acceleration/policy/back_ends.h"
#include "acceleration/record_json.h"
#include "acceleration/state/default_folder.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status_macros.h"
#include "configuration/settings_file.h"
#include "configuration/settings_reading.h"
#include "schema/policy_generated.h"
#include "tools/input_sources.h"
#include "tools/inputs.h"
#include "tools/npy.h"
#include "tools/record_report.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMaxLabelledOutputs = 16;
constexpr size_t kMostValidatedSamples = 4;

absl::StatusOr<std::vector<double>> ParseNumbers(absl::string_view flag, absl::string_view list) {
  std::vector<double> numbers;
  if (list.empty()) return numbers;
  for (const absl::string_view text : absl::StrSplit(list, ',')) {
    if (!absl::SimpleAtod(text, &numbers.emplace_back()) || !std::isfinite(numbers.back())) {
      return UsageError(absl::StrCat(flag, ": '", text, "' is not a finite number"));
    }
  }
  return numbers;
}

absl::StatusOr<Settings> SettingsFrom(const WorkloadFlags& flags) {
  if (const std::string flag = flags.providers.AnyGiven();
      !flag.empty() && !(flags.settings.empty() && flags.delegate.empty())) {
    return UsageError(flag + " takes the place of --settings and --delegate: give only one");
  }
  if (flags.settings.empty()) {
    if (!flags.settings_type.empty()) return UsageError("--type needs --settings");
    return flags.delegate.empty() ? flags.providers.ToSettings()
                                  : SettingsForBackEnd(flags.delegate);
  }
  if (!flags.delegate.empty()) return UsageError("give --settings or --delegate, not both");
  if (flags.settings_type.empty()) return LoadSettings(flags.settings);
  GEARBOX_ASSIGN_OR_RETURN(const SettingsType type, ParseSettingsType(flags.settings_type));
  return LoadSettings(flags.settings, type);
}

absl::StatusOr<TensorCopies> SampleOf(const std::vector<Array>& arrays, const ModelOutline& model) {
  TensorCopies sample;
  for (const Array& array : arrays) {
    IoTensor tensor(*model.input(sample.size()).raw());
    GEARBOX_RETURN_IF_ERROR(
        tensor.Reshape(std::vector<int>(array.shape.begin(), array.shape.end())));
    GEARBOX_RETURN_IF_ERROR(CopyToTensor(array, TensorView(&tensor.get())));
    sample.push_back(TensorCopy::Of(tensor.get()));
  }
  return sample;
}

// Validation runs at one set of shapes, and a few samples show all that it looks for.
std::vector<ValidationSample> ForValidation(const std::vector<TensorCopies>& samples) {
  std::vector<ValidationSample> chosen;
  const auto same_shape = [](const TensorCopy& a, const TensorCopy& b) {
    return a.shape == b.shape;
  };
  for (const TensorCopies& sample : samples) {
    if (chosen.size() == kMostValidatedSamples) break;
    if (!std::equal(sample.begin(), sample.end(), samples.front().begin(), same_shape)) continue;
    ValidationSample& copy = chosen.emplace_back();
    std::string buffer;
    for (const TensorCopy& input : sample) copy.inputs.emplace_back(input.Unpack(buffer));
  }
  return chosen;
}

void NoteSignatures(const tflite::Interpreter& interpreter) {
  const std::vector<const std::string*> keys = interpreter.signature_keys();
  if (keys.size() < 2) return;
  std::string list;
  for (const std::string* key : keys) {
    const absl::StatusOr<EntryPoint> entry = FindEntryPoint(interpreter, *key);
    const bool is_primary = entry.ok() && entry->subgraph_index == 0;
    absl::StrAppend(&list, list.empty() ? "'" : ", '", *key, is_primary ? "' (primary)" : "'");
  }
  PrintMessage("note",
               "no --signature was given, so the primary subgraph is used; there are " + list);
}

absl::StatusOr<std::string> OutputFile(TensorView tensor) {
  GEARBOX_ASSIGN_OR_RETURN(const Array array, CopyFromTensor(tensor));
  return FormatNpy(array);
}

}  // namespace

void WorkloadFlags::AddTo(Command& command, bool has_outputs) {
  model.AddTo(command);
  command.Add("--settings", "FILE", &settings,
              "A TFLiteSettings, ComputeSettings or Policy: .json, .textproto, .pb or .fb");
  command.Add("--type", "", &settings_type, "What a binary settings file holds")
      .OneOf({"TFLiteSettings", "ComputeSettings", "Policy"});
  command
      .Add("--delegate", "", &delegate,
           "One back end's raw answers, with no validation, guard or fallback, in\n"
           "place of --settings (default: the default delegate)")
      .OneOf(BackEndNames());
  command.Add("--threads", "N", &threads, "Replaces the thread counts in the settings")
      .Between(1, kMaxThreads);
  command.Add("--input", "[NAME=]FILE", &inputs,
              "A .npy, PNG or JPEG file, once for each input: by name, or in the\n"
              "model's order. Or an .npz file for many. An array of another shape resizes\n"
              "the input; a picture is stretched to fit. Without this, inputs are seeded\n"
              "random values");
  command.Add("--image-mean", "M[,M,M]", &image_mean,
              "A pixel (0 to 255) stands for (pixel - M) / S. By default the model's\n"
              "metadata says; without any, floats get 0 to 1, uint8 gets 0 to 255 and\n"
              "int8 gets -128 to 127");
  command.Add("--image-std", "S[,S,S]", &image_std, "See --image-mean");
  command.Add("--signature", "KEY", &signature,
              "Run this signature; its inputs and outputs are in alphabetical order");
  if (has_outputs) {
    command.Add("--carry", "OUTPUT=INPUT", &carried,
                "Carry this output over to that input, which is then filled only for the\n"
                "first run. \"by-name\" carries all that have one name, as caches do");
    command.Add("--output-dir", "DIR", &output_dir,
                "Write the last run's outputs to DIR/output_<i>.npy");
    command
        .Add("--trace", "FILE", &trace,
             "Write a timeline of set-up, validation, ops and fallbacks, for\n"
             "ui.perfetto.dev. Timing the ops slows runs a little")
        .Output();
  }
  command.Add("--state-dir", "DIR", &state_dir,
              "Remember crashes, verdicts, caches and events in DIR. By default only\n"
              "crashes and verdicts are, in this program's own folder; \"off\" keeps nothing");
  command.Add("--unit-id", "ID", &unit_id,
              "Decides experiments' arms (default: one kept in the state folder)");
  command.Add("--arm", "KEY=ARM", &arms, "An experiment's arm, as the app's flag service gives it");
  command.Add("--dimension", "NAME=VALUE", &dimensions,
              "Logged for experiments' reports to break down by, such as version=3.2");
  command.Add("--variant", "NAME=FILE", &variants,
              "A model that the policy may run in place of MODEL, by that name");
  command.Add("--compatibility-db", "FILE", &compatibility_db,
              "LiteRT's GPU compatibility database, binary or JSON");
  command.Add("--attribute", "NAME=VALUE", &attributes, "A variable for the policy's conditions");
  updates.AddTo(command);
  command.Add("--json", "", &json, "Print one JSON object instead of text");
  providers.AddTo(command);
}

absl::StatusOr<Workload> Workload::Start(const WorkloadFlags& flags) {
  GEARBOX_ASSIGN_OR_RETURN(Workload self, Load(flags));
  RunnerOptions options;
  if (!flags.trace.empty()) {
    GEARBOX_ASSIGN_OR_RETURN(options.trace, Trace::ToFile(flags.trace));
    self.trace_ = options.trace;
  }
  GEARBOX_RETURN_IF_ERROR(self.Open(std::move(options)));
  return self;
}

absl::StatusOr<Workload> Workload::Load(const WorkloadFlags& flags) {
  ReserveOutput();
  Workload self(flags);
  GEARBOX_ASSIGN_OR_RETURN(self.settings_, SettingsFrom(flags));
  EnableValidation(!self.IsRaw());
  Normalization normalization;
  GEARBOX_ASSIGN_OR_RETURN(normalization.mean, ParseNumbers("--image-mean", flags.image_mean));
  GEARBOX_ASSIGN_OR_RETURN(normalization.deviation, ParseNumbers("--image-std", flags.image_std));
  GEARBOX_ASSIGN_OR_RETURN(const auto model, ModelOutline::Open(flags.model, flags.signature));
  if (flags.signature.empty()) NoteSignatures(model->interpreter());
  const Metadata metadata = ReadMetadataOrWarn(*model->parts().model).value_or(Metadata());
  GEARBOX_RETURN_IF_ERROR(self.LoadInputs(*model, normalization, metadata));
  if (flags.wants_labels) self.LoadOutputLabels(*model, metadata);
  return self;
}

absl::Status Workload::LoadInputs(const ModelOutline& model, const Normalization& normalization,
                                  const Metadata& metadata) {
  const std::vector<InputLayer>& layers = flags_->input_layers;
  std::vector<std::vector<std::string>> arguments = {flags_->inputs};
  if (flags_->takes_samples && !flags_->inputs.empty()) {
    GEARBOX_ASSIGN_OR_RETURN(arguments, SplitIntoSamples(model, flags_->inputs));
  }
  GEARBOX_ASSIGN_OR_RETURN(
      inputs_, flags_->inputs.empty()
                   ? MakeInputs(model, layers)
                   : tools::LoadInputs(model, arguments.front(), normalization, metadata));
  const auto has_file = [](const InputLayer& layer) { return !layer.file.empty(); };
  const size_t files = std::count_if(layers.begin(), layers.end(), has_file);
  has_random_inputs_ = flags_->inputs.empty() && files < inputs_.size();
  if (has_random_inputs_) {
    PrintMessage("note", files == 0 ? "no --input was given, so the inputs are seeded random values"
                                    : "the inputs that have no file are seeded random values");
  }
  if (has_random_inputs_ || inputs_.empty()) return absl::OkStatus();
  GEARBOX_ASSIGN_OR_RETURN(samples_.emplace_back(), SampleOf(inputs_, model));
  for (size_t i = 1; i < arguments.size(); ++i) {
    GEARBOX_ASSIGN_OR_RETURN(const std::vector<Array> arrays,
                             tools::LoadInputs(model, arguments[i], normalization, metadata));
    GEARBOX_ASSIGN_OR_RETURN(samples_.emplace_back(), SampleOf(arrays, model));
  }
  return absl::OkStatus();
}

void Workload::LoadOutputLabels(const ModelOutline& model, const Metadata& metadata) {
  const EntryPoint& entry = model.entry_point();
  for (size_t i = 0; i < entry.outputs.size() && output_labels_.size() < kMaxLabelledOutputs; ++i) {
    const TensorMetadata* tensor = metadata.Of(entry.subgraph_index, entry.outputs[i].tensor_index);
    if (tensor == nullptr || tensor->labels_file.empty()) continue;
    absl::StatusOr<Labels> labels = EmbeddedLabels(*model.parts().model, tensor->labels_file);
    if (!labels.ok()) {
      PrintMessage("warning", absl::StrCat(labels.status().message(), "; its labels are not used"));
      return;
    }
    output_labels_[i] = {*std::move(labels), tensor->labels_name_values};
  }
}

absl::Status Workload::Restart(RunnerOptions options) {
  runner_.reset();
  first_result_time_.reset();
  return Open(std::move(options));
}

absl::StatusOr<RunnerOptions> Workload::Options(RunnerOptions options) const {
  options.signature = flags_->signature;
  options.num_threads = flags_->threads;
  options.state_dir = IsRaw() && flags_->state_dir.empty() ? kNoStateDir : flags_->state_dir;
  // Some flags can only be said by a policy, but they mean what bare settings do.
  options.keeps_idle_delegate = flags_->settings.empty();
  options.unit_id = flags_->unit_id;
  options.compatibility_db = flags_->compatibility_db;
  GEARBOX_ASSIGN_OR_RETURN(options.attributes, ParsePairs("--attribute", flags_->attributes));
  GEARBOX_ASSIGN_OR_RETURN(options.forced_arms, ParsePairs("--arm", flags_->arms));
  GEARBOX_ASSIGN_OR_RETURN(options.dimensions, ParsePairs("--dimension", flags_->dimensions));
  GEARBOX_ASSIGN_OR_RETURN(const auto variants, ParsePairs("--variant", flags_->variants));
  for (const auto& [name, path] : variants) options.model_variants.Add(name, path);
  GEARBOX_RETURN_IF_ERROR(flags_->updates.ApplyTo(options));
  for (size_t i = 0; i < inputs_.size(); ++i) {
    options.input_shapes[i].assign(inputs_[i].shape.begin(), inputs_[i].shape.end());
  }
  options.validation.samples = ForValidation(samples_);
  options.on_event = [progress = progress_](const Event& event) {
    if (event.kind == Event::Kind::kSelected) ++progress->selections;
    if (event.kind == Event::Kind::kWarning) PrintMessage("warning", event.reason);
    if (event.kind == Event::Kind::kFailed) {
      progress->last_failure = event.candidate == "cpu" ? Outcome::kOk : event.outcome;
    }
  };
  return options;
}

absl::StatusOr<std::unique_ptr<Runner>> Workload::OpenRunner(RunnerOptions options) const {
  const ModelArgument& argument = flags_->model;
  if (argument.name.empty()) return Runner::Open(argument.path, settings_, std::move(options));
  GEARBOX_ASSIGN_OR_RETURN(auto model, argument.Open());
  auto runner = Runner::Open(std::move(model), settings_, std::move(options));
  if (!runner.ok()) return At(argument.place(), runner.status());
  return runner;
}

absl::Status Workload::Open(RunnerOptions options) {
  GEARBOX_ASSIGN_OR_RETURN(options, Options(std::move(options)));
  const auto start = Clock::now();
  absl::StatusOr<std::unique_ptr<Runner>> runner = OpenRunner(std::move(options));
  init_time_ = Clock::now() - start;
  if (!runner.ok()) return WithFallbackHint(runner.status());
  runner_ = *std::move(runner);
  return CarryOver();
}

absl::Status Workload::CarryOver() {
  for (const std::string& pair : flags_->carried) {
    const size_t split = pair.find('=');
    if (split == std::string::npos && pair != "by-name") {
      return UsageError("--carry takes OUTPUT=INPUT or by-name");
    }
    GEARBOX_RETURN_IF_ERROR(At("--carry", split == std::string::npos
                                              ? runner_->CarryOverByName().status()
                                              : runner_->CarryOver(pair.substr(0, split), *runner_,
                                                                   pair.substr(split + 1))));
  }
  return absl::OkStatus();
}

bool Workload::IsCarried(size_t input) const {
  for (size_t i = 0; !flags_->carried.empty() && runner_->output(i) != nullptr; ++i) {
    if (runner_->output(i)->data.raw == runner_->input(input)->data.raw) return true;
  }
  return false;
}

absl::Status Workload::WithFallbackHint(const absl::Status& failure) const {
  const Outcome outcome = progress_->last_failure;
  if (flags_->settings.empty() || settings_.policy() != nullptr || outcome == Outcome::kOk) {
    return failure;
  }
  const bool is_in_set_up =
      outcome == Outcome::kCompilationError || outcome == Outcome::kUnavailable;
  return Invalid(failure.message(), "\nTo fall back instead, set fallback_settings.",
                 "allow_automatic_fallback_on_", is_in_set_up ? "compilation" : "execution",
                 "_error in ", flags_->settings, ".");
}

absl::StatusOr<Workload::Duration> Workload::Run() {
  const auto start = Clock::now();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (first_result_time_ && IsCarried(i)) continue;
    const absl::Status status = CopyToTensor(inputs_[i], TensorView(runner_->input(i)));
    if (!status.ok()) return At(absl::StrCat(flags_->model.place(), ": input ", i), status);
  }
  const auto filled = Clock::now();
  const absl::Status status = runner_->Run();
  const auto end = Clock::now();
  if (!first_result_time_) first_result_time_ = init_time_ + (end - start);
  if (!status.ok()) return WithFallbackHint(At(flags_->model.place(), status));
  return end - filled;
}

std::vector<TensorView> Workload::outputs() const {
  std::vector<TensorView> tensors;
  while (const TfLiteTensor* tensor = runner_->output(tensors.size())) {
    tensors.emplace_back(const_cast<TfLiteTensor*>(tensor));
  }
  return tensors;
}

absl::Status Workload::SaveOutputs() const {
  if (const absl::Status traced = trace_ ? trace_->Flush() : absl::OkStatus(); !traced.ok()) {
    if (!absl::IsResourceExhausted(traced)) return traced;
    PrintMessage("warning", std::string(traced.message()));
  }
  std::string folder = flags_->output_dir;
  if (folder.empty()) return absl::OkStatus();
  GEARBOX_RETURN_IF_ERROR(MakeFolder(folder));
  if (!NameOf(folder).empty()) folder += '/';
  const std::vector<TensorView> tensors = outputs();
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::string path = absl::StrCat(folder, "output_", i, ".npy");
    const absl::StatusOr<std::string> file = OutputFile(tensors[i]);
    if (!file.ok()) return At(path, file.status());
    GEARBOX_RETURN_IF_ERROR(WriteFileAtomically(path, *file));
  }
  return absl::OkStatus();
}

Json Workload::Report() const {
  Json report = RecordJson(runner_->record());
  if (first_result_time_) report.Set("first_result_ms", Milliseconds(*first_result_time_));
  report.Set("random_inputs", has_random_inputs_);
  return report;
}

std::string Workload::Describe() const {
  std::string record = DescribeRecord(runner_->record(), flags_->signature);
  if (!first_result_time_) return record;
  return absl::StrCat(record, "First result: ", FormatTime(*first_result_time_),
                      " from opening the model\n");
}

std::string FormatTime(Workload::Duration time) {
  return absl::StrFormat("%.3f ms", Milliseconds(time));
}

}  // namespace gearbox::tools
