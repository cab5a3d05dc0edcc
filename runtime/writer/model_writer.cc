#include "runtime/writer/model_writer.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "runtime/c/views/op_name.h"
#include "runtime/writer/options_writer.h"
#include "runtime/writer/tensor_writer.h"

namespace gearbox::writer {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

constexpr uint32_t kSchemaVersion = 3;
constexpr size_t kDataAlignment = 16;
constexpr uint64_t kMaxFileBytes = FLATBUFFERS_MAX_BUFFER_SIZE - 1;
// A generous figure for the tables of one node with its options, or for those of the model.
constexpr uint64_t kTableBytes = 1024;

absl::Status CheckSize(uint64_t bytes) {
  if (bytes <= kMaxFileBytes) return absl::OkStatus();
  return OverLimit("the model would take about ", bytes,
                   " bytes, over a flatbuffer's limit of 2 GiB");
}

bool IsCustom(NodeToWrite node) {
  return node.registration->builtin_code == tflite::BuiltinOperator_CUSTOM;
}

std::string_view CustomName(NodeToWrite node) {
  return IsCustom(node) ? node.registration->custom_name : "";
}

std::string_view CustomOptions(NodeToWrite node) {
  if (!IsCustom(node) || node.node->custom_initial_data == nullptr) return {};
  return {static_cast<const char*>(node.node->custom_initial_data),
          static_cast<size_t>(node.node->custom_initial_data_size)};
}

// Its inputs that are present, its outputs and its intermediates. Temporaries are the host kernel's
// own business.
std::vector<int> TensorsOf(const TfLiteNode& node) {
  std::vector<int> indices;
  for (const int input : AsSpan(node.inputs)) {
    if (input != kTfLiteOptionalTensor) indices.push_back(input);
  }
  for (const TfLiteIntArray* list : {node.outputs, node.intermediates}) {
    indices.insert(indices.end(), AsSpan(list).begin(), AsSpan(list).end());
  }
  return indices;
}

// LiteRT does not mark an empty constant as one, since it has no buffer to tell it by.
bool HasFixedValue(TensorView tensor) {
  return (tensor.elements() == 0 && !tensor.is_dynamic()) ||
         (tensor.is_known_early() && (tensor.data<void>() != nullptr || tensor.is_sparse()));
}

Offset<flatbuffers::Vector<uint8_t>> WriteData(std::string_view data, FlatBufferBuilder& builder) {
  if (data.empty()) return 0;
  builder.ForceVectorAlignment(data.size(), 1, kDataAlignment);
  return builder.CreateVector(reinterpret_cast<const uint8_t*>(data.data()), data.size());
}

// Checked access to the host's tensors.
class HostTensors {
 public:
  explicit HostTensors(const TfLiteContext& context) : context_(context) {}

  TensorView operator[](int index) const { return TensorView(&context_.tensors[index]); }

  std::string Describe(int index) const {
    return absl::StrCat("tensor ", index, " '", (*this)[index].name(), "'");
  }

  // Covers the tensors that hold its scales and zero points too.
  absl::Status Check(int index) const {
    GEARBOX_RETURN_IF_ERROR(CheckAlone(index));
    for (const int held : QuantizationTensors((*this)[index])) {
      absl::Status status = CheckAlone(held);
      if (status.ok() &&
          (!HasFixedValue((*this)[held]) || !QuantizationTensors((*this)[held]).empty())) {
        status = Unsupported(Describe(held), " is not a plain constant");
      }
      if (!status.ok()) return At(absl::StrCat("the quantisation of ", Describe(index)), status);
    }
    return absl::OkStatus();
  }

 private:
  absl::Status CheckAlone(int index) const {
    if (index < 0 || static_cast<size_t>(index) >= context_.tensors_size) {
      return Invalid("tensor index ", index, " is out of range");
    }
    const absl::Status status = CheckTensor((*this)[index]);
    return status.ok() ? status : At(Describe(index), status);
  }

