#include "tools/workload.h"

#include <cmath>
#include <filesystem>

#include "absl/base/no_destructor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "configuration/settings_file.h"
#include "runtime/kernels/register.h"
#include "tools/inputs.h"
#include "tools/npy.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMaxThreads = 256;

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
  if (flags.settings.empty()) {
    if (!flags.settings_type.empty()) return UsageError("--type needs --settings");
    return flags.delegate.empty() ? Settings() : SettingsForBackEnd(flags.delegate);
  }
  if (!flags.delegate.empty()) return UsageError("give --settings or --delegate, not both");
  if (flags.settings_type.empty()) return LoadSettings(flags.settings);
  GEARBOX_ASSIGN_OR_RETURN(const SettingsType type, ParseSettingsType(flags.settings_type));
  return LoadSettings(flags.settings, type);
}

absl::StatusOr<std::string> OutputFile(TensorView tensor) {
  GEARBOX_ASSIGN_OR_RETURN(const Array array, CopyFromTensor(tensor));
  return FormatNpy(array);
}

}  // namespace

void WorkloadFlags::AddTo(Command& command) {
  command.Add("MODEL", "FILE", &model, "The .tflite model");
  command.Add("--settings", "FILE", &settings,
              "A TFLiteSettings or ComputeSettings: .json, .textproto, .pb or .fb");
  command.Add("--type", "", &settings_type, "What a binary settings file holds")
      .OneOf({"TFLiteSettings", "ComputeSettings", "Policy"});
  command
      .Add("--delegate", "", &delegate,
           "One back end and no fallback, in place of --settings (default: xnnpack)")
      .OneOf({"cpu", "xnnpack", "gpu"});
  command.Add("--threads", "N", &threads, "Replaces the thread counts in the settings")
      .Between(1, kMaxThreads);
  command.Add("--input", "[NAME=]FILE", &inputs,
              "A .npy, PNG or JPEG file, once for each input: by name, or in the\n"
              "model's order. An array of another shape resizes the input; a picture\n"
              "is stretched to fit. Without this, inputs are seeded random values");
  command.Add("--image-mean", "M[,M,M]", &image_mean,
              "A pixel (0 to 255) stands for (pixel - M) / S. By default, floats get\n"
              "0 to 1, uint8 gets 0 to 255 and int8 gets -128 to 127");
  command.Add("--image-std", "S[,S,S]", &image_std, "See --image-mean");
  command.Add("--signature", "KEY", &signature,
              "Run this signature; its inputs and outputs are in alphabetical order");
  command.Add("--output-dir", "DIR", &output_dir,
              "Write the last run's outputs to DIR/output_<i>.npy");
  command.Add("--json", "", &json, "Print one JSON object instead of text");
}

absl::StatusOr<Workload> Workload::Start(const WorkloadFlags& flags) {
  Workload self(flags);
  Normalization normalization;
  GEARBOX_ASSIGN_OR_RETURN(normalization.mean, ParseNumbers("--image-mean", flags.image_mean));
  GEARBOX_ASSIGN_OR_RETURN(normalization.deviation, ParseNumbers("--image-std", flags.image_std));
  GEARBOX_ASSIGN_OR_RETURN(self.settings_, SettingsFrom(flags));
  GEARBOX_RETURN_IF_ERROR(self.Open({}));
  GEARBOX_ASSIGN_OR_RETURN(self.inputs_, LoadInputs(*self.model_, flags.inputs, normalization));
  if (flags.inputs.empty() && !self.inputs_.empty()) {
    PrintMessage("note", "no --input was given, so the inputs are seeded random values");
  }
  GEARBOX_RETURN_IF_ERROR(self.Prepare());
  return self;
}

absl::Status Workload::Restart(ConfiguredModel::Options options) {
  model_.reset();
  first_result_time_.reset();
  GEARBOX_RETURN_IF_ERROR(Open(std::move(options)));
  return Prepare();
}

absl::Status Workload::Open(ConfiguredModel::Options options) {
  const auto start = Clock::now();
  static const absl::NoDestructor<tflite::ops::builtin::BuiltinOpResolverWithoutDefaultDelegates>
      kResolver;
  options.signature = flags_->signature;
  options.num_threads = flags_->threads;
  GEARBOX_ASSIGN_OR_RETURN(
      model_, ConfiguredModel::Open(flags_->model, *kResolver, settings_, std::move(options)));
  init_time_ = Clock::now() - start;
  return absl::OkStatus();
}

