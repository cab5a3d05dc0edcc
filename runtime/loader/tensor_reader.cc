// Translates a tensor of the file into a TfLiteTensor. Lists are copied, since the C structs lay
// them out differently, and a constant's data is borrowed from the file. Each allocation is
// attached to the tensor at once, so that TfLiteTensorFree can clean up after a failure at any
// point.

#include "runtime/loader/tensor_reader.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iterator>

#include "base/status_macros.h"
#include "runtime/c/views/int_array.h"
#include "runtime/core/tensor_table.h"
#include "schema/model_generated.h"

namespace gearbox::loader {
namespace {

template <typename T>
T* NewZeroed(size_t count = 1) {
  return static_cast<T*>(std::calloc(std::max<size_t>(count, 1), sizeof(T)));
}

template <typename T>
absl::StatusOr<TfLiteIntArray*> CopyList(const flatbuffers::Vector<T>* list, ModelFile& file) {
  GEARBOX_RETURN_IF_ERROR(file.CountCopied(SizeOf(list)));
  return MakeIntArray(Items(list)).release();
}

absl::Status ReadAffine(const tflite::QuantizationParameters& source, ModelFile& file,
                        TfLiteTensor& tensor) {
  const absl::Span<const float> scales = Items(source.scale());
  // Converters leave scales, even infinite ones, on float tensors, where nothing should read them.
  const bool is_stray =
      tensor.type == kTfLiteFloat32 &&
      std::any_of(scales.begin(), scales.end(), [](float scale) { return !std::isfinite(scale); });
  if (scales.empty() || is_stray) return absl::OkStatus();
  const size_t zero_points = SizeOf(source.zero_point());
  GEARBOX_RETURN_IF_ERROR(file.CountCopied(scales.size() + zero_points));
  auto* affine = NewZeroed<TfLiteAffineQuantization>();
  tensor.quantization = {kTfLiteAffineQuantization, affine};
  affine->scale = TfLiteFloatArrayCreate(static_cast<int>(scales.size()));
  std::copy(scales.begin(), scales.end(), affine->scale->data);
  affine->zero_point = TfLiteIntArrayCreate(static_cast<int>(zero_points));
  const flatbuffers::Vector<int64_t>* wide = source.zero_point();
  int* narrow = affine->zero_point->data;
  for (size_t channel = 0; channel < zero_points; ++channel) {
    const int64_t value = Int64At(*wide, channel);
    narrow[channel] = static_cast<int>(value);
    if (narrow[channel] != value) return Invalid("its zero point is ", value);
  }
  // The axis means nothing with one scale, and old converters gave a bias its filter's axis.
  const int axis = source.quantized_dimension();
  const bool in_range = axis >= 0 && axis < tensor.dims->size;
  const bool implied = scales.size() == 1 || tensor.dims->size == 1;
  affine->quantized_dimension = implied && !in_range ? 0 : axis;
  if (scales.size() == 1 && zero_points == 1)
    tensor.params = {scales[0], affine->zero_point->data[0]};
  return absl::OkStatus();
}

absl::Status ReadQuantization(const tflite::QuantizationParameters& source, ModelFile& file,
                              TfLiteTensor& tensor) {
  if (const auto* blocks = source.details_as_BlockwiseQuantization()) {
    if (SizeOf(blocks->block_shape()) > 0) {
      auto* params = NewZeroed<TfLiteBlockwiseQuantizationV2>();
      *params = {blocks->scales(), blocks->zero_points(), blocks->block_size(),
                 source.quantized_dimension(), nullptr};
      tensor.quantization = {kTfLiteBlockwiseQuantizationV2, params};
      GEARBOX_ASSIGN_OR_RETURN(params->block_shape, CopyList(blocks->block_shape(), file));
      return absl::OkStatus();
    }
    auto* params = NewZeroed<TfLiteBlockwiseQuantization>();
    *params = {blocks->scales(), blocks->zero_points(), blocks->block_size(),
               source.quantized_dimension()};
    tensor.quantization = {kTfLiteBlockwiseQuantization, params};
    return absl::OkStatus();
  }
  if (const auto* axes = source.details_as_MultiAxisQuantization()) {
    auto* params = NewZeroed<TfLiteMultiAxisQuantization>();
    *params = {axes->scales(), axes->zero_points(), axes->block_size(), nullptr};
    tensor.quantization = {kTfLiteMultiAxisQuantization, params};
    GEARBOX_ASSIGN_OR_RETURN(params->quantized_dimensions,
                             CopyList(axes->quantized_dimensions(), file));
    return absl::OkStatus();
  }
  if (source.details_type() > tflite::QuantizationDetails_MAX) {
    return Unsupported("its kind of quantisation, ", source.details_type(), ", is unknown");
  }
  return ReadAffine(source, file, tensor);
}

absl::StatusOr<TfLiteIntArray*> ReadSparseIndices(tflite::SparseIndexVector kind, const void* table,
                                                  ModelFile& file) {
  if (table != nullptr && kind == tflite::SparseIndexVector_Int32Vector) {
    return CopyList(static_cast<const tflite::Int32Vector*>(table)->values(), file);
  }
  if (table != nullptr && kind == tflite::SparseIndexVector_Uint16Vector) {
    return CopyList(static_cast<const tflite::Uint16Vector*>(table)->values(), file);
  }
  if (table != nullptr && kind == tflite::SparseIndexVector_Uint8Vector) {
    return CopyList(static_cast<const tflite::Uint8Vector*>(table)->values(), file);
  }
  return Invalid("a sparse level lacks its segments or indices");
}

absl::Status ReadSparsity(const tflite::SparsityParameters& source, ModelFile& file,
                          TfLiteTensor& tensor) {
  const size_t levels = SizeOf(source.dim_metadata());
  GEARBOX_RETURN_IF_ERROR(file.CountCopied(levels));
  TfLiteSparsity& sparsity = *(tensor.sparsity = NewZeroed<TfLiteSparsity>());
  GEARBOX_ASSIGN_OR_RETURN(sparsity.traversal_order, CopyList(source.traversal_order(), file));
  GEARBOX_ASSIGN_OR_RETURN(sparsity.block_map, CopyList(source.block_map(), file));
  sparsity.dim_metadata = NewZeroed<TfLiteDimensionMetadata>(levels);
  sparsity.dim_metadata_size = static_cast<int>(levels);
  for (size_t index = 0; index < levels; ++index) {
    const tflite::DimensionMetadata& from = *source.dim_metadata()->Get(index);
    TfLiteDimensionMetadata& level = sparsity.dim_metadata[index];
    level.dense_size = from.dense_size();
    if (from.format() == tflite::DimensionType_DENSE) continue;
    if (from.format() != tflite::DimensionType_SPARSE_CSR) {
      return Unsupported("its sparse format, ", from.format(), ", is unknown");
    }
    level.format = kTfLiteDimSparseCSR;
    GEARBOX_ASSIGN_OR_RETURN(level.array_segments, ReadSparseIndices(from.array_segments_type(),
                                                                     from.array_segments(), file));
    GEARBOX_ASSIGN_OR_RETURN(level.array_indices, ReadSparseIndices(from.array_indices_type(),
                                                                    from.array_indices(), file));
  }
  return absl::OkStatus();
}

}  // namespace

TfLiteType ConvertType(tflite::TensorType type) {
  // In the order of the file's numbers.
  static constexpr TfLiteType kTypes[] = {
      kTfLiteFloat32, kTfLiteFloat16,      kTfLiteInt32,     kTfLiteUInt8,     kTfLiteInt64,
      kTfLiteString,  kTfLiteBool,         kTfLiteInt16,     kTfLiteComplex64, kTfLiteInt8,
      kTfLiteFloat64, kTfLiteComplex128,   kTfLiteUInt64,    kTfLiteResource,  kTfLiteVariant,
      kTfLiteUInt32,  kTfLiteUInt16,       kTfLiteInt4,      kTfLiteBFloat16,  kTfLiteInt2,
      kTfLiteUInt4,   kTfLiteFloat8E4M3FN, kTfLiteFloat8E5M2};
  static_assert(std::size(kTypes) == tflite::TensorType_MAX + 1);
  return type >= 0 && type <= tflite::TensorType_MAX ? kTypes[type] : kTfLiteNoType;
}

absl::Status ReadTensor(const tflite::Tensor& source, ModelFile& file,
                        const ExternalBuffers& external, TfLiteTensor& tensor) {
  GEARBOX_RETURN_IF_ERROR(file.CountCopied(SizeOf(source.name())));
  tensor.name = TextOf(source.name());
  tensor.type = ConvertType(source.type());
  if (tensor.type == kTfLiteNoType) return Unsupported("its type, ", source.type(), ", is unknown");
  tensor.is_variable = source.is_variable();
  GEARBOX_ASSIGN_OR_RETURN(tensor.dims, CopyList(source.shape(), file));
  if (source.shape_signature() != nullptr) {
    GEARBOX_ASSIGN_OR_RETURN(tensor.dims_signature, CopyList(source.shape_signature(), file));
  }
  if (source.quantization() != nullptr) {
    GEARBOX_RETURN_IF_ERROR(ReadQuantization(*source.quantization(), file, tensor));
  }
  if (source.sparsity() != nullptr) {
    GEARBOX_RETURN_IF_ERROR(ReadSparsity(*source.sparsity(), file, tensor));
  }

  GEARBOX_ASSIGN_OR_RETURN(std::string_view data, file.Buffer(source.buffer()));
  const uint32_t id = source.external_buffer();
  if (id != 0) {
    const auto found = external.find(id);
    if (found == external.end()) return Invalid("there is no external buffer ", id);
    data = found->second;
  }
  if (!data.empty() || id != 0 || source.sparsity() != nullptr) {
    if (tensor.type == kTfLiteString) GEARBOX_RETURN_IF_ERROR(file.CountCopied(data.size() / 16));
    tensor.allocation_type = kTfLiteMmapRo;
    tensor.data.raw_const = data.data();
    tensor.bytes = data.size();
  } else {
    tensor.allocation_type = core::WritableAllocationType(tensor);
  }
  return absl::OkStatus();
}

}  // namespace gearbox::loader
