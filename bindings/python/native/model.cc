// Describes the inside of a model, which LiteRT's Python API shows and a runner does not.
//
// A GearboxModel has passed FlatBuffers' verifier, so its tables can be read. The indices in them
// are checked only when it is opened, so each is checked here.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "bindings/c/gearbox.h"
#include "bindings/python/native/python.h"
#include "schema/model_generated.h"

namespace gearbox::python {
namespace {

using flatbuffers::Vector;

std::string_view FileAt(PyObject* address) {
  const auto* model = static_cast<const GearboxModel*>(PyLong_AsVoidPtr(address));
  return {static_cast<const char*>(GearboxModelData(model)), GearboxModelByteSize(model)};
}

const tflite::Model& ModelAt(PyObject* address) {
  return *tflite::GetModel(FileAt(address).data());
}

template <typename T>
const T* ElementOf(const Vector<flatbuffers::Offset<T>>* tables, Py_ssize_t index,
                   const char* noun) {
  const size_t count = flatbuffers::VectorLength(tables);
  if (index >= 0 && static_cast<size_t>(index) < count) return tables->Get(index);
  PyErr_Format(PyExc_ValueError, "there is no %s %zd: there are %zu", noun, index, count);
  return nullptr;
}

// `convert` gives a new reference, or null after raising.
template <typename T, typename Convert>
PyObject* ListOf(const Vector<T>* values, const Convert& convert) {
  const size_t count = flatbuffers::VectorLength(values);
  Object list(PyList_New(static_cast<Py_ssize_t>(count)));
  for (size_t i = 0; list != nullptr && i < count; ++i) {
    PyObject* const item = convert(values->Get(i));
    if (item == nullptr) return nullptr;
    PyList_SetItem(list.get(), static_cast<Py_ssize_t>(i), item);
  }
  return list.release();
}

template <typename T>
PyObject* Integers(const Vector<T>* values) {
  return ListOf(values, PyLong_FromLongLong);
}

PyObject* Text(const flatbuffers::String* text) {
  return text == nullptr ? PyUnicode_FromString("")
                         : PyUnicode_DecodeUTF8(text->c_str(), text->size(), "backslashreplace");
}

PyObject* DescribeSubgraph(const tflite::SubGraph* subgraph) {
  return Py_BuildValue("nNN",
                       static_cast<Py_ssize_t>(flatbuffers::VectorLength(subgraph->tensors())),
                       Integers(subgraph->inputs()), Integers(subgraph->outputs()));
}

PyObject* DescribeSignature(const tflite::SignatureDef* signature) {
  const auto pair = [](const tflite::TensorMap* map) {
    return Py_BuildValue("NI", Text(map->name()), map->tensor_index());
  };
  return Py_BuildValue("NINN", Text(signature->signature_key()), signature->subgraph_index(),
                       ListOf(signature->inputs(), pair), ListOf(signature->outputs(), pair));
}

PyObject* DescribeModel(PyObject* /*module*/, PyObject* address) {
  const tflite::Model& model = ModelAt(address);
  return Py_BuildValue("NN", ListOf(model.subgraphs(), DescribeSubgraph),
                       ListOf(model.signature_defs(), DescribeSignature));
}

PyObject* SparseIndices(const tflite::Int32Vector* wide, const tflite::Uint16Vector* middle,
                        const tflite::Uint8Vector* narrow) {
  if (wide != nullptr) return Integers(wide->values());
  if (middle != nullptr) return Integers(middle->values());
  return narrow != nullptr ? Integers(narrow->values()) : PyList_New(0);
}

PyObject* DescribeSparsity(const tflite::SparsityParameters* sparsity) {
  if (sparsity == nullptr) Py_RETURN_NONE;
  const auto level = [](const tflite::DimensionMetadata* dim) {
    return Py_BuildValue(
        "iiNN", static_cast<int>(dim->format()), dim->dense_size(),
        SparseIndices(dim->array_segments_as_Int32Vector(), dim->array_segments_as_Uint16Vector(),
                      dim->array_segments_as_Uint8Vector()),
        SparseIndices(dim->array_indices_as_Int32Vector(), dim->array_indices_as_Uint16Vector(),
                      dim->array_indices_as_Uint8Vector()));
  };
  return Py_BuildValue("NNN", Integers(sparsity->traversal_order()),
                       Integers(sparsity->block_map()), ListOf(sparsity->dim_metadata(), level));
}

PyObject* DescribeQuantization(const tflite::QuantizationParameters* quantization) {
  if (quantization == nullptr) return Py_BuildValue("[][]ii", 0, 0);
  const tflite::BlockwiseQuantization* blocks = quantization->details_as_BlockwiseQuantization();
  return Py_BuildValue("NNii", ListOf(quantization->scale(), PyFloat_FromDouble),
                       Integers(quantization->zero_point()), quantization->quantized_dimension(),
                       blocks == nullptr ? 0 : blocks->block_size());
}

const tflite::Tensor* ParseTensor(PyObject* args, PyObject** address) {
  Py_ssize_t subgraph_index = 0;
  Py_ssize_t index = 0;
  if (PyArg_ParseTuple(args, "Onn", address, &subgraph_index, &index) == 0) return nullptr;
  const auto* subgraph = ElementOf(ModelAt(*address).subgraphs(), subgraph_index, "subgraph");
  return subgraph == nullptr ? nullptr : ElementOf(subgraph->tensors(), index, "tensor");
}

PyObject* DescribeTensor(PyObject* /*module*/, PyObject* args) {
  PyObject* address = nullptr;
  const tflite::Tensor* tensor = ParseTensor(args, &address);
  if (tensor == nullptr) return nullptr;
  return Py_BuildValue("NsNNNNN", Text(tensor->name()), tflite::EnumNameTensorType(tensor->type()),
                       Integers(tensor->shape()), Integers(tensor->shape_signature()),
                       PyBool_FromLong(static_cast<int>(tensor->is_variable())),
                       DescribeQuantization(tensor->quantization()),
                       DescribeSparsity(tensor->sparsity()));
}

PyObject* ConstantData(PyObject* /*module*/, PyObject* args) {
  PyObject* address = nullptr;
  const tflite::Tensor* tensor = ParseTensor(args, &address);
  if (tensor == nullptr) return nullptr;
  if (tensor->buffer() == 0) Py_RETURN_NONE;
  const tflite::Buffer* buffer = ElementOf(ModelAt(address).buffers(), tensor->buffer(), "buffer");
  if (buffer == nullptr) return nullptr;
  std::string_view data;
  if (flatbuffers::VectorLength(buffer->data()) > 0) {
    data = {reinterpret_cast<const char*>(buffer->data()->data()), buffer->data()->size()};
  } else if (buffer->offset() > 1 && buffer->offset() <= FileAt(address).size()) {
    data = FileAt(address).substr(buffer->offset(), buffer->size());
  }
  if (data.empty()) Py_RETURN_NONE;
  return PyByteArray_FromStringAndSize(data.data(), static_cast<Py_ssize_t>(data.size()));
}

PyObject* DescribeOps(PyObject* /*module*/, PyObject* address) {
  const tflite::Model& model = ModelAt(address);
  const tflite::SubGraph* subgraph = ElementOf(model.subgraphs(), 0, "subgraph");
  if (subgraph == nullptr) return nullptr;
  return ListOf(subgraph->operators(), [&](const tflite::Operator* op) -> PyObject* {
    const auto* code = ElementOf(model.operator_codes(), op->opcode_index(), "operator code");
    if (code == nullptr) return nullptr;
    const auto builtin =
        std::max(code->builtin_code(),
                 static_cast<tflite::BuiltinOperator>(code->deprecated_builtin_code()));
    PyObject* const name = builtin == tflite::BuiltinOperator_CUSTOM
                               ? Text(code->custom_code())
                               : PyUnicode_FromString(tflite::EnumNameBuiltinOperator(builtin));
    return Py_BuildValue("NNN", name, Integers(op->inputs()), Integers(op->outputs()));
  });
}

// A table's offsets point forwards, so a vector that is appended to the file can replace another.
PyObject* WithOutputs(PyObject* /*module*/, PyObject* args) {
  PyObject* address = nullptr;
  const char* indices = nullptr;
  Py_ssize_t index_bytes = 0;
  if (PyArg_ParseTuple(args, "Oy#", &address, &indices, &index_bytes) == 0) return nullptr;
  const std::string_view file = FileAt(address);
  const tflite::SubGraph* subgraph = ElementOf(ModelAt(address).subgraphs(), 0, "subgraph");
  if (subgraph == nullptr) return nullptr;
  const uint8_t* field = reinterpret_cast<const flatbuffers::Table*>(subgraph)->GetAddressOf(
      tflite::SubGraph::VT_OUTPUTS);
  const size_t start = (file.size() + 3) / 4 * 4;
  const size_t size = start + sizeof(uint32_t) + index_bytes;
  if (field == nullptr || size >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    return PyErr_Format(PyExc_ValueError, "the model must have an output, and be under 2 GiB");
  }
  PyObject* const copy = PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size));
  if (copy == nullptr) return nullptr;
  char* const bytes = PyBytes_AsString(copy);
  std::fill(std::copy(file.begin(), file.end(), bytes), bytes + start, 0);
  const size_t field_at = reinterpret_cast<const char*>(field) - file.data();
  flatbuffers::WriteScalar<uint32_t>(bytes + field_at, start - field_at);
  flatbuffers::WriteScalar<uint32_t>(bytes + start, index_bytes / sizeof(int32_t));
  std::memcpy(bytes + start + sizeof(uint32_t), indices, index_bytes);
  return copy;
}

}  // namespace

bool AddModelFunctions(PyObject* module) {
  static PyMethodDef functions[] = {{"describe_model", DescribeModel, METH_O},
                                    {"describe_tensor", DescribeTensor, METH_VARARGS},
                                    {"describe_ops", DescribeOps, METH_O},
                                    {"constant_data", ConstantData, METH_VARARGS},
                                    {"with_outputs", WithOutputs, METH_VARARGS},
                                    {}};
  return PyModule_AddFunctions(module, functions) == 0;
}

}  // namespace gearbox::python
