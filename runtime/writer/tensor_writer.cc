#include "runtime/writer/tensor_writer.h"

#include <cstring>
#include <type_traits>

#include "base/status_macros.h"
#include "runtime/loader/tensor_reader.h"

namespace gearbox::writer {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

// A generous figure for a few tables with their offsets and padding.
constexpr uint64_t kTableBytes = 256;

const TfLiteMultiAxisQuantization* MultiAxis(TensorView tensor) {
  const TfLiteQuantization& quantization = tensor.raw()->quantization;
  if (quantization.type != kTfLiteMultiAxisQuantization) return nullptr;
  return static_cast<const TfLiteMultiAxisQuantization*>(quantization.params);
}

const TfLiteBlockwiseQuantizationV2* ShapedBlocks(TensorView tensor) {
  const TfLiteQuantization& quantization = tensor.raw()->quantization;
  if (quantization.type != kTfLiteBlockwiseQuantizationV2) return nullptr;
  return static_cast<const TfLiteBlockwiseQuantizationV2*>(quantization.params);
}

absl::Span<const TfLiteDimensionMetadata> Levels(const TfLiteSparsity& sparsity) {
  return {sparsity.dim_metadata, static_cast<size_t>(sparsity.dim_metadata_size)};
}

Offset<tflite::QuantizationParameters> WriteQuantization(TensorView tensor,
                                                         absl::FunctionRef<int(int)> renumber,
                                                         FlatBufferBuilder& builder) {
  if (const TfLiteBlockwiseQuantization* blocks = tensor.blockwise()) {
    const auto details = tflite::CreateBlockwiseQuantization(
        builder, renumber(blocks->scale), renumber(blocks->zero_point), blocks->blocksize);
    return tflite::CreateQuantizationParameters(builder, 0, 0, 0, 0,
                                                tflite::QuantizationDetails_BlockwiseQuantization,
                                                details.Union(), blocks->quantized_dimension);
  }
  if (const TfLiteBlockwiseQuantizationV2* blocks = ShapedBlocks(tensor)) {
    const auto details = tflite::CreateBlockwiseQuantization(
        builder, renumber(blocks->scale), renumber(blocks->zero_point), blocks->blocksize,
        WriteList(AsSpan(blocks->block_shape), builder));
    return tflite::CreateQuantizationParameters(builder, 0, 0, 0, 0,
                                                tflite::QuantizationDetails_BlockwiseQuantization,
                                                details.Union(), blocks->quantized_dimension);
  }
  if (const TfLiteMultiAxisQuantization* axes = MultiAxis(tensor)) {
    const auto details = tflite::CreateMultiAxisQuantization(
        builder, renumber(axes->scales), renumber(axes->zero_points), axes->blocksize,
        WriteList(AsSpan(axes->quantized_dimensions), builder));
    return tflite::CreateQuantizationParameters(
        builder, 0, 0, 0, 0, tflite::QuantizationDetails_MultiAxisQuantization, details.Union());
  }
  if (!tensor.is_quantized()) return 0;
  // A host may keep one zero point for all channels, but a file has one for each.
  std::vector<int64_t> zero_points(tensor.scales().size());
  for (size_t channel = 0; channel < zero_points.size(); ++channel) {
    zero_points[channel] = tensor.zero_point(static_cast<int64_t>(channel));
  }
  const auto scales = WriteList(tensor.scales(), builder);
  return tflite::CreateQuantizationParameters(
      builder, 0, 0, scales, builder.CreateVector(zero_points), tflite::QuantizationDetails_NONE, 0,
      tensor.quantized_axis());
}

Offset<tflite::DimensionMetadata> WriteLevel(const TfLiteDimensionMetadata& level,
                                             FlatBufferBuilder& builder) {
  if (level.format == kTfLiteDimDense) {
    return tflite::CreateDimensionMetadata(builder, tflite::DimensionType_DENSE, level.dense_size);
  }
  const auto write = [&builder](const TfLiteIntArray* values) {
    return tflite::CreateInt32Vector(builder, WriteList(AsSpan(values), builder)).Union();
  };
  const auto segments = write(level.array_segments);
  const auto indices = write(level.array_indices);
  return tflite::CreateDimensionMetadata(builder, tflite::DimensionType_SPARSE_CSR,
                                         level.dense_size, tflite::SparseIndexVector_Int32Vector,
                                         segments, tflite::SparseIndexVector_Int32Vector, indices);
}

Offset<tflite::SparsityParameters> WriteSparsity(TensorView tensor, FlatBufferBuilder& builder) {
  if (!tensor.is_sparse()) return 0;
  const TfLiteSparsity& sparsity = *tensor.raw()->sparsity;
  std::vector<Offset<tflite::DimensionMetadata>> levels;
  for (const TfLiteDimensionMetadata& level : Levels(sparsity)) {
    levels.push_back(WriteLevel(level, builder));
  }
  const auto order = WriteList(AsSpan(sparsity.traversal_order), builder);
  const auto block_map = WriteList(AsSpan(sparsity.block_map), builder);
  return tflite::CreateSparsityParameters(builder, order, block_map, builder.CreateVector(levels));
}

// A resize leaves the signature alone, even where it changes the rank or a fixed dimension.
Offset<flatbuffers::Vector<int>> WriteSignature(TensorView tensor, FlatBufferBuilder& builder) {
  const absl::Span<const int> stored = AsSpan(tensor.raw()->dims_signature);
  if (stored.empty() || static_cast<int>(stored.size()) != tensor.rank()) return 0;
  std::vector<int> signature(stored.size());
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    signature[axis] = stored[axis] == -1 ? -1 : tensor.dim(axis);
  }
  return builder.CreateVector(signature);
}

}  // namespace

