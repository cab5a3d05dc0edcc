#include <memory>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "acceleration/execution/entry_point.h"
#include "base/json.h"
#include "base/status_macros.h"
#include "configuration/delegate_registry.h"
#include "runtime/c/views/tensor_view.h"
#include "tools/file_description.h"
#include "tools/inspection.h"
#include "tools/subcommands.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

using Rows = std::vector<std::vector<std::string>>;

struct InspectFlags {
  ModelArgument model;
  std::vector<std::string> plugins;
  bool json = false;
};

// Each function below appends its part to `text`, and returns the same part as JSON.

std::string Indented(absl::string_view message) {
  std::string text;
  for (const absl::string_view line : absl::StrSplit(message, '\n')) {
    absl::StrAppend(&text, "  ", Printable(line), "\n");
  }
  return text;
}

// "0-4, 7, 9-10".
std::string Ranges(const std::vector<int>& nodes) {
  std::string text;
  for (size_t first = 0, last = 0; first < nodes.size(); first = ++last) {
    while (last + 1 < nodes.size() && nodes[last + 1] == nodes[last] + 1) ++last;
    absl::StrAppend(&text, first == 0 ? "" : ", ", nodes[first]);
    if (last > first) absl::StrAppend(&text, "-", nodes[last]);
  }
  return text;
}

std::string InSubgraph(int subgraph) {
  return subgraph == 0 ? "" : absl::StrCat(" of subgraph ", subgraph);
}

Json DescribePorts(const tflite::Interpreter& interpreter, int subgraph,
                   const std::vector<Port>& ports, std::string& text) {
  Json list = Json::Array();
  Rows rows;
  for (const Port& port : ports) {
    const TensorView tensor(interpreter.tensor(subgraph, port.tensor_index));
    const auto dims = AsSpan(tensor.raw()->dims);
    const auto signature = AsSpan(tensor.raw()->dims_signature);
    Json entry = Json::Object();
    entry.Set("name", port.name);
    entry.Set("type", TypeName(tensor.type()));
    entry.Set("shape", Json::ArrayOf(dims));
    entry.Set("shape_signature", Json::ArrayOf(signature.empty() ? dims : signature));
    std::vector<std::string> notes;
    if (!signature.empty() && signature != dims) {
      notes.push_back(absl::StrCat("resizable as [", absl::StrJoin(signature, ", "), "]"));
    }
    if (tensor.is_per_channel()) {
      notes.emplace_back("quantised per channel");
    } else if (tensor.is_quantized()) {
      entry.Set("scale", double{tensor.scale()});
      entry.Set("zero_point", tensor.zero_point());
      notes.push_back(absl::StrCat("scale ", tensor.scale(), ", zero point ", tensor.zero_point()));
    }
    list.Append(std::move(entry));
    rows.push_back({absl::StrCat(rows.size()), port.name, TypeName(tensor.type()),
                    tensor.shape().ToString(), absl::StrJoin(notes, "; ")});
  }
  text += rows.empty() ? "  none\n" : Table(rows);
  return list;
}

Json DescribeEntryPoint(const tflite::Interpreter& interpreter, const EntryPoint& entry,
                        std::string& text) {
  const int subgraph = entry.subgraph_index;
  Json json = Json::Object();
  std::string of;
  if (!entry.signature.empty()) {
    of = absl::StrCat(" of signature '", Printable(entry.signature), "'");
    json.Set("key", entry.signature);
    json.Set("subgraph", subgraph);
  }
  absl::StrAppend(&text, "Inputs", of, ":\n");
  json.Set("inputs", DescribePorts(interpreter, subgraph, entry.inputs, text));
  absl::StrAppend(&text, "Outputs", of, ":\n");
  json.Set("outputs", DescribePorts(interpreter, subgraph, entry.outputs, text));
  return json;
}

Json DescribeOps(const Inspection& inspection, std::string& text) {
  Json list = Json::Array();
  Rows rows;
  for (const OpUse& op : inspection.Ops()) {
    list.Append(Json::Object({{"op", op.name},
                              {"version", op.version},
                              {"count", op.count},
                              {"cpu_kernel", op.has_kernel}}));
    rows.push_back({absl::StrCat(op.count), op.name, absl::StrCat("version ", op.version),
                    op.has_kernel ? "" : "no CPU kernel"});
  }
  const auto subgraphs = static_cast<int64_t>(inspection.interpreter().subgraphs_size());
  absl::StrAppend(&text, "Ops, in ", Counted(subgraphs, "subgraph"), ":\n", Table(rows));
  return list;
}

