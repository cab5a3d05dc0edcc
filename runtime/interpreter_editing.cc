// The methods of Interpreter that build a graph by hand.

#include <climits>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "base/status_macros.h"
#include "runtime/c/views/element_type.h"
#include "runtime/core/program.h"
#include "runtime/interpreter.h"

namespace tflite {
namespace {

using gearbox::core::Graph;

// Programs for LiteRT pass uninitialised values for tensors that are not quantised.
TfLiteQuantization ToAffine(TfLiteType type, TfLiteQuantizationParams params) {
  constexpr gearbox::TypeSet kQuantisable = {kTfLiteInt2,   kTfLiteInt4,  kTfLiteUInt4,
                                             kTfLiteInt8,   kTfLiteUInt8, kTfLiteInt16,
                                             kTfLiteUInt16, kTfLiteInt32, kTfLiteInt64};
  if (!kQuantisable.contains(type) || !std::isfinite(params.scale) || params.scale <= 0) {
    return {kTfLiteNoQuantization, nullptr};
  }
  auto* affine =
      static_cast<TfLiteAffineQuantization*>(std::malloc(sizeof(TfLiteAffineQuantization)));
  *affine = {TfLiteFloatArrayCreate(1), TfLiteIntArrayCreate(1), 0};
  affine->scale->data[0] = params.scale;
  affine->zero_point->data[0] = params.zero_point;
  return {kTfLiteAffineQuantization, affine};
}

TfLiteTensor Describe(TfLiteType type, const char* name, const std::vector<int>& dims,
                      TfLiteQuantization quantization) {
  TfLiteTensor tensor{};
  tensor.type = type;
  tensor.name = name;
  tensor.dims = gearbox::MakeIntArray(dims).release();
  tensor.quantization = quantization;
  if (quantization.type != kTfLiteAffineQuantization || quantization.params == nullptr)
    return tensor;
  const auto& affine = *static_cast<const TfLiteAffineQuantization*>(quantization.params);
  if (affine.scale != nullptr && affine.scale->size == 1 &&
      gearbox::AsSpan(affine.zero_point).size() == 1) {
    tensor.params = {affine.scale->data[0], affine.zero_point->data[0]};
  }
  return tensor;
}

TfLiteStatus Define(gearbox::core::Program& program, int index, const TfLiteTensor& description) {
  return program.Report(gearbox::At(absl::StrCat("tensor ", index),
                                    program.primary().DefineTensor(index, description)));
}

}  // namespace

TfLiteStatus Interpreter::AddTensors(int count, int* first_new_index) {
  if (first_new_index != nullptr) *first_new_index = static_cast<int>(tensors_size());
  return program_->Report(program_->primary().AddTensors(count));
}

TfLiteStatus Interpreter::SetInputs(std::vector<int> inputs) {
  return program_->Report(program_->primary().SetTensorList(&Graph::inputs, std::move(inputs)));
}

TfLiteStatus Interpreter::SetOutputs(std::vector<int> outputs) {
  return program_->Report(program_->primary().SetTensorList(&Graph::outputs, std::move(outputs)));
}

TfLiteStatus Interpreter::SetVariables(std::vector<int> variables) {
  return program_->Report(
      program_->primary().SetTensorList(&Graph::variables, std::move(variables)));
}

TfLiteStatus Interpreter::SetTensorParametersReadOnly(int tensor_index, TfLiteType type,
                                                      const char* name,
                                                      const std::vector<int>& dims,
                                                      TfLiteQuantization quantization,
                                                      const char* buffer, size_t bytes) {
  TfLiteTensor description = Describe(type, name, dims, quantization);
  description.allocation_type = kTfLiteMmapRo;
  description.data.raw_const = buffer;
  description.bytes = bytes;
  return Define(*program_, tensor_index, description);
}

TfLiteStatus Interpreter::SetTensorParametersReadOnly(int tensor_index, TfLiteType type,
                                                      const char* name,
                                                      const std::vector<int>& dims,
                                                      TfLiteQuantizationParams quantization,
                                                      const char* buffer, size_t bytes) {
  return SetTensorParametersReadOnly(tensor_index, type, name, dims, ToAffine(type, quantization),
                                     buffer, bytes);
}

TfLiteStatus Interpreter::SetTensorParametersReadWrite(int tensor_index, TfLiteType type,
                                                       const char* name,
                                                       const std::vector<int>& dims,
                                                       TfLiteQuantization quantization,
                                                       bool is_variable) {
  TfLiteTensor description = Describe(type, name, dims, quantization);
  description.is_variable = is_variable;
  description.allocation_type = gearbox::core::WritableAllocationType(description);
  return Define(*program_, tensor_index, description);
}

TfLiteStatus Interpreter::SetTensorParametersReadWrite(int tensor_index, TfLiteType type,
                                                       const char* name,
                                                       const std::vector<int>& dims,
                                                       TfLiteQuantizationParams quantization,
                                                       bool is_variable) {
  return SetTensorParametersReadWrite(tensor_index, type, name, dims, ToAffine(type, quantization),
                                      is_variable);
}

TfLiteStatus Interpreter::AddNodeWithParameters(const std::vector<int>& inputs,
                                                const std::vector<int>& outputs,
                                                const char* init_data, size_t init_data_size,
                                                void* builtin_data,
                                                const TfLiteRegistration* registration,
                                                int* node_index) {
  gearbox::core::NodeDefinition node;
  node.builtin_data.reset(builtin_data);
  if (registration == nullptr || init_data_size > INT_MAX) {
    return program_->Report(
        gearbox::Invalid("a node needs a registration, and options under 2 GiB"));
  }
  node.inputs = inputs;
  node.outputs = outputs;
  node.custom_options = {init_data, init_data == nullptr ? 0 : init_data_size};
  node.registration = *registration;
  TF_LITE_ENSURE_STATUS(program_->Report(program_->primary().AddNode(std::move(node))));
  if (node_index != nullptr) *node_index = static_cast<int>(nodes_size()) - 1;
  return kTfLiteOk;
}

}  // namespace tflite
