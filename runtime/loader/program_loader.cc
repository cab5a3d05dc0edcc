// Builds a Program from a verified model.
//
// FlatBuffers' verifier shows only that offsets stay within the file. Indices, sizes and the flow
// of data are still untrusted. So the loader builds each subgraph through the same checked calls
// that an app would use, and then checks the signatures and the calls between subgraphs. Constants
// are not copied: tensors point into the file. An op without a kernel is no error here, because a
// delegate may still take it.
//
// A composite op is replaced by the nodes of its decomposition, whose inner tensors are appended to
// the caller's. A decomposition that nothing calls after that stays an empty subgraph.

#include "runtime/loader/program_loader.h"

#include <algorithm>
#include <climits>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "runtime/c/builtin_op_data.h"
#include "runtime/c/views/op_name.h"
#include "runtime/core/unresolved_op.h"
#include "runtime/kernels/framework/registration.h"
#include "runtime/loader/call_graph.h"
#include "runtime/loader/composites.h"
#include "runtime/loader/options_reader.h"
#include "runtime/loader/tensor_reader.h"
#include "schema/model_generated.h"

namespace gearbox::loader {
namespace {

constexpr size_t kMaxSubgraphs = 1 << 16;
// Beyond these, composites stay calls. The second counts nodes and tensors in the whole model.
constexpr int kMaxInlineDepth = 8;
constexpr size_t kMaxInlinedItems = 1 << 18;

// A subgraph of the file, and where its nodes go.
struct Scope {
  const tflite::SubGraph& source;
  core::Subgraph& subgraph;
  int depth = 0;             // Of inlining.
  std::vector<int> tensors;  // For each of the source's: its index in the subgraph.
};

absl::StatusOr<std::vector<int>> Renumber(const Scope& scope, absl::Span<const int> indices) {
  std::vector<int> result(indices.begin(), indices.end());
  for (int& index : result) {
    if (index < 0) continue;
    if (static_cast<size_t>(index) >= scope.tensors.size()) {
      return Invalid("tensor index ", index, " is out of range: there are ", scope.tensors.size(),
                     " tensors");
    }
    index = scope.tensors[index];
  }
  return result;
}

class Loader {
 public:
  Loader(ModelFile& file, const tflite::OpResolver& resolver, core::Program& program)
      : file_(file), model_(file.model()), resolver_(resolver), program_(program) {}

  absl::Status Load();
  bool lacks_builtin() const { return lacks_builtin_; }

 private:
  absl::Status LoadSubgraphs();
  absl::Status LoadSubgraph(const tflite::SubGraph& source, core::Subgraph& subgraph);
  absl::Status LoadTensors(Scope& scope);
  absl::Status LoadNodes(const Scope& scope);
  absl::Status LoadNode(const tflite::Operator& op, const TfLiteRegistration& registration,
                        const Scope& scope);
  absl::StatusOr<bool> TryToInline(const tflite::Operator& op, const Scope& caller);
  absl::StatusOr<TfLiteRegistration> Resolve(uint32_t opcode_index);
  absl::Status LoadSignature(const tflite::SignatureDef& source);
  absl::Status LoadNames(const flatbuffers::Vector<flatbuffers::Offset<tflite::TensorMap>>* source,
                         const std::vector<int>& allowed, std::map<std::string, uint32_t>& names);

