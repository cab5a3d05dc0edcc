#include <memory>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "tools/labels.h"
#include "tools/subcommands.h"
#include "tools/text.h"
#include "tools/workload.h"

namespace gearbox::tools {
namespace {

constexpr int kTopClasses = 5;
constexpr int64_t kPreviewValues = 6;
constexpr size_t kPreviewBytes = 24;

struct RunFlags {
  WorkloadFlags workload;
  int runs = 1;
  std::string labels;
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

std::string DescribeClasses(const std::vector<RankedClass>& classes) {
  std::vector<std::vector<std::string>> rows;
  rows.reserve(classes.size());
  for (const auto& [index, label, score] : classes) {
    rows.push_back({absl::StrFormat("%.4f", score), label, absl::StrCat("(class ", index, ")")});
  }
  return "Top classes:\n" + Table(rows);
}

Json ReportClasses(const std::vector<RankedClass>& classes) {
  Json list = Json::Array();
  for (const auto& [index, label, score] : classes) {
    list.Append(Json::Object({{"index", index}, {"label", label}, {"score", score}}));
  }
  return list;
}

absl::Status Run(const RunFlags& flags) {
  Labels labels;
  if (!flags.labels.empty()) {
    GEARBOX_ASSIGN_OR_RETURN(labels, LoadLabels(flags.labels));
  }
  GEARBOX_ASSIGN_OR_RETURN(Workload workload, Workload::Start(flags.workload));
  Workload::Duration last_time{};
  for (int run = 0; run < flags.runs; ++run) {
    GEARBOX_ASSIGN_OR_RETURN(last_time, workload.Run());
  }
  GEARBOX_RETURN_IF_ERROR(workload.SaveOutputs());
  std::vector<RankedClass> classes;
  if (!labels.empty()) {
    GEARBOX_ASSIGN_OR_RETURN(classes, TopClasses(workload.outputs(), labels, kTopClasses));
  }
  if (flags.workload.json) {
    Json report = workload.Report();
    if (!labels.empty()) report.Set("top_classes", ReportClasses(classes));
    Print(report.ToString());
    return absl::OkStatus();
  }
  Print(workload.Describe());
  Print(absl::StrCat("Inference: ", FormatTime(last_time),
                     flags.runs > 1 ? absl::StrCat(" in the last of ", flags.runs, " runs") : "",
                     "\n", DescribeOutputs(workload)));
  if (!labels.empty()) Print(DescribeClasses(classes));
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
              "Print the top classes, named from FILE: one a line, or \"index name\"");
  command.footer =
      "Examples:\n"
      "  gearbox run model.tflite --settings settings.json --input cat.jpg --labels labels.txt\n"
      "  gearbox run model.tflite --delegate cpu --input ids=ids.npy --input mask=mask.npy \\\n"
      "      --output-dir out";
  command.action = [flags] { return Run(*flags); };
}

}  // namespace gearbox::tools
