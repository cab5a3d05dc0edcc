#include "tools/bench_flags.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "base/status_macros.h"

namespace gearbox::tools {
namespace {

constexpr double kDay = 24 * 3600;

absl::Status ParseSeconds(const char* flag, const std::optional<std::string>& text,
                          double& seconds) {
  if (!text || (absl::SimpleAtod(*text, &seconds) && seconds <= kDay)) return absl::OkStatus();
  return UsageError(absl::StrCat(flag, ": '", *text, "' is not a number of seconds up to ", kDay));
}

absl::Status ParseFrequency(const std::optional<std::string>& text, double& frequency) {
  if (!text || (absl::SimpleAtod(*text, &frequency) && (frequency <= 0 || frequency * kDay >= 1))) {
    return absl::OkStatus();
  }
  return UsageError(absl::StrCat("--run_frequency: '", *text,
                                 "' is not a number of runs a second, of at least one a day"));
}

}  // namespace

bool BenchFlags::needs_one_setting() const {
  return profile || require_full_delegation || least_warmup_seconds > 0 || least_seconds > 0 ||
         most_seconds < BenchFlags().most_seconds || run_delay > 0 || run_frequency > 0 ||
         dry_run || !raw_output_file.empty() || !workload.trace.empty();
}

void BenchmarkModelFlags::AddTo(Command& command) {
  command.arguments.front().optional = true;
  const auto add = [&command](const char* name, const char* value_name, Argument::Target target,
                              const char* help) -> Argument& {
    Argument& argument = command.Add(name, value_name, target, help);
    argument.group = "Flags of benchmark_model";
    return argument;
  };
  add("--graph", "FILE", &graph_, "MODEL");
  add("--signature_to_run_for", "KEY", &signature_, "--signature");
  add("--list_signatures", "", &list_signatures_, "Only print the model's signatures");
  add("--benchmark_name", "NAME", &name_, "A name for the report");
  add("--num_threads", "N", &num_threads_, "--threads; -1 and 0 leave the choice to the settings")
      .Between(-1, kMaxThreads);
  add("--num_runs", "N", &num_runs_, "--runs").Between(-1, kMaxRuns);
  add("--warmup_runs", "N", &warmup_runs_, "--warmup").Between(-1, kMaxRuns);
  add("--min_secs", "S", &min_secs_, "Go on timing runs for at least this long");
  add("--max_secs", "S", &max_secs_, "Stop timing runs after this long");
  add("--warmup_min_secs", "S", &warmup_min_secs_, "Warm up for at least this long");
  add("--run_delay", "S", &run_delay_, "Wait this long between runs");
  add("--run_frequency", "HZ", &run_frequency_, "Start this many runs a second");
  add("--dry_run", "", &dry_run_, "Only set the model up");
  add("--input_layer", "A,B", &input_layers_.names, "Inputs to give other shapes or values");
  add("--input_layer_shape", "1,8:1,4", &input_layers_.shapes, "Their shapes");
  add("--input_layer_value_range", "A,0,9:B,1,2", &input_layers_.ranges,
      "The least and the greatest of their random values");
  add("--input_layer_value_files", "A:FILE,B:FILE", &input_layers_.files, "Their raw bytes");
  add("--output_filepath", "FILE", &output_file_, "Write the last run's outputs as raw bytes")
      .Output();
  add("--enable_op_profiling", "", &op_profiling_, "--profile");
  add("--op_profiling_output_mode", "stdout|csv", &profile_mode_, "The profile's format");
  add("--op_profiling_output_file", "FILE", &profile_file_, "Write the profile there").Output();
  add("--profiling_output_csv_file", "FILE", &profile_csv_file_, "Write it there as CSV").Output();
  add("--require_full_delegation", "", &full_delegation_, "Fail if a node is left to CPU kernels");
  unused_.AddTo(command);
}

absl::Status BenchmarkModelFlags::ApplyProfiling(BenchFlags& flags) const {
  flags.profile = op_profiling_.value_or(flags.profile);
  const std::string mode = profile_mode_.value_or("stdout");
  if (mode != "stdout" && mode != "csv") {
    return UsageError("--op_profiling_output_mode: '" + mode +
                      "' is not one of stdout, csv; --json gives the profile as data");
  }
  const std::string csv_file = profile_csv_file_.value_or("");
  flags.profile_as_csv = mode == "csv" || !csv_file.empty();
  flags.profile_file = csv_file.empty() ? profile_file_.value_or("") : csv_file;
  if (flags.profile || flags.profile_file.empty()) return absl::OkStatus();
  return UsageError("a file for the profile needs --enable_op_profiling");
}

absl::Status BenchmarkModelFlags::ApplyTo(BenchFlags& flags) const {
  GEARBOX_RETURN_IF_ERROR(unused_.Check());
  WorkloadFlags& workload = flags.workload;
  std::string& path = workload.model.path;
  if (graph_ && !path.empty()) return UsageError("give MODEL or --graph, not both");
  path = graph_.value_or(path);
  if (path.empty()) return UsageError("MODEL is required");
  workload.signature = signature_.value_or(workload.signature);
  if (num_threads_ > 0) workload.threads = num_threads_;
  GEARBOX_ASSIGN_OR_RETURN(workload.input_layers, input_layers_.Parse());
  if (!workload.input_layers.empty() && !workload.inputs.empty()) {
    return UsageError("give --input or --input_layer, not both");
  }
  flags.runs = std::max(num_runs_.value_or(flags.runs), 1);
  flags.warmup = std::max(warmup_runs_.value_or(flags.warmup), 0);
  flags.require_full_delegation = full_delegation_.value_or(false);
  flags.dry_run = dry_run_.value_or(false);
  flags.list_signatures = list_signatures_.value_or(false);
  flags.name = name_.value_or("");
  flags.raw_output_file = output_file_.value_or("");
  GEARBOX_RETURN_IF_ERROR(ApplyProfiling(flags));
  if (flags.dry_run &&
      (flags.profile || !flags.raw_output_file.empty() || !workload.output_dir.empty())) {
    return UsageError("--dry_run gives no outputs and no profile");
  }
  GEARBOX_RETURN_IF_ERROR(ParseSeconds("--min_secs", min_secs_, flags.least_seconds));
  GEARBOX_RETURN_IF_ERROR(ParseSeconds("--max_secs", max_secs_, flags.most_seconds));
  GEARBOX_RETURN_IF_ERROR(ParseSeconds("--run_delay", run_delay_, flags.run_delay));
  GEARBOX_RETURN_IF_ERROR(ParseFrequency(run_frequency_, flags.run_frequency));
  return ParseSeconds("--warmup_min_secs", warmup_min_secs_, flags.least_warmup_seconds);
}

}  // namespace gearbox::tools
