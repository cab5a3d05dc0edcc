#include "runtime/writer/options_writer.h"

#include <algorithm>
#include <iterator>

#include "base/status_macros.h"
#include "runtime/c/builtin_op_data.h"
#include "runtime/writer/tensor_writer.h"

namespace gearbox::writer {
namespace {

using namespace tflite;  // NOLINT(google-build-using-namespace): nearly every name below is from
                         // it.
using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

// Converts the fields whose form differs between the C structs and the file, keeping the first
// error.
struct Fields {
  // For enums that C numbers from `first` where the file numbers from 0.
  template <typename To, typename From>
  To Enum(const char* field, From value, To highest, int first = 0) {
    const int number = static_cast<int>(value) - first;
    if (number >= 0 && number <= highest) return static_cast<To>(number);
    status.Update(Unsupported("its option ", field, " has the unknown value ", number + first));
    return {};
  }

  template <typename Params>
  ActivationFunctionType Activation(const Params& params) {
    return Enum("fused_activation_function", params.activation, ActivationFunctionType_MAX);
  }

  template <typename Params>
  tflite::Padding Padding(const Params& params) {
    return Enum("padding", params.padding, Padding_MAX, kTfLitePaddingSame);
  }

  TensorType Type(TfLiteType type) {
    // LiteRT leaves this where a file has no options, for which the schema's default stands.
    if (type == kTfLiteNoType) return TensorType_FLOAT32;
    if (const std::optional<TensorType> converted = FileType(type)) return *converted;
    status.Update(Unsupported("its options name the unknown type ", type));
    return {};
  }

  template <typename T, size_t kCapacity>
  Offset<flatbuffers::Vector<T>> List(const T (&items)[kCapacity], int size) {
    if (size >= 0 && size <= int{kCapacity}) return b.CreateVector(items, size);
    status.Update(Invalid("a list in its options has ", size, " items"));
    return 0;
  }

  Offset<flatbuffers::String> Text(const char* text) {
    return text == nullptr ? 0 : b.CreateString(text);
  }

