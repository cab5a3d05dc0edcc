// Translates an operator's options into the C struct that kernels and delegates read.
// options_table.inc pairs each op with its table and its struct, and overloading picks the Convert
// for that table. Absent options are read from an empty table, so the defaults come from the schema
// and are not repeated here.

#include "runtime/loader/options_reader.h"

#include <cstdlib>
#include <new>
#include <type_traits>

#include "base/status_macros.h"
#include "runtime/c/builtin_op_data.h"
#include "runtime/loader/model_file.h"
#include "runtime/loader/tensor_reader.h"
#include "schema/model_generated.h"

namespace gearbox::loader {
namespace {

using namespace tflite;  // NOLINT(google-build-using-namespace): nearly every name below is from
                         // it.

// Converts the fields whose form differs between the file and the C structs, keeping the first
// error.
class Fields {
 public:
  const absl::Status& status() const { return status_; }

  // For enums that C numbers from `first` where the file numbers from 0.
  template <typename To, typename From>
  To Enum(const char* field, From value, From highest, int first = 0) {
    const auto number = static_cast<int>(value);
    return IsKnown(field, number, static_cast<int>(highest)) ? static_cast<To>(number + first)
                                                             : To{};
  }

  template <typename Options>
  TfLiteFusedActivation Activation(const Options& options) {
    return Enum<TfLiteFusedActivation>("fused_activation_function",
                                       options.fused_activation_function(),
                                       ActivationFunctionType_MAX);
  }

  template <typename Options>
  TfLitePadding Padding(const Options& options) {
    return Enum<TfLitePadding>("padding", options.padding(), Padding_MAX, kTfLitePaddingSame);
  }

  TfLiteType Type(TensorType type) {
    return ConvertType(Enum<TensorType>("for a type", type, TensorType_MAX));
  }

  // Returns the length.
  template <typename T, size_t kCapacity>
  int List(const flatbuffers::Vector<T>* list, T (&target)[kCapacity]) {
    const size_t size = SizeOf(list);
    if (size > kCapacity) {
      status_.Update(OverLimit("a list in its options is over the limit of ", kCapacity, " items"));
      return 0;
    }
    if (size > 0) std::memcpy(target, list->Data(), size * sizeof(T));
    return static_cast<int>(size);
  }

 private:
  bool IsKnown(const char* field, int number, int highest) {
    if (number >= 0 && number <= highest) return true;
    status_.Update(Invalid("its option ", field, " has the unknown value ", number));
    return false;
  }