  const TfLiteContext& context_;
};

// For a node whose code and tensors are checked.
absl::StatusOr<WrittenOptions> WriteOptionsOf(const HostTensors& tensors, NodeToWrite node,
                                              FlatBufferBuilder& builder) {
  if (IsCustom(node)) return WrittenOptions{};
  const absl::Span<const int> inputs = AsSpan(node.node->inputs);
  const bool has_input = !inputs.empty() && inputs[0] != kTfLiteOptionalTensor;
  return WriteOptions(static_cast<tflite::BuiltinOperator>(node.registration->builtin_code),
                      node.registration->version, node.node->builtin_data,
                      has_input ? tensors[inputs[0]].rank() : 0, builder);
}

// All but its options, which are checked by writing them.
absl::Status CheckNode(const HostTensors& tensors, NodeToWrite node) {
  const int code = node.registration->builtin_code;
  if (code == tflite::BuiltinOperator_DELEGATE || node.node->delegate != nullptr) {
    return Unsupported("it belongs to a delegate");
  }
  if (code < 0 || code > tflite::BuiltinOperator_MAX) return Unsupported("its op is unknown");
  if (IsCustom(node) && node.registration->custom_name == nullptr) {
    return Invalid("its custom op has no name");
  }
  for (const int index : TensorsOf(*node.node)) GEARBOX_RETURN_IF_ERROR(tensors.Check(index));
  return absl::OkStatus();
}

// Works in two passes. The first chooses the tensors and bounds the file's size, so that a model
// that is too large is refused before any of it is copied.
class ModelWriter {
 public:
  ModelWriter(const TfLiteContext& context, absl::Span<const NodeToWrite> nodes,
              absl::Span<const int> inputs, absl::Span<const int> outputs)
      : tensors_(context), nodes_(nodes), inputs_(inputs), outputs_(outputs) {}

  absl::Status Plan();
  absl::StatusOr<std::string> Write() const;

 private:
  struct Entry {
    int source;
    uint32_t buffer = 0;
  };
  using Opcode = std::tuple<int32_t, int, std::string_view>;  // Code, version and custom name.

  static Opcode OpcodeOf(NodeToWrite node) {
    return {node.registration->builtin_code, node.registration->version, CustomName(node)};
  }

  absl::Status AtNode(size_t position, const absl::Status& status) const {
    return At(absl::StrCat("node ", position, " (", OpName(*nodes_[position].registration), ")"),
              status);
  }

  absl::Status PlanNode(NodeToWrite node);
  absl::Status CheckBoundary(int index) const;
  absl::Status Read(int index);
  void Add(int index, bool with_data);
  uint32_t AddBuffer(TensorView tensor);

  int Renumber(int index) const {
    return index == kTfLiteOptionalTensor ? index : file_indices_.find(index)->second;
  }
  Offset<flatbuffers::Vector<int>> WriteIndices(absl::Span<const int> indices,
                                                FlatBufferBuilder& builder) const;
  absl::StatusOr<Offset<tflite::Operator>> WriteNode(NodeToWrite node,
                                                     FlatBufferBuilder& builder) const;
  absl::StatusOr<Offset<tflite::SubGraph>> WriteSubgraph(FlatBufferBuilder& builder) const;
  std::vector<Offset<tflite::OperatorCode>> WriteOpcodes(FlatBufferBuilder& builder) const;

  HostTensors tensors_;
  absl::Span<const NodeToWrite> nodes_;
  absl::Span<const int> inputs_;
  absl::Span<const int> outputs_;