absl::Status Workload::Prepare() {
  const auto start = Clock::now();
  for (size_t i = 0; i < inputs_.size(); ++i) model_->ResizeInput(i, inputs_[i].shape);
  const absl::Status status = model_->Prepare();
  init_time_ += Clock::now() - start;
  return WithFallbackHint(status);
}

absl::Status Workload::WithFallbackHint(const absl::Status& failure) const {
  if (failure.ok() || flags_->settings.empty()) return failure;
  const Attempt& last = model_->attempts().back();
  if (last.outcome == Outcome::kOk || last.candidate == "cpu") return failure;
  return Invalid(failure.message(), "\nTo fall back instead, set fallback_settings.",
                 "allow_automatic_fallback_on_",
                 last.outcome == Outcome::kExecutionError ? "execution" : "compilation",
                 "_error in ", flags_->settings, ".");
}

absl::StatusOr<Workload::Duration> Workload::Run() {
  const auto start = Clock::now();
  absl::StatusOr<Duration> time = model_->Run([this] {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const absl::Status status = CopyToTensor(inputs_[i], model_->input(i));
      if (!status.ok()) return At(absl::StrCat(flags_->model, ": input ", i), status);
    }
    return absl::OkStatus();
  });
  if (!first_result_time_) first_result_time_ = init_time_ + (Clock::now() - start);
  if (!time.ok()) return WithFallbackHint(time.status());
  return time;
}

absl::Status Workload::SaveOutputs() const {
  const std::filesystem::path folder = flags_->output_dir;
  if (folder.empty()) return absl::OkStatus();
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return Invalid(flags_->output_dir, ": cannot make the folder: ", error.message());
  for (size_t i = 0; i < model_->entry_point().outputs.size(); ++i) {
    const std::string path = folder / absl::StrCat("output_", i, ".npy");
    const absl::StatusOr<std::string> file = OutputFile(model_->output(i));
    if (!file.ok()) return At(path, file.status());
    GEARBOX_RETURN_IF_ERROR(WriteFileAtomically(path, *file));
  }
  return absl::OkStatus();
}

Json Workload::Report() const {
  const Placement placement = model_->placement();
  Json attempts = Json::Array();
  for (const Attempt& attempt : model_->attempts()) {
    Json entry = Json::Object();
    entry.Set("candidate", attempt.candidate);
    entry.Set("outcome", OutcomeName(attempt.outcome));
    entry.Set("reason", attempt.reason);
    attempts.Append(std::move(entry));
  }
  Json report = Json::Object();
  report.Set("candidate", model_->attempts().back().candidate);
  report.Set("delegate", model_->attempts().back().candidate);
  report.Set("delegated_nodes", placement.delegated_nodes);
  report.Set("total_nodes", placement.total_nodes);
  report.Set("partitions", static_cast<int>(placement.partitions.size()));
  report.Set("first_result_ms", Milliseconds(first_result_time_.value_or(init_time_)));
  report.Set("attempts", std::move(attempts));
  report.Set("experiments", Json::Array());
  report.Set("random_inputs", flags_->inputs.empty() && !inputs_.empty());
  return report;
}

std::string Workload::Describe() const {
  std::string text;
  for (const Attempt& attempt : model_->attempts()) {
    if (attempt.outcome == Outcome::kOk) continue;
    absl::StrAppend(&text, "Fell back from ", attempt.candidate, " (", OutcomeName(attempt.outcome),
                    "): ", Printable(attempt.reason), "\n");
  }
  const std::string& candidate = model_->attempts().back().candidate;
  const Placement placement = model_->placement();
  const std::string nodes =
      absl::StrCat(Counted(placement.total_nodes, "node"),
                   model_->entry_point().subgraph_index == 0 ? "" : " of the primary subgraph");
  absl::StrAppend(&text, "Ran on ", candidate, ": ");
  if (candidate == "cpu") {
    absl::StrAppend(&text, nodes, ", no delegate\n");
  } else {
    absl::StrAppend(
        &text, placement.delegated_nodes, " of ", nodes, " in ",
        Counted(static_cast<int64_t>(placement.partitions.size()), "partition"),
        placement.delegated_nodes < placement.total_nodes ? ", the rest on CPU kernels" : "", "\n");
  }
  absl::StrAppend(&text, "First result: ", FormatTime(first_result_time_.value_or(init_time_)),
                  " from opening the model\n");
  return text;
}

std::string FormatTime(Workload::Duration time) {
  return absl::StrFormat("%.3f ms", Milliseconds(time));
}

}  // namespace gearbox::tools