  absl::Status status_;
};

// One overload for each table of options. Members are in the order of builtin_op_data.h.

TfLiteConvParams Convert(const Conv2DOptions& o, Fields& f) {
  return {f.Padding(o),
          o.stride_w(),
          o.stride_h(),
          f.Activation(o),
          o.dilation_w_factor(),
          o.dilation_h_factor(),
          f.Type(o.quantized_bias_type())};
}
TfLiteDepthwiseConvParams Convert(const DepthwiseConv2DOptions& o, Fields& f) {
  return {f.Padding(o),    o.stride_w(),          o.stride_h(),         o.depth_multiplier(),
          f.Activation(o), o.dilation_w_factor(), o.dilation_h_factor()};
}
TfLiteTransposeConvParams Convert(const TransposeConvOptions& o, Fields& f) {
  return {f.Padding(o), o.stride_w(), o.stride_h(), f.Activation(o),
          f.Type(o.quantized_bias_type())};
}
TfLiteConv3DParams Convert(const Conv3DOptions& o, Fields& f) {
  return {f.Padding(o),          o.stride_w(),          o.stride_h(),          o.stride_d(),
          o.dilation_w_factor(), o.dilation_h_factor(), o.dilation_d_factor(), f.Activation(o)};
}
TfLiteFullyConnectedParams Convert(const FullyConnectedOptions& o, Fields& f) {
  return {f.Activation(o),
          f.Enum<TfLiteFullyConnectedWeightsFormat>("weights_format", o.weights_format(),
                                                    FullyConnectedOptionsWeightsFormat_MAX),
          o.keep_num_dims(),
          o.asymmetric_quantize_inputs(),
          f.Type(o.quantized_bias_type()),
          Items(o.quant_spec()).data(),
          static_cast<int>(SizeOf(o.quant_spec()))};
}
TfLiteBatchMatMulParams Convert(const BatchMatMulOptions& o, Fields&) {
  return {o.adj_x(), o.adj_y(), o.asymmetric_quantize_inputs()};
}
TfLitePoolParams Convert(const Pool2DOptions& o, Fields& f) {
  return {f.Padding(o),     o.stride_w(),      o.stride_h(),
          o.filter_width(), o.filter_height(), f.Activation(o)};
}

TfLiteLSTMParams Convert(const LSTMOptions& o, Fields& f) {
  return {f.Activation(o), o.cell_clip(), o.proj_clip(),
          f.Enum<TfLiteLSTMKernelType>("kernel_type", o.kernel_type(), LSTMKernelType_MAX),
          o.asymmetric_quantize_inputs()};
}
TfLiteUnidirectionalSequenceLSTMParams Convert(const UnidirectionalSequenceLSTMOptions& o,
                                               Fields& f) {
  return {f.Activation(o),
          o.cell_clip(),
          o.proj_clip(),
          o.time_major(),
          o.asymmetric_quantize_inputs(),
          o.diagonal_recurrent_tensors()};
}
TfLiteBidirectionalSequenceLSTMParams Convert(const BidirectionalSequenceLSTMOptions& o,
                                              Fields& f) {
  return {f.Activation(o),   o.cell_clip(),  o.proj_clip(),
          o.merge_outputs(), o.time_major(), o.asymmetric_quantize_inputs()};
}
TfLiteRNNParams Convert(const RNNOptions& o, Fields& f) {
  return {f.Activation(o), o.asymmetric_quantize_inputs()};
}
TfLiteSequenceRNNParams Convert(const SequenceRNNOptions& o, Fields& f) {
  return {o.time_major(), f.Activation(o), o.asymmetric_quantize_inputs()};
}
TfLiteBidirectionalSequenceRNNParams Convert(const BidirectionalSequenceRNNOptions& o, Fields& f) {
  return {o.time_major(), f.Activation(o), o.merge_outputs(), o.asymmetric_quantize_inputs()};
}
TfLiteSVDFParams Convert(const SVDFOptions& o, Fields& f) {
  return {o.rank(), f.Activation(o), o.asymmetric_quantize_inputs()};
}

TfLiteAddParams Convert(const AddOptions& o, Fields& f) {
  return {f.Activation(o), o.pot_scale_int16()};
}
TfLiteSubParams Convert(const SubOptions& o, Fields& f) {
  return {f.Activation(o), o.pot_scale_int16()};
}
TfLiteMulParams Convert(const MulOptions& o, Fields& f) { return {f.Activation(o)}; }
TfLiteDivParams Convert(const DivOptions& o, Fields& f) { return {f.Activation(o)}; }
TfLiteLeakyReluParams Convert(const LeakyReluOptions& o, Fields&) { return {o.alpha()}; }
TfLiteGeluParams Convert(const GeluOptions& o, Fields&) { return {o.approximate()}; }
TfLiteSoftmaxParams Convert(const SoftmaxOptions& o, Fields&) { return {o.beta()}; }
TfLiteL2NormParams Convert(const L2NormOptions& o, Fields& f) { return {f.Activation(o)}; }
TfLiteLocalResponseNormParams Convert(const LocalResponseNormalizationOptions& o, Fields&) {
  return {o.radius(), o.bias(), o.alpha(), o.beta()};
}
TfLiteReducerParams Convert(const ReducerOptions& o, Fields&) { return {o.keep_dims()}; }
TfLiteArgMaxParams Convert(const ArgMaxOptions& o, Fields& f) { return {f.Type(o.output_type())}; }
TfLiteArgMinParams Convert(const ArgMinOptions& o, Fields& f) { return {f.Type(o.output_type())}; }
TfLiteCumsumParams Convert(const CumsumOptions& o, Fields&) { return {o.exclusive(), o.reverse()}; }
TfLiteCastParams Convert(const CastOptions& o, Fields& f) {
  return {f.Type(o.in_data_type()), f.Type(o.out_data_type())};
}
TfLiteFakeQuantParams Convert(const FakeQuantOptions& o, Fields&) {
  return {o.min(), o.max(), o.num_bits(), o.narrow_range()};
}
TfLiteBucketizeParams Convert(const BucketizeOptions& o, Fields&) {
  return {static_cast<int>(SizeOf(o.boundaries())), Items(o.boundaries()).data()};
}
TfLiteRandomParams Convert(const RandomOptions& o, Fields&) {
  return {static_cast<int>(o.seed()), static_cast<int>(o.seed2())};
}

TfLiteShapeParams Convert(const ShapeOptions& o, Fields& f) { return {f.Type(o.out_type())}; }
TfLiteReshapeParams Convert(const ReshapeOptions& o, Fields& f) {
  TfLiteReshapeParams params{};
  params.num_dimensions = f.List(o.new_shape(), params.shape);
  return params;
}
TfLiteSqueezeParams Convert(const SqueezeOptions& o, Fields& f) {
  TfLiteSqueezeParams params{};
  params.num_squeeze_dims = f.List(o.squeeze_dims(), params.squeeze_dims);
  return params;
}
TfLiteConcatenationParams Convert(const ConcatenationOptions& o, Fields& f) {
  return {o.axis(), f.Activation(o)};
}
TfLitePackParams Convert(const PackOptions& o, Fields&) { return {o.values_count(), o.axis()}; }
TfLiteUnpackParams Convert(const UnpackOptions& o, Fields&) { return {o.num(), o.axis()}; }
TfLiteSplitParams Convert(const SplitOptions& o, Fields&) { return {o.num_splits()}; }
TfLiteSplitVParams Convert(const SplitVOptions& o, Fields&) { return {o.num_splits()}; }
TfLiteStridedSliceParams Convert(const StridedSliceOptions& o, Fields&) {
  return {o.begin_mask(),    o.end_mask(),         o.ellipsis_mask(),
          o.new_axis_mask(), o.shrink_axis_mask(), o.offset()};
}
TfLiteGatherParams Convert(const GatherOptions& o, Fields&) { return {o.axis(), o.batch_dims()}; }
TfLiteMirrorPaddingParams Convert(const MirrorPadOptions& o, Fields& f) {
  return {f.Enum<TfLiteMirrorPaddingMode>("mode", o.mode(), MirrorPadMode_MAX,
                                          kTfLiteMirrorPaddingReflect)};
}
TfLiteResizeBilinearParams Convert(const ResizeBilinearOptions& o, Fields&) {
  return {o.align_corners(), o.half_pixel_centers()};
}
TfLiteResizeNearestNeighborParams Convert(const ResizeNearestNeighborOptions& o, Fields&) {
  return {o.align_corners(), o.half_pixel_centers()};
}
TfLiteSpaceToDepthParams Convert(const SpaceToDepthOptions& o, Fields&) { return {o.block_size()}; }
TfLiteDepthToSpaceParams Convert(const DepthToSpaceOptions& o, Fields&) { return {o.block_size()}; }
TfLiteReverseSequenceParams Convert(const ReverseSequenceOptions& o, Fields&) {
  return {o.seq_dim(), o.batch_dim()};
}
TfLiteOneHotParams Convert(const OneHotOptions& o, Fields&) { return {o.axis()}; }
TfLiteSparseToDenseParams Convert(const SparseToDenseOptions& o, Fields&) {
  return {o.validate_indices()};
}
TfLiteUniqueParams Convert(const UniqueOptions& o, Fields& f) { return {f.Type(o.idx_out_type())}; }

TfLiteEmbeddingLookupSparseParams Convert(const EmbeddingLookupSparseOptions& o, Fields& f) {
  return {f.Enum<TfLiteCombinerType>("combiner", o.combiner(), CombinerType_MAX)};
}
TfLiteLSHProjectionParams Convert(const LSHProjectionOptions& o, Fields& f) {
  return {f.Enum<TfLiteLSHProjectionType>("type", o.type(), LSHProjectionType_MAX)};
}
TfLiteSkipGramParams Convert(const SkipGramOptions& o, Fields&) {
  return {o.ngram_size(), o.max_skip_size(), o.include_all_ngrams()};
}

TfLiteIfParams Convert(const IfOptions& o, Fields&) {
  return {o.then_subgraph_index(), o.else_subgraph_index()};
}
TfLiteWhileParams Convert(const WhileOptions& o, Fields&) {
  return {o.cond_subgraph_index(), o.body_subgraph_index()};
}
TfLiteCallOnceParams Convert(const CallOnceOptions& o, Fields&) {
  return {o.init_subgraph_index()};
}
TfLiteVarHandleParams Convert(const VarHandleOptions& o, Fields&) {
  return {TextOf(o.container()), TextOf(o.shared_name())};
}
TfLiteHashtableParams Convert(const HashtableOptions& o, Fields& f) {
  return {o.table_id(), f.Type(o.key_dtype()), f.Type(o.value_dtype())};
}

TfLiteStablehloCompositeParams Convert(const StableHLOCompositeOptions& o, Fields&) {
  return {TextOf(o.name()), o.decomposition_subgraph_index(), o.version(),
          Items(o.composite_attributes()).data(), SizeOf(o.composite_attributes())};
}
TfLiteStablehloCaseParams Convert(const StablehloCaseOptions& o, Fields& f) {
  TfLiteStablehloCaseParams params{};
  params.num_branches = f.List(o.branch_subgraph_indices(), params.branch_subgraph_indices);
  return params;
}
TfLiteStablehloConcatenateParams Convert(const StablehloConcatenateOptions& o, Fields&) {
  return {o.dimension()};
}
TfLiteStablehloGatherParams Convert(const StablehloGatherOptions& o, Fields& f) {
  TfLiteStablehloGatherParams params{};
  params.num_offset_dims = f.List(o.offset_dims(), params.offset_dims);
  params.num_collapsed_slice_dims = f.List(o.collapsed_slice_dims(), params.collapsed_slice_dims);
  params.num_start_index_map = f.List(o.start_index_map(), params.start_index_map);
  params.index_vector_dim = o.index_vector_dim();
  params.num_slice_sizes = f.List(o.slice_sizes(), params.slice_sizes);
  params.indices_are_sorted = o.indices_are_sorted();
  return params;
}
TfLiteStablehloScatterParams Convert(const StablehloScatterOptions& o, Fields& f) {
  TfLiteStablehloScatterParams params{};
  params.indices_are_sorted = o.indices_are_sorted();
  params.num_update_window_dims = f.List(o.update_window_dims(), params.update_window_dims);
  params.num_inserted_window_dims = f.List(o.inserted_window_dims(), params.inserted_window_dims);
  params.num_scatter_dims_to_operand_dims =
      f.List(o.scatter_dims_to_operand_dims(), params.scatter_dims_to_operand_dims);
  params.index_vector_dim = o.index_vector_dim();
  params.unique_indices = o.unique_indices();
  params.update_computation_subgraph_index = o.update_computation_subgraph_index();
  return params;
}
TfLiteStablehloPadParams Convert(const StablehloPadOptions& o, Fields& f) {
  TfLiteStablehloPadParams params{};
  f.List(o.edge_padding_low(), params.edge_padding_low);
  f.List(o.edge_padding_high(), params.edge_padding_high);
  f.List(o.interior_padding(), params.interior_padding);
  return params;
}
TfLiteStablehloReduceWindowParams Convert(const StablehloReduceWindowOptions& o, Fields& f) {
  TfLiteStablehloReduceWindowParams params{};
  for (int64_t* factors : {params.window_strides, params.base_dilations, params.window_dilations}) {
    std::fill_n(factors, kTfLiteMaxParamDims, 1);
  }
  f.List(o.window_dimensions(), params.window_dimensions);
  f.List(o.window_strides(), params.window_strides);
  f.List(o.base_dilations(), params.base_dilations);
  f.List(o.window_dilations(), params.window_dilations);
  f.List(o.padding(), params.padding);
  params.body_subgraph_index = o.body_subgraph_index();
  return params;
}
TfLiteStablehloRngBitGeneratorParams Convert(const StablehloRngBitGeneratorOptions& o, Fields& f) {
  return {f.Enum<TfLiteRngAlgorithm>("algorithm", o.algorithm(), RngAlgorithm_MAX,
                                     kTfLiteRngAlgorithmDefault)};
}
TfLiteReduceWindowParams Convert(const ReduceWindowOptions& o, Fields& f) {
  return {f.Enum<TfLiteReduceWindowFunction>("reduce_function", o.reduce_function(),
                                             ReduceWindowFunction_MAX)};
}

// A table with no fields, from which every accessor gives its default.
const void* EmptyTable() {
  // A vtable of four bytes for a table of four bytes, then that table: the distance back to it.
  alignas(4) static constexpr uint8_t kBytes[] = {4, 0, 4, 0, 4, 0, 0, 0};
  return kBytes + 4;
}

// `params` has room for a Params.
template <typename Options, typename Params>
void ConvertInto(const void* table, Fields& fields, void* params) {
  new (params) Params(Convert(*static_cast<const Options*>(table), fields));
}

struct Reader {
  BuiltinOperator code;
  BuiltinOptions classic;
  BuiltinOptions2 later;
  uint16_t params_bytes;
  const char* table_name;
  void (*convert)(const void* table, Fields& fields, void* params);
};

constexpr Reader kReaders[] = {
#define GEARBOX_OPTIONS(op, Options, Params)   \
  {BuiltinOperator_##op,                       \
   BuiltinOptionsTraits<Options>::enum_value,  \
   BuiltinOptions2Traits<Options>::enum_value, \
   sizeof(Params),                             \
   #Options,                                   \
   ConvertInto<Options, Params>},
#define GEARBOX_CALLER_OPTIONS GEARBOX_OPTIONS
#include "runtime/loader/options_table.inc"
#undef GEARBOX_CALLER_OPTIONS
#undef GEARBOX_OPTIONS
};

// The operator's options if they have the tag `classic` or `later`, whichever is not NONE.
absl::StatusOr<const void*> FindTable(const Operator& op, const Reader& reader) {
  const bool is_later = reader.later != BuiltinOptions2_NONE;
  const int found = is_later ? int{op.builtin_options_2_type()} : int{op.builtin_options_type()};
  const void* table = is_later ? op.builtin_options_2() : op.builtin_options();
  if (found == 0 || table == nullptr) return EmptyTable();
  if (found == (is_later ? int{reader.later} : int{reader.classic})) return table;
  return Invalid("its options are not ", reader.table_name);
}

}  // namespace

absl::StatusOr<MallocPtr<void>> ReadOptions(BuiltinOperator code, const Operator& op) {
  for (const Reader& reader : kReaders) {
    if (reader.code != code) continue;
    GEARBOX_ASSIGN_OR_RETURN(const void* table, FindTable(op, reader));
    MallocPtr<void> params(std::calloc(reader.params_bytes, 1));
    Fields fields;
    reader.convert(table, fields, params.get());
    GEARBOX_RETURN_IF_ERROR(fields.status());
    return params;
  }
  return nullptr;
}

}  // namespace gearbox::loader