  std::vector<Entry> entries_;       // The file's tensors.
  std::map<int, int> file_indices_;  // By the context's indices.
  std::vector<std::string_view> buffers_ = {""};
  // By address and size, since tensors that share data in the host's file share it here.
  std::map<std::pair<const void*, size_t>, uint32_t> buffer_indices_;
  std::map<Opcode, uint32_t> opcode_indices_;
  uint64_t most_bytes_ = kTableBytes;
};

absl::Status ModelWriter::Plan() {
  for (const int input : inputs_) {
    GEARBOX_RETURN_IF_ERROR(At("inputs", CheckBoundary(input)));
    if (tensors_[input].is_sparse() || tensors_[input].blockwise() != nullptr) {
      return Invalid("inputs: ", tensors_.Describe(input),
                     " is sparse or quantised in blocks, which only a constant can be");
    }
    Add(input, /*with_data=*/false);
  }
  for (size_t position = 0; position < nodes_.size(); ++position) {
    const absl::Status status = PlanNode(nodes_[position]);
    if (!status.ok()) return AtNode(position, status);
  }
  for (const int output : outputs_) {
    GEARBOX_RETURN_IF_ERROR(At("outputs", CheckBoundary(output)));
    GEARBOX_RETURN_IF_ERROR(At("outputs", Read(output)));
  }
  most_bytes_ += sizeof(int) * (inputs_.size() + outputs_.size());
  return CheckSize(most_bytes_);
}

absl::Status ModelWriter::PlanNode(NodeToWrite node) {
  GEARBOX_RETURN_IF_ERROR(CheckNode(tensors_, node));
  for (const int input : AsSpan(node.node->inputs)) {
    if (input != kTfLiteOptionalTensor) GEARBOX_RETURN_IF_ERROR(Read(input));
  }
  for (const int output : AsSpan(node.node->outputs)) {
    if (file_indices_.count(output) > 0) {
      return Invalid("it writes ", tensors_.Describe(output),
                     ", which is an input or was used earlier");
    }
    // The host may have computed it while preparing, but the file's node computes it again.
    Add(output, /*with_data=*/false);
  }
  for (const int index : AsSpan(node.node->intermediates))
    Add(index, tensors_[index].is_constant());
  opcode_indices_.emplace(OpcodeOf(node), opcode_indices_.size());
  most_bytes_ += kTableBytes + CustomName(node).size() + CustomOptions(node).size();
  for (const TfLiteIntArray* list :
       {node.node->inputs, node.node->outputs, node.node->intermediates}) {
    most_bytes_ += sizeof(int) * AsSpan(list).size();
  }
  return absl::OkStatus();
}

absl::Status ModelWriter::CheckBoundary(int index) const {
  GEARBOX_RETURN_IF_ERROR(tensors_.Check(index));
  if (tensors_[index].type() != kTfLiteResource) return absl::OkStatus();
  return Unsupported(tensors_.Describe(index),
                     " is a resource, which means nothing to another interpreter");
}

absl::Status ModelWriter::Read(int index) {
  if (file_indices_.count(index) > 0) return absl::OkStatus();
  const TensorView tensor = tensors_[index];
  if (!tensor.is_variable() && !HasFixedValue(tensor)) {
    return Invalid(tensors_.Describe(index),
                   " is not an input, a constant, a variable or the output of an earlier node");
  }
  Add(index, /*with_data=*/!tensor.is_variable());
  return absl::OkStatus();
}

void ModelWriter::Add(int index, bool with_data) {
  std::vector<int> group = QuantizationTensors(tensors_[index]);
  group.push_back(index);
  for (const int member : group) {
    if (!file_indices_.emplace(member, entries_.size()).second) continue;
    const TensorView tensor = tensors_[member];
    entries_.push_back({member, with_data || member != index ? AddBuffer(tensor) : 0});
    most_bytes_ += DescriptionBytes(tensor);
  }
}

uint32_t ModelWriter::AddBuffer(TensorView tensor) {
  if (!tensor.is_known_early() || tensor.data<void>() == nullptr || tensor.bytes() == 0) return 0;
  const auto [entry, is_new] =
      buffer_indices_.emplace(std::pair(tensor.data<void>(), tensor.bytes()), buffers_.size());
  if (is_new) {
    buffers_.emplace_back(tensor.data<char>(), tensor.bytes());
    most_bytes_ += tensor.bytes() + 4 * kDataAlignment;  // With its table and its padding.
  }
  return entry->second;
}

Offset<flatbuffers::Vector<int>> ModelWriter::WriteIndices(absl::Span<const int> indices,
                                                           FlatBufferBuilder& builder) const {
  std::vector<int> renumbered;
  renumbered.reserve(indices.size());
  for (const int index : indices) renumbered.push_back(Renumber(index));
  return builder.CreateVector(renumbered);
}

absl::StatusOr<Offset<tflite::Operator>> ModelWriter::WriteNode(NodeToWrite node,
                                                                FlatBufferBuilder& builder) const {
  GEARBOX_ASSIGN_OR_RETURN(const WrittenOptions options, WriteOptionsOf(tensors_, node, builder));
  const auto custom_options = WriteData(CustomOptions(node), builder);
  const auto inputs = WriteIndices(AsSpan(node.node->inputs), builder);
  const auto outputs = WriteIndices(AsSpan(node.node->outputs), builder);
  const absl::Span<const int> inner = AsSpan(node.node->intermediates);
  const auto intermediates = inner.empty() ? 0 : WriteIndices(inner, builder);
  tflite::OperatorBuilder op(builder);
  op.add_opcode_index(opcode_indices_.find(OpcodeOf(node))->second);
  op.add_inputs(inputs);
  op.add_outputs(outputs);
  op.add_intermediates(intermediates);
  op.add_custom_options(custom_options);
  op.add_builtin_options_type(options.classic_type);
  op.add_builtin_options_2_type(options.later_type);
  if (options.later_type == tflite::BuiltinOptions2_NONE) {
    op.add_builtin_options(options.table);
  } else {
    op.add_builtin_options_2(options.table);
  }
  return op.Finish();
}

absl::StatusOr<Offset<tflite::SubGraph>> ModelWriter::WriteSubgraph(
    FlatBufferBuilder& builder) const {
  std::vector<Offset<tflite::Tensor>> tensors;
  tensors.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    tensors.push_back(WriteTensor(
        tensors_[entry.source], entry.buffer, [this](int index) { return Renumber(index); },
        builder));
  }
  std::vector<Offset<tflite::Operator>> operators;
  for (size_t position = 0; position < nodes_.size(); ++position) {
    const absl::StatusOr<Offset<tflite::Operator>> op = WriteNode(nodes_[position], builder);
    if (!op.ok()) return AtNode(position, op.status());
    operators.push_back(*op);
    // The plan leaves out options of any length, such as BUCKETIZE's boundaries.
    GEARBOX_RETURN_IF_ERROR(CheckSize(builder.GetSize()));
  }
  const auto tensor_list = builder.CreateVector(tensors);
  const auto inputs = WriteIndices(inputs_, builder);
  const auto outputs = WriteIndices(outputs_, builder);
  return tflite::CreateSubGraph(builder, tensor_list, inputs, outputs,
                                builder.CreateVector(operators));
}

