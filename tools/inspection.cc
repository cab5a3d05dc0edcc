#include "tools/inspection.h"

#include <algorithm>
#include <tuple>

#include "acceleration/execution/lenient_resolver.h"
#include "base/status_macros.h"
#include "configuration/delegate_registry.h"
#include "configuration/settings.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/c/views/op_name.h"
#include "runtime/interpreter_builder.h"
#include "schema/configuration_generated.h"

namespace gearbox::tools {
namespace {

struct RefusalLog : DelegateObserver {
  void OnNodeRefused(const TfLiteContext* subgraph, int node_index,
                     std::string_view reason) override {
    reasons[subgraph][node_index] = reason;
  }

  std::map<const TfLiteContext*, std::map<int, std::string>> reasons;
};

bool HasKernel(const tflite::OpResolver& kernels, const TfLiteRegistration& op) {
  if (op.builtin_code == kTfLiteBuiltinCustom) {
    return op.custom_name != nullptr && kernels.FindOp(op.custom_name, op.version) != nullptr;
  }
  const auto code = static_cast<tflite::BuiltinOperator>(op.builtin_code);
  return kernels.FindOp(code, op.version) != nullptr;
}

}  // namespace

std::vector<std::string> SelfContainedPlugins() {
  const std::vector<std::string> linked = PluginRegistry::Global().Names();
  std::vector<std::string> names;
  for (const tflite::Delegate delegate : tflite::EnumValuesDelegate()) {
    tflite::TFLiteSettingsT settings;
    settings.delegate = delegate;
    std::string name = PluginNameFor(Settings::Pack(settings).tflite_settings()).value_or("");
    if (std::binary_search(linked.begin(), linked.end(), name)) names.push_back(std::move(name));
  }
  return names;
}

absl::StatusOr<std::unique_ptr<Inspection>> Inspection::Open(const ModelArgument& model) {
  auto self = std::make_unique<Inspection>();
  GEARBOX_ASSIGN_OR_RETURN(self->model_, model.Open());
  GEARBOX_RETURN_IF_ERROR(At(model.place(), self->Build(self->interpreter_)));
  return self;
}

absl::Status Inspection::Build(std::unique_ptr<tflite::Interpreter>& interpreter) {
  errors_.Take();
  const LenientResolver resolver(kernels_);
  if (tflite::InterpreterBuilder(*model_, resolver, &errors_)(&interpreter) != kTfLiteOk) {
    return Invalid(errors_.Take());
  }
  return absl::OkStatus();
}

std::vector<OpUse> Inspection::Ops() const {
  std::map<std::tuple<std::string, int, bool>, int> counts;
  for (int subgraph = 0; subgraph < static_cast<int>(interpreter_->subgraphs_size()); ++subgraph) {
    const int nodes = FindPlacement(*interpreter_, nullptr, subgraph).total_nodes;
    for (int node = 0; node < nodes; ++node) {
      const TfLiteRegistration& op = interpreter_->node_and_registration(subgraph, node)->second;
      ++counts[{OpName(op), op.version, HasKernel(kernels_, op)}];
    }
  }
  std::vector<OpUse> ops;
  ops.reserve(counts.size());
  for (const auto& [key, count] : counts) {
    ops.push_back({std::get<0>(key), std::get<1>(key), std::get<2>(key), count});
  }
  std::sort(ops.begin(), ops.end(), [](const OpUse& a, const OpUse& b) {
    return std::tie(b.count, a.name, a.version) < std::tie(a.count, b.name, b.version);
  });
  return ops;
}

std::string Inspection::CpuProblem() {
  errors_.Take();
  std::unique_ptr<tflite::Interpreter> interpreter;
  const bool runs =
      tflite::InterpreterBuilder(*model_, kernels_, &errors_)(&interpreter) == kTfLiteOk &&
      interpreter->AllocateTensors() == kTfLiteOk;
  return runs ? "" : errors_.Take();
}

PluginVerdict Inspection::Try(const std::string& plugin_name) {
  PluginVerdict verdict{plugin_name};
  verdict.error = std::string(Apply(verdict).message());
  return verdict;
}

absl::Status Inspection::Apply(PluginVerdict& verdict) {
  const auto log = std::make_shared<RefusalLog>();
  PluginContext context;
  context.observer = log;
  GEARBOX_ASSIGN_OR_RETURN(
      const auto plugin,
      PluginRegistry::Global().Create(verdict.plugin, Settings().tflite_settings(), context));
  GEARBOX_ASSIGN_OR_RETURN(const auto delegate, CreateDelegate(*plugin));
  std::unique_ptr<tflite::Interpreter> interpreter;
  GEARBOX_RETURN_IF_ERROR(Build(interpreter));
  const bool applied = interpreter->ModifyGraphWithDelegate(delegate.get()) == kTfLiteOk;
  for (int subgraph = 0; subgraph < static_cast<int>(interpreter->subgraphs_size()); ++subgraph) {
    for (const auto& [node, reason] : log->reasons[interpreter->subgraph_context(subgraph)]) {
      if (const auto* refused = interpreter->node_and_registration(subgraph, node)) {
        verdict.refusals.push_back({subgraph, node, OpName(refused->second), reason});
      }
    }
    if (applied)
      verdict.placements.push_back(FindPlacement(*interpreter, delegate.get(), subgraph));
  }
  return applied ? absl::OkStatus() : Invalid("it cannot be applied: ", errors_.Take());
}

}  // namespace gearbox::tools