Json DescribePartitions(const PluginVerdict& verdict, std::string& text) {
  Json list = Json::Array();
  for (int subgraph = 0; subgraph < static_cast<int>(verdict.placements.size()); ++subgraph) {
    for (const std::vector<int>& nodes : verdict.placements[subgraph].partitions) {
      Json entry = Json::Object();
      entry.Set("subgraph", subgraph);
      entry.Set("nodes", Json::ArrayOf(nodes));
      list.Append(std::move(entry));
      absl::StrAppend(&text, "  partition", InSubgraph(subgraph), ": ", Ranges(nodes), "\n");
    }
  }
  return list;
}

Json DescribeRefusals(const PluginVerdict& verdict, std::string& text) {
  Json list = Json::Array();
  for (const Refusal& refusal : verdict.refusals) {
    list.Append(Json::Object({{"subgraph", refusal.subgraph},
                              {"node", refusal.node},
                              {"op", refusal.op},
                              {"reason", refusal.reason}}));
    absl::StrAppend(&text, "  refuses node ", refusal.node, InSubgraph(refusal.subgraph), " (",
                    Printable(refusal.op), "): ", Printable(refusal.reason), "\n");
  }
  return list;
}

Json DescribePlugin(const PluginVerdict& verdict, int total_nodes, std::string& text) {
  const int delegated = verdict.placements.empty() ? 0 : verdict.placements[0].delegated_nodes;
  absl::StrAppend(&text, verdict.plugin, " takes ", delegated, " of ", Counted(total_nodes, "node"),
                  verdict.placements.size() > 1 ? " in the primary subgraph" : "", ":\n",
                  verdict.error.empty() ? "" : Indented(verdict.error));
  Json json = Json::Object();
  json.Set("plugin", verdict.plugin);
  json.Set("error", verdict.error.empty() ? Json::Null() : Json(verdict.error));
  json.Set("delegated_nodes", delegated);
  json.Set("partitions", DescribePartitions(verdict, text));
  json.Set("refused", DescribeRefusals(verdict, text));
  return json;
}

absl::Status Inspect(const InspectFlags& flags) {
  std::string text;
  const absl::StatusOr<Bundle> bundle = Bundle::FromFile(flags.model.path);
  Json files = bundle.ok() ? DescribeFiles(*bundle, text) : Json::Array();
  if (flags.model.name.empty() && bundle.ok() && HoldsSeveralModels(*bundle)) {
    Print(flags.json ? Json::Object({{"files", std::move(files)}}).ToString()
                     : text + "To see one of the models, add --model NAME.\n");
    return absl::OkStatus();
  }
  GEARBOX_ASSIGN_OR_RETURN(const auto inspection, Inspection::Open(flags.model));
  if (!bundle.ok()) PrintMessage("warning", bundle.status().message());
  const tflite::Interpreter& interpreter = inspection->interpreter();
  Json metadata = DescribeMetadata(inspection->model(), text);
  GEARBOX_ASSIGN_OR_RETURN(const EntryPoint primary, FindEntryPoint(interpreter, ""));
  Json report = DescribeEntryPoint(interpreter, primary, text);

  Json signatures = Json::Array();
  for (const std::string* key : interpreter.signature_keys()) {
    if (const auto entry = FindEntryPoint(interpreter, *key); entry.ok() && !key->empty()) {
      signatures.Append(DescribeEntryPoint(interpreter, *entry, text));
    }
  }
  report.Set("signatures", std::move(signatures));
  report.Set("ops", DescribeOps(*inspection, text));
  const int total_nodes = FindPlacement(interpreter, nullptr).total_nodes;
  report.Set("total_nodes", total_nodes);

  const std::string problem = inspection->CpuProblem();
  report.Set("cpu_error", problem.empty() ? Json::Null() : Json(problem));
  text += problem.empty() ? "The CPU kernels can run this model.\n"
                          : "The CPU kernels cannot run this model:\n" + Indented(problem);
  Json plugins = Json::Array();
  for (const std::string& name : flags.plugins.empty() ? SelfContainedPlugins() : flags.plugins) {
    plugins.Append(DescribePlugin(inspection->Try(name), total_nodes, text));
  }
  report.Set("plugins", std::move(plugins));
  report.Set("files", std::move(files));
  report.Set("metadata", std::move(metadata));
  Print(flags.json ? report.ToString() : text);
  return absl::OkStatus();
}

}  // namespace

void AddInspectCommand(Command& gearbox) {
  const auto flags = std::make_shared<InspectFlags>();
  Command& command = gearbox.AddSubcommand(
      "inspect", "List a model's inputs, outputs and ops, and what each back end would take");
  flags->model.AddTo(command);
  command.Add("--plugin", "NAME", &flags->plugins, "Ask only this plugin; may be repeated")
      .OneOf(PluginRegistry::Global().Names());
  command.Add("--json", "", &flags->json, "Print one JSON object instead of text");
  command.footer = "Nothing is run, so this also describes a model that cannot run, and says why.";
  command.action = [flags] { return Inspect(*flags); };
}

}  // namespace gearbox::tools
