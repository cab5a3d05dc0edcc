#include "tests/support/model_writer.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flatbuffers/idl.h"
#include "flatbuffers/util.h"
#include "runtime/interpreter_builder.h"
#include "runtime/kernels/register.h"

namespace gearbox::testing {
namespace {

template <typename Range>
std::string List(const Range& items) {
  return absl::StrCat("[", absl::StrJoin(items, ","), "]");
}

void Require(bool parsed, const flatbuffers::Parser& parser) {
  if (parsed) return;
  std::fprintf(stderr, "cannot write the model: %s\n", parser.error_.c_str());
  std::abort();
}

flatbuffers::Parser& SchemaParser() {
  static flatbuffers::Parser* const kParser = [] {
    auto* fresh = new flatbuffers::Parser;
    std::string schema;
    const char* folders[] = {".", nullptr};
    Require(flatbuffers::LoadFile("schema/model.fbs", false, &schema) &&
                fresh->Parse(schema.c_str(), folders),
            *fresh);
    return fresh;
  }();
  return *kParser;
}

std::string OperatorCode(const std::string& name) {
  const flatbuffers::EnumDef& codes = *SchemaParser().enums_.Lookup("tflite.BuiltinOperator");
  if (codes.Lookup(name) != nullptr) return absl::StrCat("{builtin_code: ", name, "}");
  return absl::StrCat("{builtin_code: CUSTOM, custom_code: '", name, "'}");
}

}  // namespace

int ModelWriter::Tensor(const std::vector<int>& shape, const std::string& fields) {
  tensors_.push_back(absl::StrCat("{shape: ", List(shape), ", ", fields, "}"));
  return static_cast<int>(tensors_.size()) - 1;
}

int ModelWriter::Buffer(const std::string& fields) {
  buffers_.push_back(absl::StrCat("{", fields, "}"));
  return static_cast<int>(buffers_.size()) - 1;
}

int ModelWriter::Stored(const std::vector<int>& shape, const std::string& bytes,
                        const std::string& fields) {
  const int buffer = Buffer("data: " + List(std::vector<uint8_t>(bytes.begin(), bytes.end())));
  return Tensor(shape, absl::StrCat("buffer: ", buffer, ", ", fields));
}

int ModelWriter::Ints(const std::vector<int32_t>& values) {
  return Constant({static_cast<int>(values.size())}, values, "type: INT32");
}

int ModelWriter::Op(const std::string& name, const std::vector<int>& inputs,
                    const std::string& fields) {
  const int output = Tensor({});
  Node(name, inputs, {output}, fields);
  return output;
}

void ModelWriter::Node(const std::string& name, const std::vector<int>& inputs,
                       const std::vector<int>& outputs, const std::string& fields) {
  const auto code = std::find(op_names_.begin(), op_names_.end(), name) - op_names_.begin();
  if (code == static_cast<int>(op_names_.size())) op_names_.push_back(name);
  nodes_.push_back(absl::StrCat("{opcode_index: ", code, ", inputs: ", List(inputs),
                                ", outputs: ", List(outputs), ", ", fields, "}"));
}

ModelWriter& ModelWriter::EndSubgraph(const std::vector<int>& inputs,
                                      const std::vector<int>& outputs, const std::string& fields) {
  subgraphs_.push_back(absl::StrCat("{tensors: ", List(std::exchange(tensors_, {})),
                                    ", operators: ", List(std::exchange(nodes_, {})), ", inputs: ",
                                    List(inputs), ", outputs: ", List(outputs), ", ", fields, "}"));
  return *this;
}

std::string ModelWriter::Finish(const std::string& fields) const {
  std::vector<std::string> codes(op_names_.size());
  std::transform(op_names_.begin(), op_names_.end(), codes.begin(), OperatorCode);
  const std::string json =
      absl::StrCat("{operator_codes: ", List(codes), ", subgraphs: ", List(subgraphs_),
                   ", buffers: ", List(buffers_), ", ", fields, "}");
  static std::mutex parser_mutex;
  const std::lock_guard lock(parser_mutex);
  flatbuffers::Parser& parser = SchemaParser();
  Require(parser.ParseJson(json.c_str()), parser);
  return {reinterpret_cast<const char*>(parser.builder_.GetBufferPointer()),
          parser.builder_.GetSize()};
}

std::string Options(const std::string& table, const std::string& fields) {
  return absl::StrCat("builtin_options_type: ", table, "Options, builtin_options: {", fields, "}");
}

Loaded::Loaded(std::string file, const tflite::OpResolver* resolver)
    : bytes(std::move(file)),
      model(tflite::FlatBufferModel::BuildFromBuffer(bytes.data(), bytes.size(), &errors)) {
  static const auto* const kPlain =
      new tflite::ops::builtin::BuiltinOpResolverWithoutDefaultDelegates;
  if (model == nullptr) return;
  tflite::InterpreterBuilder(*model, resolver == nullptr ? *kPlain : *resolver)(&interpreter);
}

void Loaded::FillInputs(int seed) const {
  for (size_t position = 0; position < interpreter->inputs().size(); ++position) {
    const TfLiteTensor& input = *interpreter->input_tensor(position);
    if (input.type != kTfLiteFloat32 || input.data.f == nullptr) continue;
    // Quarters, whose sums and products are exact.
    for (size_t index = 0; index < input.bytes / sizeof(float); ++index) {
      input.data.f[index] = static_cast<float>((seed + 3 * position + 5 * index) % 13) / 4 - 1;
    }
  }
}

std::vector<float> Loaded::Outputs() const {
  std::vector<float> values;
  for (size_t position = 0; position < interpreter->outputs().size(); ++position) {
    const TfLiteTensor& output = *interpreter->output_tensor(position);
    if (output.type != kTfLiteFloat32) continue;
    const size_t count = output.bytes / sizeof(float);
    values.insert(values.end(), output.data.f, output.data.f + count);
  }
  return values;
}

std::vector<float> Loaded::Run(int seed) const {
  FillInputs(seed);
  return interpreter->Invoke() == kTfLiteOk ? Outputs() : std::vector<float>();
}

}  // namespace gearbox::testing
