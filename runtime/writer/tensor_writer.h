#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "runtime/c/views/tensor_view.h"
#include "schema/model_generated.h"

namespace gearbox::writer {

template <typename T>
flatbuffers::Offset<flatbuffers::Vector<T>> WriteList(absl::Span<const T> items,
                                                      flatbuffers::FlatBufferBuilder& builder) {
  return builder.CreateVector(items.data(), items.size());
}

// Nothing for a type that the schema does not have.
std::optional<tflite::TensorType> FileType(TfLiteType type);

// Checks that WriteTensor can describe the tensor. The functions below take only those that pass.
absl::Status CheckTensor(TensorView tensor);

// The tensors that hold this one's scales and zero points, which no node lists.
std::vector<int> QuantizationTensors(TensorView tensor);

// No less than what WriteTensor adds to a file.
uint64_t DescriptionBytes(TensorView tensor);

// Writes all but the data. `renumber` gives the file's index for one of QuantizationTensors.
flatbuffers::Offset<tflite::Tensor> WriteTensor(TensorView tensor, uint32_t buffer,
                                                absl::FunctionRef<int(int)> renumber,
                                                flatbuffers::FlatBufferBuilder& builder);

}  // namespace gearbox::writer