std::vector<Offset<tflite::OperatorCode>> ModelWriter::WriteOpcodes(
    FlatBufferBuilder& builder) const {
  std::vector<Offset<tflite::OperatorCode>> opcodes(opcode_indices_.size());
  for (const auto& [opcode, index] : opcode_indices_) {
    const auto& [code, version, name] = opcode;
    const auto narrow_code = static_cast<int8_t>(
        std::min<int32_t>(code, tflite::BuiltinOperator_PLACEHOLDER_FOR_GREATER_OP_CODES));
    const bool is_custom = code == tflite::BuiltinOperator_CUSTOM;
    opcodes[index] = tflite::CreateOperatorCode(
        builder, narrow_code, is_custom ? builder.CreateString(name.data(), name.size()) : 0,
        version, static_cast<tflite::BuiltinOperator>(code));
  }
  return opcodes;
}

absl::StatusOr<std::string> ModelWriter::Write() const {
  FlatBufferBuilder builder(most_bytes_);
  // A flatbuffer is built from its end, so the data comes last in the file.
  std::vector<Offset<tflite::Buffer>> buffers;
  buffers.reserve(buffers_.size());
  for (const std::string_view data : buffers_) {
    buffers.push_back(tflite::CreateBuffer(builder, WriteData(data, builder)));
  }
  GEARBOX_ASSIGN_OR_RETURN(const Offset<tflite::SubGraph> subgraph, WriteSubgraph(builder));
  const auto opcodes = builder.CreateVector(WriteOpcodes(builder));
  const auto subgraphs = builder.CreateVector(&subgraph, 1);
  const auto buffer_list = builder.CreateVector(buffers);
  tflite::FinishModelBuffer(
      builder, tflite::CreateModel(builder, kSchemaVersion, opcodes, subgraphs, 0, buffer_list));
  GEARBOX_RETURN_IF_ERROR(CheckSize(builder.GetSize()));
  return std::string(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
}

}  // namespace
}  // namespace gearbox::writer

namespace gearbox {

bool CanWrite(const TfLiteContext& context, NodeToWrite node) {
  const writer::HostTensors tensors(context);
  flatbuffers::FlatBufferBuilder scratch;
  return writer::CheckNode(tensors, node).ok() &&
         writer::WriteOptionsOf(tensors, node, scratch).ok();
}

absl::StatusOr<std::string> WriteModel(const TfLiteContext& context,
                                       absl::Span<const NodeToWrite> nodes,
                                       absl::Span<const int> inputs,
                                       absl::Span<const int> outputs) {
  writer::ModelWriter model(context, nodes, inputs, outputs);
  GEARBOX_RETURN_IF_ERROR(model.Plan());
  return model.Write();
}

}  // namespace gearbox
