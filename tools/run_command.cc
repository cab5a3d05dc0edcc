#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "tools/classes.h"
#include "tools/labels.h"
#include "tools/subcommands.h"
#include "tools/text.h"
#include "tools/workload.h"

namespace gearbox::tools {
namespace {

constexpr int64_t kPreviewValues = 6;
constexpr size_t kPreviewBytes = 24;

struct RunFlags {
  WorkloadFlags workload;
  int runs = 1;
  std::string labels;
  std::vector<std::string> metrics;
};

std::string Preview(TensorView tensor) {
  const absl::StatusOr<Array> array = CopyFromTensor(tensor);
  if (!array.ok() || (!array->is_real() && array->type != kTfLiteString)) return "";
  const bool is_float =
      TypeSet{kTfLiteFloat16, kTfLiteFloat32, kTfLiteFloat64}.contains(array->type);
  std::string text;
  for (int64_t i = 0; i < std::min(tensor.elements(), kPreviewValues); ++i) {
    if (array->is_real()) {
      absl::StrAppendFormat(&text, "%.*g ", is_float ? 6 : 15, array->Get(i));
    } else {
      const std::string& value = array->strings[i];
      absl::StrAppend(&text, "\"", value.substr(0, kPreviewBytes),
                      value.size() > kPreviewBytes ? "\"... " : "\" ");
    }
  }
  return tensor.elements() > kPreviewValues ? text + "..." : text;
}

std::string DescribeOutputs(const Workload& workload) {
  const std::vector<std::string> names = workload.runner().output_names();
  std::vector<std::vector<std::string>> rows;
  for (const TensorView tensor : workload.outputs()) {
    rows.push_back({absl::StrCat(rows.size()), names[rows.size()],
                    TypeAndShape(tensor.type(), tensor.shape()), Preview(tensor)});
  }
  return "Outputs:\n" + Table(rows);
}

// The names point into `words`.
absl::StatusOr<std::vector<std::pair<Metric, double>>> ParseMetrics(
    const std::vector<std::string>& words) {
  std::vector<std::pair<Metric, double>> metrics;
  for (const std::string& word : words) {
    const std::pair<absl::string_view, absl::string_view> sides =
        absl::StrSplit(word, absl::MaxSplits('=', 1));
    absl::string_view name = sides.first;
    const bool is_total = absl::ConsumeSuffix(&name, ":total");
    const bool is_lower = absl::ConsumeSuffix(&name, ":lower");
    double value = 0;
    if (!(is_lower || absl::ConsumeSuffix(&name, ":higher")) ||
        !absl::SimpleAtod(sides.second, &value)) {
      return UsageError("--metric takes NAME:lower=NUMBER or NAME:higher=NUMBER");
    }
    metrics.push_back({{name, is_lower ? Better::kLower : Better::kHigher,
                        is_total ? PerDevice::kTotal : PerDevice::kMean},
                       value});
  }
  return metrics;
}

absl::Status Run(RunFlags& flags) {
  flags.workload.wants_labels = flags.labels.empty();
  Labels labels;
  if (!flags.labels.empty()) {
    GEARBOX_ASSIGN_OR_RETURN(labels, LoadLabels(flags.labels));
  }
  GEARBOX_ASSIGN_OR_RETURN(const auto metrics, ParseMetrics(flags.metrics));
  GEARBOX_ASSIGN_OR_RETURN(Workload workload, Workload::Start(flags.workload));
  Workload::Duration last_time{};
  for (int run = 0; run < flags.runs; ++run) {
    GEARBOX_ASSIGN_OR_RETURN(last_time, workload.Run());
  }
  for (const auto& [metric, value] : metrics) {
    GEARBOX_RETURN_IF_ERROR(workload.runner().LogMetric(metric, value));
  }
  GEARBOX_RETURN_IF_ERROR(workload.SaveOutputs());
  Json report = workload.Report();
  std::string classes;
  GEARBOX_RETURN_IF_ERROR(ReportClasses(workload, labels, report, classes));
  if (flags.workload.json) {
    Print(report.ToString());
    return absl::OkStatus();
  }
  Print(workload.Describe());
  Print(absl::StrCat("Inference: ", FormatTime(last_time),
                     flags.runs > 1 ? absl::StrCat(" in the last of ", flags.runs, " runs") : "",
                     "\n", DescribeOutputs(workload)));
  Print(classes);
  return absl::OkStatus();
}

}  // namespace

void AddRunCommand(Command& gearbox) {
  const auto flags = std::make_shared<RunFlags>();
  Command& command = gearbox.AddSubcommand("run", "Run a model, and say what ran where");
  flags->workload.AddTo(command);
  command.Find("--output-dir").Output("output_*.npy");
  command.Add("--runs", "N", &flags->runs, "Run N times on the same inputs (default: 1)")
      .Between(1, kMaxRuns);
  command.Add("--labels", "FILE", &flags->labels,
              "Print the top classes, named from FILE: one a line, or \"index name\"\n"
              "(default: the labels in the model's metadata)");
  command.Add("--metric", "NAME:GOOD=NUMBER", &flags->metrics,
              "Log a value for experiments. GOOD is the good direction, lower or higher,\n"
              "and then :total if a device counts with its total and not its mean");
  command.footer =
      "Examples:\n"
      "  gearbox run model.tflite --settings settings.json --input cat.jpg --labels labels.txt\n"
      "  gearbox run model.tflite --delegate cpu --input ids=ids.npy --input mask=mask.npy \\\n"
      "      --output-dir out";
  command.action = [flags] { return Run(*flags); };
}

}  // namespace gearbox::tools
