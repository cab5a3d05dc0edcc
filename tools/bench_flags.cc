#include "tools/bench_flags.h"

#include <algorithm>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"

namespace gearbox::tools {
namespace {

absl::Status ParseSeconds(const char* flag, const std::optional<std::string>& text,
                          double& seconds) {
  constexpr double kDay = 24 * 3600;
  if (!text || (absl::SimpleAtod(*text, &seconds) && seconds <= kDay)) return absl::OkStatus();
  return UsageError(absl::StrCat(flag, ": '", *text, "' is not a number of seconds up to ", kDay));
}

absl::StatusOr<Shape> ParseShape(absl::string_view text) {
  std::vector<int> dims;
  for (const absl::string_view dim : absl::StrSplit(text, ',')) {
    if (text.empty()) break;  // A scalar.
    if (!absl::SimpleAtoi(dim, &dims.emplace_back()) || dims.back() < 0) {
      return Invalid("'", dim, "' is not the size of a dimension");
    }
  }
  const Shape shape(absl::MakeConstSpan(dims));
  GEARBOX_RETURN_IF_ERROR(shape.Check());
  return shape;
}

absl::StatusOr<std::vector<NamedShape>> ParseLayers(const std::string& names,
                                                    const std::string& shapes) {
  std::vector<NamedShape> layers;
  if (names.empty() && shapes.empty()) return layers;
  const std::vector<std::string> name_list = absl::StrSplit(names, ',');
  const std::vector<std::string> shape_list = absl::StrSplit(shapes, ':');
  if (names.empty() || shapes.empty() || name_list.size() != shape_list.size()) {
    return UsageError(
        "give a shape for each name, as in --input_layer=a,b --input_layer_shape=1,224,3:1,10");
  }
  for (size_t i = 0; i < name_list.size(); ++i) {
    const absl::StatusOr<Shape> shape = ParseShape(shape_list[i]);
    if (!shape.ok()) return UsageError(At("--input_layer_shape", shape.status()).message());
    layers.push_back({name_list[i], *shape});
  }
  return layers;
}

}  // namespace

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
  add("--num_threads", "N", &num_threads_, "--threads; -1 and 0 leave the choice to the settings")
      .Between(-1, kMaxThreads);
  add("--num_runs", "N", &num_runs_, "--runs").Between(-1, kMaxRuns);
  add("--warmup_runs", "N", &warmup_runs_, "--warmup").Between(-1, kMaxRuns);
  add("--min_secs", "S", &min_secs_, "Go on timing runs for at least this long");
  add("--max_secs", "S", &max_secs_, "Stop timing runs after this long");
  add("--warmup_min_secs", "S", &warmup_min_secs_, "Warm up for at least this long");
  add("--input_layer", "A,B", &input_layer_, "Inputs to give other shapes, with random values");
  add("--input_layer_shape", "1,8:1,4", &input_layer_shape_, "Their shapes");
  add("--enable_op_profiling", "", &op_profiling_, "--profile");
  add("--require_full_delegation", "", &full_delegation_, "Fail if a node is left to CPU kernels");
  add("--report_peak_memory_footprint", "", &peak_memory_, "No effect: it is always reported");
}

absl::Status BenchmarkModelFlags::ApplyTo(BenchFlags& flags) const {
  WorkloadFlags& workload = flags.workload;
  if (graph_ && !workload.model.empty()) return UsageError("give MODEL or --graph, not both");
  workload.model = graph_.value_or(workload.model);
  if (workload.model.empty()) return UsageError("MODEL is required");
  workload.signature = signature_.value_or(workload.signature);
  if (num_threads_ > 0) workload.threads = num_threads_;
  GEARBOX_ASSIGN_OR_RETURN(workload.input_shapes,
                           ParseLayers(input_layer_.value_or(""), input_layer_shape_.value_or("")));
  if (!workload.input_shapes.empty() && !workload.inputs.empty()) {
    return UsageError("give --input or --input_layer, not both");
  }
  flags.runs = std::max(num_runs_.value_or(flags.runs), 1);
  flags.warmup = std::max(warmup_runs_.value_or(flags.warmup), 0);
  flags.profile = op_profiling_.value_or(flags.profile);
  flags.require_full_delegation = full_delegation_.value_or(false);
  GEARBOX_RETURN_IF_ERROR(ParseSeconds("--min_secs", min_secs_, flags.least_seconds));
  GEARBOX_RETURN_IF_ERROR(ParseSeconds("--max_secs", max_secs_, flags.most_seconds));
  return ParseSeconds("--warmup_min_secs", warmup_min_secs_, flags.least_warmup_seconds);
}

}  // namespace gearbox::tools
