#include "tools/unused_flags.h"

#include <iterator>

#include "absl/strings/str_cat.h"

namespace gearbox::tools {
namespace {

constexpr const char* kSwitch = nullptr;

struct Row {
  const char* name;
  const char* default_text;           // Or kSwitch, whose default is false.
  const char* why_refused = nullptr;  // If there is a reason, only the default is accepted.
};

constexpr char kNoBackEnd[] = "Gearbox has no such back end; see --external_delegate_path";
constexpr char kNoProtobuf[] = "Gearbox writes no protobuf; see --json and --output-dir";
constexpr char kSeeInspect[] = "see 'gearbox inspect'";
constexpr char kSeeDiagnose[] = "'gearbox diagnose' finds the node on which a back end goes wrong";

constexpr Row kRows[] = {
    // Gearbox always does these, or has no need to.
    {"--report_peak_memory_footprint", kSwitch},
    {"--memory_footprint_check_interval_ms", ""},
    {"--max_profiling_buffer_entries", ""},
    {"--allow_dynamic_profiling_buffer_increase", kSwitch},
    {"--release_dynamic_tensors", kSwitch},
    {"--optimize_memory_for_large_tensors", ""},
    {"--enable_builtin_cast_constant_cache", kSwitch},
    {"--use_caching", kSwitch},
    // These shape LiteRT's own log.
    {"--verbose", kSwitch},
    {"--output_prefix", ""},
    {"--tensor_name_display_length", ""},
    {"--tensor_type_display_length", ""},
    {"--alloc_type_display_length", ""},
    // These are read only by back ends that Gearbox lacks.
    {"--allow_fp16", kSwitch},
    {"--min_nodes_per_partition", ""},
    {"--gpu_wait_type", ""},
    {"--coreml_version", ""},
    {"--hexagon_lib_path", ""},
    {"--hexagon_profiling", kSwitch},
    {"--disable_nnapi_cpu", kSwitch},
    {"--nnapi_accelerator_name", ""},
    {"--nnapi_allow_dynamic_dimensions", kSwitch},
    {"--nnapi_allow_fp16", kSwitch},
    {"--nnapi_execution_preference", ""},
    {"--nnapi_execution_priority", ""},
    {"--nnapi_support_library_path", ""},
    {"--nnapi_use_burst_mode", kSwitch},
    {"--ynnpack_consistent_arithmetic", kSwitch},
    {"--ynnpack_fast_math", kSwitch},
    {"--ynnpack_no_excess_precision", kSwitch},
    {"--ynnpack_static_shape", kSwitch},

    {"--use_coreml", kSwitch, kNoBackEnd},
    {"--use_hexagon", kSwitch, kNoBackEnd},
    {"--use_nnapi", kSwitch, kNoBackEnd},
    {"--use_ynnpack", kSwitch, kNoBackEnd},
    {"--output_proto_filepath", "", kNoProtobuf},
    {"--result_file_path", "", kNoProtobuf},
    {"--export_model_runtime_info", kSwitch, kSeeInspect},
    {"--model_runtime_info_output_file", "", kSeeInspect},
    {"--print_preinvoke_state", kSwitch, kSeeInspect},
    {"--print_postinvoke_state", kSwitch, kSeeInspect},
    {"--first_delegate_node_index", "0", kSeeDiagnose},
    {"--last_delegate_node_index", "2147483647", kSeeDiagnose},
    {"--disable_delegate_clustering", kSwitch, "nodes are always grouped into few partitions"},
    {"--gpu_invoke_loop_times", "1", "each timed run is one run of the model"},
    {"--xnnpack_runtime_flags", "0", "XNNPACK's runtime flags cannot be set"},
};

}  // namespace

void UnusedFlags::AddTo(Command& command) {
  values_.resize(std::size(kRows));
  for (size_t i = 0; i < values_.size(); ++i) {
    Argument& argument = command.Add(kRows[i].name, "TEXT", &values_[i].text, "");
    if (kRows[i].default_text == kSwitch) argument.target = &values_[i].truth;
    argument.is_hidden = true;
  }
}

absl::Status UnusedFlags::Check() const {
  for (size_t i = 0; i < values_.size(); ++i) {
    const auto& [truth, text] = values_[i];
    const bool is_changed = text ? *text != kRows[i].default_text : truth.value_or(false);
    if (is_changed && kRows[i].why_refused != nullptr) {
      return UsageError(absl::StrCat(kRows[i].name, " is not supported: ", kRows[i].why_refused));
    }
  }
  return absl::OkStatus();
}

}  // namespace gearbox::tools
