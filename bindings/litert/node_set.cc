#include "bindings/litert/node_set.h"

#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include "acceleration/isolation/protocol.h"
#include "base/fingerprint.h"
#include "base/status_macros.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/c/views/op_name.h"
#include "runtime/c/views/tensor_view.h"
#include "runtime/kernels/linked_kernels.h"
#include "runtime/writer/model_writer.h"

namespace gearbox::litert {
namespace {

// Resources lie in the host, out of a reference's reach.
bool UsesResources(const LooseNode& node) {
  const int code = node.registration.builtin_code;
  return code == kTfLiteBuiltinVarHandle || code == kTfLiteBuiltinReadVariable ||
         code == kTfLiteBuiltinAssignVariable ||
         (code >= kTfLiteBuiltinHashtable && code <= kTfLiteBuiltinHashtableSize);
}

bool CanRunAlone(Host& host, const tflite::OpResolver& kernels, const LooseNode& node) {
  const TfLiteRegistration& op = node.registration;
  return !UsesResources(node) && CanWrite(*host.context(), {&node.node, &op}) &&
         protocol::HasKernel(kernels, {op.builtin_code, OpName(op), op.version});
}

std::vector<int> IndicesOf(const std::vector<Port>& ports) {
  std::vector<int> indices;
  indices.reserve(ports.size());
  for (const Port& port : ports) indices.push_back(port.tensor_index);
  return indices;
}

struct WrittenModel {
  std::string bytes;
  ErrorCollector errors;
  std::unique_ptr<tflite::FlatBufferModel> model;
  std::shared_ptr<const tflite::OpResolver> kernels = LinkedKernelsToBuildWith();
};

}  // namespace

NodeSet::NodeSet(Host& host, int subgraph_index, LooseNodes nodes, const TfLiteIntArray* outputs)
    : nodes_(std::move(nodes)) {
  std::set<int> read;
  std::set<int> written;
  std::string name = absl::StrCat(subgraph_index);
  for (const auto& node : nodes_) {
    read.insert(AsSpan(node->node.inputs).begin(), AsSpan(node->node.inputs).end());
    written.insert(AsSpan(node->node.outputs).begin(), AsSpan(node->node.outputs).end());
    absl::StrAppend(&name, " ", node->index);
  }
  read.erase(kTfLiteOptionalTensor);
  written.erase(kTfLiteOptionalTensor);
  entry_.signature = Fingerprint(name);
  const auto port = [&host](int index) {
    return Port{std::string(TensorView(&host.tensor(index)).name()), index};
  };
  for (const int index : read) {
    const TfLiteAllocationType kind = host.tensor(index).allocation_type;
    if (written.count(index) != 0 || kind == kTfLiteMmapRo || kind == kTfLitePersistentRo) continue;
    entry_.inputs.push_back(port(index));
  }
  const absl::Span<const int> given = AsSpan(outputs);
  for (const int index : written) {
    const bool is_output = outputs == nullptr ? read.count(index) == 0
                                              : std::count(given.begin(), given.end(), index) > 0;
    if (is_output) entry_.outputs.push_back(port(index));
  }
  uses_resources_ = std::any_of(nodes_.begin(), nodes_.end(),
                                [](const auto& node) { return UsesResources(*node); });
}

LooseNodes NodeSet::WithReference(Host& host, LooseNodes nodes) {
  const std::shared_ptr<const tflite::OpResolver> kernels = LinkedKernelsToBuildWith();
  const auto lacks_one = [&](const auto& node) { return !CanRunAlone(host, *kernels, *node); };
  nodes.erase(std::remove_if(nodes.begin(), nodes.end(), lacks_one), nodes.end());
  return nodes;
}

bool NodeSet::HasReference(Host& host) const {
  return !nodes_.empty() && WithReference(host, nodes_).size() == nodes_.size();
}

EntryShapes NodeSet::PresentShapes(Host& host) const {
  EntryShapes graph = {entry_};
  for (size_t position = 0; position < entry_.inputs.size(); ++position) {
    const absl::Span<const int> dims =
        AsSpan(host.tensor(entry_.inputs[position].tensor_index).dims);
    graph.shapes[position].assign(dims.begin(), dims.end());
  }
  return graph;
}

absl::StatusOr<ReferenceModel> NodeSet::Write(Host& host) const {
  if (!HasReference(host)) return Unsupported("Gearbox's CPU kernels cannot run these nodes");
  std::vector<NodeToWrite> nodes;
  nodes.reserve(nodes_.size());
  for (const auto& node : nodes_) nodes.push_back({&node->node, &node->registration});
  const auto file = std::make_shared<WrittenModel>();
  absl::StatusOr<std::string> bytes =
      WriteModel(*host.context(), nodes, IndicesOf(entry_.inputs), IndicesOf(entry_.outputs));
  if (!bytes.ok()) return Unsupported(bytes.status().message());
  file->bytes = *std::move(bytes);
  file->model = tflite::FlatBufferModel::BuildFromBuffer(file->bytes.data(), file->bytes.size(),
                                                         &file->errors);
  if (file->model == nullptr) return Unsupported(file->errors.Take());
  const InterpreterParts parts = {file->model.get(), file->kernels.get()};
  const auto built = DelegatedInterpreter::Create(parts);
  if (!built.ok()) return Unsupported(built.status().message());
  GEARBOX_ASSIGN_OR_RETURN(EntryPoint entry, (*built)->Find(""));
  return ReferenceModel{parts, {std::move(entry), PresentShapes(host).shapes}, file};
}

}  // namespace gearbox::litert