std::optional<tflite::TensorType> FileType(TfLiteType type) {
  for (const tflite::TensorType candidate : tflite::EnumValuesTensorType()) {
    if (loader::ConvertType(candidate) == type) return candidate;
  }
  return std::nullopt;
}

absl::Status CheckTensor(TensorView tensor) {
  if (!FileType(tensor.type())) return Unsupported("its type, ", tensor.type(), ", is unknown");
  // The file gives the types of a variant's items, which the C ABI does not show.
  if (tensor.type() == kTfLiteVariant) return Unsupported("it is a variant");
  // Copied as a number, since a later host has kinds that are outside the enum's range.
  std::underlying_type_t<TfLiteQuantizationType> kind = 0;
  std::memcpy(&kind, &tensor.raw()->quantization.type, sizeof(kind));
  if (kind > kTfLiteBlockwiseQuantizationV2) {
    return Unsupported("its kind of quantisation, ", kind, ", is unknown");
  }
  // A file can give its blocks a shape instead, which an older host does not show.
  if (tensor.blockwise() != nullptr && tensor.blockwise()->blocksize <= 0) {
    return Unsupported("its blocks of quantisation have no size");
  }
  return absl::OkStatus();
}

std::vector<int> QuantizationTensors(TensorView tensor) {
  std::vector<int> indices;
  if (const auto* blocks = tensor.blockwise()) indices = {blocks->scale, blocks->zero_point};
  if (const auto* blocks = ShapedBlocks(tensor)) indices = {blocks->scale, blocks->zero_point};
  if (const auto* axes = MultiAxis(tensor)) indices = {axes->scales, axes->zero_points};
  if (!indices.empty() && indices.back() == -1) indices.pop_back();
  return indices;
}

uint64_t DescriptionBytes(TensorView tensor) {
  uint64_t bytes = kTableBytes + tensor.name().size() + 2 * sizeof(int) * tensor.rank() +
                   (sizeof(float) + sizeof(int64_t)) * tensor.scales().size();
  if (const auto* axes = MultiAxis(tensor)) {
    bytes += sizeof(int) * AsSpan(axes->quantized_dimensions).size();
  }
  if (const auto* blocks = ShapedBlocks(tensor)) {
    bytes += sizeof(int) * AsSpan(blocks->block_shape).size();
  }
  if (!tensor.is_sparse()) return bytes;
  for (const TfLiteDimensionMetadata& level : Levels(*tensor.raw()->sparsity)) {
    bytes += kTableBytes;
    if (level.format == kTfLiteDimDense) continue;
    bytes +=
        sizeof(int) * (AsSpan(level.array_segments).size() + AsSpan(level.array_indices).size());
  }
  return bytes;
}

Offset<tflite::Tensor> WriteTensor(TensorView tensor, uint32_t buffer,
                                   absl::FunctionRef<int(int)> renumber,
                                   FlatBufferBuilder& builder) {
  const auto shape = WriteList(AsSpan(tensor.raw()->dims), builder);
  const auto name = builder.CreateString(tensor.name().data(), tensor.name().size());
  const auto quantization = WriteQuantization(tensor, renumber, builder);
  const auto sparsity = WriteSparsity(tensor, builder);
  const auto signature = WriteSignature(tensor, builder);
  return tflite::CreateTensor(builder, shape,
                              FileType(tensor.type()).value_or(tflite::TensorType{}), buffer, name,
                              quantization, tensor.is_variable(), sparsity, signature,
                              /*has_rank=*/!tensor.is_dynamic());
}

}  // namespace gearbox::writer
