#pragma once

#include "absl/status/statusor.h"
#include "runtime/c/tensor.h"
#include "runtime/loader/external_weights.h"
#include "runtime/loader/model_file.h"
#include "schema/enums_generated.h"

namespace tflite {
inline namespace gearbox_abi {
struct Tensor;
}  // namespace gearbox_abi
}  // namespace tflite

namespace gearbox::loader {

// kTfLiteNoType for a number that the schema does not have.
TfLiteType ConvertType(tflite::TensorType type);

// Fills a zeroed description for TensorTable::Define, which checks it. After a failure, the caller
// frees what was filled.
absl::Status ReadTensor(const tflite::Tensor& source, ModelFile& file,
                        const ExternalBuffers& external, TfLiteTensor& tensor);

}  // namespace gearbox::loader