  ModelFile& file_;
  const tflite::Model& model_;
  const tflite::OpResolver& resolver_;
  core::Program& program_;
  ExternalBuffers external_;
  bool lacks_builtin_ = false;
  size_t inlined_items_ = 0;
};

// An empty constant has no buffer to tell it by. It is an empty tensor that nothing writes.
void MarkEmptyConstants(core::Graph& graph) {
  std::vector<bool> written(graph.tensors.size());
  for (const int input : graph.inputs) written[input] = true;
  for (const core::Node& node : graph.nodes) {
    for (const int output : AsSpan(node.first.outputs)) written[output] = true;
  }
  for (int index = 0; index < graph.tensors.size(); ++index) {
    TfLiteTensor& tensor = graph.tensors[index];
    const absl::Span<const int> dims = AsSpan(tensor.dims);
    if (!written[index] && !tensor.is_variable && std::count(dims.begin(), dims.end(), 0) > 0) {
      tensor.allocation_type = kTfLiteMmapRo;
    }
  }
}

absl::Status Loader::Load() {
  const size_t count = SizeOf(model_.subgraphs());
  if (count == 0) return Invalid("the model has no subgraph");
  if (count > kMaxSubgraphs) {
    return OverLimit("the model is over the limit of ", kMaxSubgraphs, " subgraphs");
  }
  GEARBOX_ASSIGN_OR_RETURN(program_.metadata, file_.Metadata());
  GEARBOX_ASSIGN_OR_RETURN(external_, FindExternalBuffers(file_));
  for (size_t index = 1; index < count; ++index) program_.AddSubgraph();
  GEARBOX_RETURN_IF_ERROR(LoadSubgraphs());
  for (size_t index = 0; index < SizeOf(model_.signature_defs()); ++index) {
    const tflite::SignatureDef& signature = *model_.signature_defs()->Get(index);
    const absl::Status status = LoadSignature(signature);
    if (!status.ok()) {
      return At(absl::StrCat("signature '", TextOf(signature.signature_key()), "'"), status);
    }
  }
  return CheckCallGraph(program_);
}

absl::Status Loader::LoadSubgraphs() {
  std::vector<bool> is_left_out = FindDecompositions(model_);
  std::vector<int> queue;
  for (int index = 0; index < program_.subgraph_count(); ++index) {
    if (!is_left_out[index]) queue.push_back(index);
  }
  for (size_t next = 0; next < queue.size(); ++next) {
    const int index = queue[next];
    core::Subgraph& subgraph = *program_.subgraph(index);
    const absl::Status status = LoadSubgraph(*model_.subgraphs()->Get(index), subgraph);
    if (!status.ok()) return index == 0 ? status : At(absl::StrCat("subgraph ", index), status);
    for (const core::Node& node : subgraph.graph().nodes) {
      for (const int callee : core::CalledSubgraphs(node)) {
        if (program_.subgraph(callee) == nullptr || !is_left_out[callee]) continue;
        is_left_out[callee] = false;
        queue.push_back(callee);
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Loader::LoadSubgraph(const tflite::SubGraph& source, core::Subgraph& subgraph) {
  const absl::Span<const int> inputs = Items(source.inputs());
  const absl::Span<const int> outputs = Items(source.outputs());
  GEARBOX_RETURN_IF_ERROR(
      file_.CountCopied(SizeOf(source.name()) + inputs.size() + outputs.size()));
  subgraph.set_name(TextOf(source.name()));
  Scope scope = {source, subgraph, 0, std::vector<int>(SizeOf(source.tensors()), -1)};
  GEARBOX_RETURN_IF_ERROR(LoadTensors(scope));
  GEARBOX_RETURN_IF_ERROR(
      At("inputs", subgraph.SetTensorList(&core::Graph::inputs, {inputs.begin(), inputs.end()})));
  GEARBOX_RETURN_IF_ERROR(At(
      "outputs", subgraph.SetTensorList(&core::Graph::outputs, {outputs.begin(), outputs.end()})));
  GEARBOX_RETURN_IF_ERROR(LoadNodes(scope));
  MarkEmptyConstants(subgraph.graph());
  return subgraph.CheckStructure();
}

// Adds those that have no index yet.
absl::Status Loader::LoadTensors(Scope& scope) {
  core::Subgraph& subgraph = scope.subgraph;
  int next = subgraph.tensors().size();
  GEARBOX_RETURN_IF_ERROR(subgraph.AddTensors(
      static_cast<int>(std::count(scope.tensors.begin(), scope.tensors.end(), -1))));
  std::vector<int> variables;
  for (size_t index = 0; index < scope.tensors.size(); ++index) {
    if (scope.tensors[index] >= 0) continue;
    const tflite::Tensor& tensor = *scope.source.tensors()->Get(index);
    TfLiteTensor description{};
    absl::Status status = ReadTensor(tensor, file_, external_, description);
    if (status.ok()) {
      status = subgraph.DefineTensor(next, description);
    } else {
      TfLiteTensorFree(&description);
    }
    if (!status.ok()) {
      return At(absl::StrCat("tensor ", index, " '", TextOf(tensor.name()), "'"), status);
    }
    if (tensor.is_variable()) variables.push_back(next);
    scope.tensors[index] = next++;
  }
  // What is inlined has no variables.
  if (scope.depth > 0) return absl::OkStatus();
  return subgraph.SetTensorList(&core::Graph::variables, std::move(variables));
}

absl::Status Loader::LoadNodes(const Scope& scope) {
  for (size_t index = 0; index < SizeOf(scope.source.operators()); ++index) {
    const tflite::Operator& op = *scope.source.operators()->Get(index);
    const absl::StatusOr<TfLiteRegistration> registration = Resolve(op.opcode_index());
    if (!registration.ok()) return At(absl::StrCat("node ", index), registration.status());
    const absl::Status status = LoadNode(op, *registration, scope);
    if (!status.ok()) {
      return At(absl::StrCat("node ", index, " (", OpName(*registration), ")"), status);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Loader::TryToInline(const tflite::Operator& op, const Scope& caller) {
  if (caller.depth == kMaxInlineDepth || inlined_items_ > kMaxInlinedItems) return false;
  const int index = DecompositionToInline(model_, caller.source, op);
  if (index < 0) {
    // Looking costs time too.
    inlined_items_ += kMaxInlinedItems / 256;
    return false;
  }
  const tflite::SubGraph& source = *model_.subgraphs()->Get(index);
  inlined_items_ += SizeOf(source.tensors()) + SizeOf(source.operators());
  Scope scope = {source, caller.subgraph, caller.depth + 1,
                 std::vector<int>(SizeOf(source.tensors()), -1)};
  const auto bind = [&](absl::Span<const int> inner, absl::Span<const int> outer) {
    for (size_t at = 0; at < inner.size(); ++at)
      scope.tensors[inner[at]] = caller.tensors[outer[at]];
  };
  bind(Items(source.inputs()), Items(op.inputs()));
  bind(Items(source.outputs()), Items(op.outputs()));
  absl::Status status = LoadTensors(scope);
  if (status.ok()) status = LoadNodes(scope);
  if (!status.ok()) return At(absl::StrCat("subgraph ", index), status);
  return true;
}

absl::StatusOr<TfLiteRegistration> Loader::Resolve(uint32_t opcode_index) {
  if (opcode_index >= SizeOf(model_.operator_codes())) {
    return Invalid("operator code index ", opcode_index, " is out of range");
  }
  const tflite::OperatorCode& opcode = *model_.operator_codes()->Get(opcode_index);
  const auto code = static_cast<tflite::BuiltinOperator>(
      std::max<int32_t>(opcode.deprecated_builtin_code(), opcode.builtin_code()));
  if (code == tflite::BuiltinOperator_DELEGATE) return Invalid("a model cannot hold a DELEGATE op");
  const bool is_custom = code == tflite::BuiltinOperator_CUSTOM;
  if (is_custom && opcode.custom_code() == nullptr) return Invalid("its custom op has no name");
  GEARBOX_RETURN_IF_ERROR(file_.CountCopied(SizeOf(opcode.custom_code())));
  const char* custom_name = is_custom ? opcode.custom_code()->c_str() : nullptr;

  const TfLiteRegistration* found = is_custom ? resolver_.FindOp(custom_name, opcode.version())
                                              : resolver_.FindOp(code, opcode.version());
  lacks_builtin_ = lacks_builtin_ || (found == nullptr && !is_custom);
  TfLiteRegistration registration = found == nullptr ? *core::UnresolvedOp() : *found;
  registration.builtin_code = code;
  registration.version = opcode.version();
  // The model's copy of the name, since the resolver need not outlive the interpreter.
  registration.custom_name = custom_name;
  return registration;
}

absl::Status Loader::LoadNode(const tflite::Operator& op, const TfLiteRegistration& registration,
                              const Scope& scope) {
  GEARBOX_RETURN_IF_ERROR(
      file_.CountCopied(SizeOf(op.inputs()) + SizeOf(op.outputs()) + SizeOf(op.intermediates())));
  // An app that has registered its own kernel for composites keeps them.
  if (registration.builtin_code == tflite::BuiltinOperator_STABLEHLO_COMPOSITE &&
      kernels::SignatureOf(registration) != nullptr) {
    GEARBOX_ASSIGN_OR_RETURN(const bool is_inlined, TryToInline(op, scope));
    if (is_inlined) return absl::OkStatus();
  }
  GEARBOX_ASSIGN_OR_RETURN(const auto inputs, Renumber(scope, Items(op.inputs())));
  GEARBOX_ASSIGN_OR_RETURN(const auto outputs, Renumber(scope, Items(op.outputs())));
  GEARBOX_ASSIGN_OR_RETURN(const auto intermediates, Renumber(scope, Items(op.intermediates())));
  core::NodeDefinition node = {inputs, outputs, intermediates};
  node.registration = registration;
  if (registration.builtin_code != tflite::BuiltinOperator_CUSTOM) {
    GEARBOX_ASSIGN_OR_RETURN(
        node.builtin_data,
        ReadOptions(static_cast<tflite::BuiltinOperator>(registration.builtin_code), op));
    // The version is all that tells a delegate to look for this option.
    const tflite::FullyConnectedOptions* product = op.builtin_options_as_FullyConnectedOptions();
    if (product != nullptr && SizeOf(product->quant_spec()) > 0) {
      node.registration.version =
          std::max<int>(registration.version, kTfLiteFirstVersionWithQuantSpec);
    }
  } else if (op.custom_options() == nullptr && op.large_custom_options_offset() > 1) {
    GEARBOX_ASSIGN_OR_RETURN(node.custom_options, file_.Range(op.large_custom_options_offset(),
                                                              op.large_custom_options_size()));
    if (node.custom_options.size() > INT_MAX) return OverLimit("its options are over 2 GiB");
  } else {
    const absl::Span<const uint8_t> options = Items(op.custom_options());
    node.custom_options = {reinterpret_cast<const char*>(options.data()), options.size()};
  }
  return scope.subgraph.AddNode(std::move(node));
}

absl::Status Loader::LoadSignature(const tflite::SignatureDef& source) {
  GEARBOX_RETURN_IF_ERROR(file_.CountCopied(SizeOf(source.signature_key())));
  core::Signature signature{TextOf(source.signature_key()),
                            static_cast<int>(source.subgraph_index())};
  core::Subgraph* subgraph = program_.subgraph(signature.subgraph_index);
  if (subgraph == nullptr) {
    return Invalid("subgraph index ", source.subgraph_index(), " is out of range");
  }
  const core::Graph& graph = subgraph->graph();
  signature.fault = At("inputs", LoadNames(source.inputs(), graph.inputs, signature.inputs));
  signature.fault.Update(
      At("outputs", LoadNames(source.outputs(), graph.outputs, signature.outputs)));
  if (absl::IsResourceExhausted(signature.fault)) return signature.fault;
  if (!signature.fault.ok()) {
    signature.inputs.clear();
    signature.outputs.clear();
  }
  program_.signatures.push_back(std::move(signature));
  return absl::OkStatus();
}

absl::Status Loader::LoadNames(
    const flatbuffers::Vector<flatbuffers::Offset<tflite::TensorMap>>* source,
    const std::vector<int>& allowed, std::map<std::string, uint32_t>& names) {
  GEARBOX_RETURN_IF_ERROR(file_.CountCopied(allowed.size()));
  std::vector<int> sorted = allowed;
  std::sort(sorted.begin(), sorted.end());
  for (size_t index = 0; index < SizeOf(source); ++index) {
    const tflite::TensorMap& entry = *source->Get(index);
    GEARBOX_RETURN_IF_ERROR(file_.CountCopied(SizeOf(entry.name())));
    if (!std::binary_search(sorted.begin(), sorted.end(), static_cast<int>(entry.tensor_index()))) {
      return Invalid("'", TextOf(entry.name()), "' names tensor ", entry.tensor_index(),
                     ", which is not among the subgraph's");
    }
    if (!names.emplace(TextOf(entry.name()), entry.tensor_index()).second) {
      return Invalid("'", TextOf(entry.name()), "' is named twice");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> LoadProgram(ModelFile& file, const tflite::OpResolver& resolver,
                                 core::Program& program) {
  Loader loader(file, resolver, program);
  GEARBOX_RETURN_IF_ERROR(loader.Load());
  return loader.lacks_builtin();
}

}  // namespace gearbox::loader