  FlatBufferBuilder& b;
  int version;
  int rank;
  absl::Status status;
};

// One overload for each struct of options. Arguments are in the order of the schema's fields. Lists
// are written in statements of their own, so that the bytes do not depend on the compiler.

auto Convert(const TfLiteConvParams& p, Fields& f) {
  return CreateConv2DOptions(f.b, f.Padding(p), p.stride_width, p.stride_height, f.Activation(p),
                             p.dilation_width_factor, p.dilation_height_factor,
                             f.Type(p.quantized_bias_type));
}
auto Convert(const TfLiteDepthwiseConvParams& p, Fields& f) {
  return CreateDepthwiseConv2DOptions(f.b, f.Padding(p), p.stride_width, p.stride_height,
                                      p.depth_multiplier, f.Activation(p), p.dilation_width_factor,
                                      p.dilation_height_factor);
}
auto Convert(const TfLiteTransposeConvParams& p, Fields& f) {
  return CreateTransposeConvOptions(f.b, f.Padding(p), p.stride_width, p.stride_height,
                                    f.Activation(p), f.Type(p.quantized_bias_type));
}
auto Convert(const TfLiteConv3DParams& p, Fields& f) {
  return CreateConv3DOptions(f.b, f.Padding(p), p.stride_depth, p.stride_width, p.stride_height,
                             f.Activation(p), p.dilation_depth_factor, p.dilation_width_factor,
                             p.dilation_height_factor);
}
auto Convert(const TfLiteFullyConnectedParams& p, Fields& f) {
  Offset<flatbuffers::Vector<uint8_t>> spec;
  if (f.version >= kTfLiteFirstVersionWithQuantSpec && p.quant_spec_size > 0) {
    spec = f.b.CreateVector(p.quant_spec, p.quant_spec_size);
  }
  return CreateFullyConnectedOptions(
      f.b, f.Activation(p),
      f.Enum("weights_format", p.weights_format, FullyConnectedOptionsWeightsFormat_MAX),
      p.keep_num_dims, p.asymmetric_quantize_inputs, f.Type(p.quantized_bias_type), spec);
}
auto Convert(const TfLiteBatchMatMulParams& p, Fields& f) {
  return CreateBatchMatMulOptions(f.b, p.adj_x, p.adj_y, p.asymmetric_quantize_inputs);
}
auto Convert(const TfLitePoolParams& p, Fields& f) {
  return CreatePool2DOptions(f.b, f.Padding(p), p.stride_width, p.stride_height, p.filter_width,
                             p.filter_height, f.Activation(p));
}

auto Convert(const TfLiteLSTMParams& p, Fields& f) {
  return CreateLSTMOptions(f.b, f.Activation(p), p.cell_clip, p.proj_clip,
                           f.Enum("kernel_type", p.kernel_type, LSTMKernelType_MAX),
                           p.asymmetric_quantize_inputs);
}
auto Convert(const TfLiteUnidirectionalSequenceLSTMParams& p, Fields& f) {
  return CreateUnidirectionalSequenceLSTMOptions(f.b, f.Activation(p), p.cell_clip, p.proj_clip,
                                                 p.time_major, p.asymmetric_quantize_inputs,
                                                 p.diagonal_recurrent_tensors);
}
auto Convert(const TfLiteBidirectionalSequenceLSTMParams& p, Fields& f) {
  return CreateBidirectionalSequenceLSTMOptions(f.b, f.Activation(p), p.cell_clip, p.proj_clip,
                                                p.merge_outputs, p.time_major,
                                                p.asymmetric_quantize_inputs);
}
auto Convert(const TfLiteRNNParams& p, Fields& f) {
  return CreateRNNOptions(f.b, f.Activation(p), p.asymmetric_quantize_inputs);
}
auto Convert(const TfLiteSequenceRNNParams& p, Fields& f) {
  return CreateSequenceRNNOptions(f.b, p.time_major, f.Activation(p), p.asymmetric_quantize_inputs);
}
auto Convert(const TfLiteBidirectionalSequenceRNNParams& p, Fields& f) {
  return CreateBidirectionalSequenceRNNOptions(f.b, p.time_major, f.Activation(p), p.merge_outputs,
                                               p.asymmetric_quantize_inputs);
}
auto Convert(const TfLiteSVDFParams& p, Fields& f) {
  return CreateSVDFOptions(f.b, p.rank, f.Activation(p), p.asymmetric_quantize_inputs);
}

auto Convert(const TfLiteAddParams& p, Fields& f) {
  return CreateAddOptions(f.b, f.Activation(p), p.pot_scale_int16);
}
auto Convert(const TfLiteSubParams& p, Fields& f) {
  return CreateSubOptions(f.b, f.Activation(p), p.pot_scale_int16);
}
auto Convert(const TfLiteMulParams& p, Fields& f) { return CreateMulOptions(f.b, f.Activation(p)); }
auto Convert(const TfLiteDivParams& p, Fields& f) { return CreateDivOptions(f.b, f.Activation(p)); }
auto Convert(const TfLiteLeakyReluParams& p, Fields& f) {
  return CreateLeakyReluOptions(f.b, p.alpha);
}
auto Convert(const TfLiteGeluParams& p, Fields& f) { return CreateGeluOptions(f.b, p.approximate); }
auto Convert(const TfLiteSoftmaxParams& p, Fields& f) { return CreateSoftmaxOptions(f.b, p.beta); }
auto Convert(const TfLiteL2NormParams& p, Fields& f) {
  return CreateL2NormOptions(f.b, f.Activation(p));
}
auto Convert(const TfLiteLocalResponseNormParams& p, Fields& f) {
  return CreateLocalResponseNormalizationOptions(f.b, p.radius, p.bias, p.alpha, p.beta);
}
auto Convert(const TfLiteReducerParams& p, Fields& f) {
  return CreateReducerOptions(f.b, p.keep_dims);
}
auto Convert(const TfLiteArgMaxParams& p, Fields& f) {
  return CreateArgMaxOptions(f.b, f.Type(p.output_type));
}
auto Convert(const TfLiteArgMinParams& p, Fields& f) {
  return CreateArgMinOptions(f.b, f.Type(p.output_type));
}
auto Convert(const TfLiteCumsumParams& p, Fields& f) {
  return CreateCumsumOptions(f.b, p.exclusive, p.reverse);
}
auto Convert(const TfLiteCastParams& p, Fields& f) {
  return CreateCastOptions(f.b, f.Type(p.in_data_type), f.Type(p.out_data_type));
}
auto Convert(const TfLiteFakeQuantParams& p, Fields& f) {
  return CreateFakeQuantOptions(f.b, p.min, p.max, p.num_bits, p.narrow_range);
}
auto Convert(const TfLiteBucketizeParams& p, Fields& f) {
  return CreateBucketizeOptions(f.b, f.b.CreateVector(p.boundaries, p.num_boundaries));
}
auto Convert(const TfLiteRandomParams& p, Fields& f) {
  return CreateRandomOptions(f.b, p.seed, p.seed2);
}

auto Convert(const TfLiteShapeParams& p, Fields& f) {
  return CreateShapeOptions(f.b, f.Type(p.out_type));
}
auto Convert(const TfLiteReshapeParams& p, Fields& f) {
  return CreateReshapeOptions(f.b, f.List(p.shape, p.num_dimensions));
}
auto Convert(const TfLiteSqueezeParams& p, Fields& f) {
  return CreateSqueezeOptions(f.b, f.List(p.squeeze_dims, p.num_squeeze_dims));
}
auto Convert(const TfLiteConcatenationParams& p, Fields& f) {
  return CreateConcatenationOptions(f.b, p.axis, f.Activation(p));
}
auto Convert(const TfLitePackParams& p, Fields& f) {
  return CreatePackOptions(f.b, p.values_count, p.axis);
}
auto Convert(const TfLiteUnpackParams& p, Fields& f) {
  return CreateUnpackOptions(f.b, p.num, p.axis);
}
auto Convert(const TfLiteSplitParams& p, Fields& f) {
  return CreateSplitOptions(f.b, p.num_splits);
}
auto Convert(const TfLiteSplitVParams& p, Fields& f) {
  return CreateSplitVOptions(f.b, p.num_splits);
}
auto Convert(const TfLiteStridedSliceParams& p, Fields& f) {
  return CreateStridedSliceOptions(f.b, p.begin_mask, p.end_mask, p.ellipsis_mask, p.new_axis_mask,
                                   p.shrink_axis_mask, p.offset);
}
auto Convert(const TfLiteGatherParams& p, Fields& f) {
  return CreateGatherOptions(f.b, p.axis, p.batch_dims);
}
auto Convert(const TfLiteMirrorPaddingParams& p, Fields& f) {
  return CreateMirrorPadOptions(
      f.b, f.Enum("mode", p.mode, MirrorPadMode_MAX, kTfLiteMirrorPaddingReflect));
}
auto Convert(const TfLiteResizeBilinearParams& p, Fields& f) {
  return CreateResizeBilinearOptions(f.b, p.align_corners, p.half_pixel_centers);
}
auto Convert(const TfLiteResizeNearestNeighborParams& p, Fields& f) {
  return CreateResizeNearestNeighborOptions(f.b, p.align_corners, p.half_pixel_centers);
}
auto Convert(const TfLiteSpaceToDepthParams& p, Fields& f) {
  return CreateSpaceToDepthOptions(f.b, p.block_size);
}
auto Convert(const TfLiteDepthToSpaceParams& p, Fields& f) {
  return CreateDepthToSpaceOptions(f.b, p.block_size);
}
auto Convert(const TfLiteReverseSequenceParams& p, Fields& f) {
  return CreateReverseSequenceOptions(f.b, p.seq_dim, p.batch_dim);
}
auto Convert(const TfLiteOneHotParams& p, Fields& f) { return CreateOneHotOptions(f.b, p.axis); }
auto Convert(const TfLiteSparseToDenseParams& p, Fields& f) {
  return CreateSparseToDenseOptions(f.b, p.validate_indices);
}
auto Convert(const TfLiteUniqueParams& p, Fields& f) {
  return CreateUniqueOptions(f.b, f.Type(p.index_out_type));
}

auto Convert(const TfLiteEmbeddingLookupSparseParams& p, Fields& f) {
  return CreateEmbeddingLookupSparseOptions(f.b, f.Enum("combiner", p.combiner, CombinerType_MAX));
}
auto Convert(const TfLiteLSHProjectionParams& p, Fields& f) {
  return CreateLSHProjectionOptions(f.b, f.Enum("type", p.type, LSHProjectionType_MAX));
}
auto Convert(const TfLiteSkipGramParams& p, Fields& f) {
  return CreateSkipGramOptions(f.b, p.ngram_size, p.max_skip_size, p.include_all_ngrams);
}

auto Convert(const TfLiteVarHandleParams& p, Fields& f) {
  const auto container = f.Text(p.container);
  return CreateVarHandleOptions(f.b, container, f.Text(p.shared_name));
}
auto Convert(const TfLiteHashtableParams& p, Fields& f) {
  return CreateHashtableOptions(f.b, p.table_id, f.Type(p.key_dtype), f.Type(p.value_dtype));
}

auto Convert(const TfLiteStablehloConcatenateParams& p, Fields& f) {
  return CreateStablehloConcatenateOptions(f.b, p.dimension);
}
auto Convert(const TfLiteStablehloGatherParams& p, Fields& f) {
  const auto offsets = f.List(p.offset_dims, p.num_offset_dims);
  const auto collapsed = f.List(p.collapsed_slice_dims, p.num_collapsed_slice_dims);
  const auto starts = f.List(p.start_index_map, p.num_start_index_map);
  const auto sizes = f.List(p.slice_sizes, p.num_slice_sizes);
  return CreateStablehloGatherOptions(f.b, offsets, collapsed, starts, p.index_vector_dim, sizes,
                                      p.indices_are_sorted);
}
auto Convert(const TfLiteStablehloPadParams& p, Fields& f) {
  const auto low = f.List(p.edge_padding_low, f.rank);
  const auto high = f.List(p.edge_padding_high, f.rank);
  return CreateStablehloPadOptions(f.b, low, high, f.List(p.interior_padding, f.rank));
}
auto Convert(const TfLiteStablehloRngBitGeneratorParams& p, Fields& f) {
  return CreateStablehloRngBitGeneratorOptions(
      f.b, f.Enum("algorithm", p.algorithm, RngAlgorithm_MAX, kTfLiteRngAlgorithmDefault));
}
auto Convert(const TfLiteReduceWindowParams& p, Fields& f) {
  return CreateReduceWindowOptions(
      f.b, f.Enum("reduce_function", p.reduce_function, ReduceWindowFunction_MAX));
}

template <typename Options, typename Params>
WrittenOptions Write(const void* params, Fields& fields) {
  const Offset<Options> table = Convert(*static_cast<const Params*>(params), fields);
  return {BuiltinOptionsTraits<Options>::enum_value, BuiltinOptions2Traits<Options>::enum_value,
          table.Union()};
}

struct Writer {
  BuiltinOperator code;
  WrittenOptions (*write)(const void* params, Fields& fields);  // Null if it calls subgraphs.
};

constexpr Writer kWriters[] = {
#define GEARBOX_OPTIONS(op, Options, Params) {BuiltinOperator_##op, Write<Options, Params>},
#define GEARBOX_CALLER_OPTIONS(op, Options, Params) {BuiltinOperator_##op, nullptr},
#include "runtime/loader/options_table.inc"
#undef GEARBOX_CALLER_OPTIONS
#undef GEARBOX_OPTIONS
};

// Ops that have options in a file, but no struct to show them in.
constexpr BuiltinOperator kWithoutStructs[] = {
    BuiltinOperator_CALL,
    BuiltinOperator_CONCAT_EMBEDDINGS,
    BuiltinOperator_STABLEHLO_BROADCAST_IN_DIM,
    BuiltinOperator_STABLEHLO_COMPARE,
    BuiltinOperator_STABLEHLO_CONVOLUTION,
    BuiltinOperator_STABLEHLO_CUSTOM_CALL,
    BuiltinOperator_STABLEHLO_DOT_GENERAL,
    BuiltinOperator_STABLEHLO_DYNAMIC_SLICE,
    BuiltinOperator_STABLEHLO_IOTA,
    BuiltinOperator_STABLEHLO_REDUCE,
    BuiltinOperator_STABLEHLO_SLICE,
    BuiltinOperator_STABLEHLO_SORT,
    BuiltinOperator_STABLEHLO_TRANSPOSE,
    BuiltinOperator_STABLEHLO_WHILE,
};

}  // namespace

absl::StatusOr<WrittenOptions> WriteOptions(BuiltinOperator code, int version,
                                            const void* builtin_data, int rank,
                                            FlatBufferBuilder& builder) {
  for (const Writer& writer : kWriters) {
    if (writer.code != code) continue;
    if (writer.write == nullptr) return Unsupported("it calls other subgraphs");
    if (builtin_data == nullptr) return Unsupported("the host does not show its options");
    Fields fields{builder, version, rank};
    const WrittenOptions options = writer.write(builtin_data, fields);
    GEARBOX_RETURN_IF_ERROR(fields.status);
    return options;
  }
  if (builtin_data != nullptr ||
      std::count(std::begin(kWithoutStructs), std::end(kWithoutStructs), code) > 0) {
    return Unsupported("it has options that Gearbox does not read");
  }
  return WrittenOptions{};
}

}  // namespace gearbox::writer
