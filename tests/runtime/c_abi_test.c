// The ABI's headers are plain C, with the sizes and offsets that LiteRT's have on 64-bit Linux.

#include <stddef.h>
#include <stdio.h>

#include "runtime/c/builtin_op_data.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/c/common.h"

#define SIZE(type, expected) {"sizeof " #type, sizeof(type), expected}
#define AT(type, member, expected) {#type "." #member, offsetof(type, member), expected}
#define IS(constant, expected) {#constant, constant, expected}

static const struct {
  const char* name;
  size_t found;
  size_t expected;
} kFacts[] = {
    SIZE(TfLiteTensor, 112),
    AT(TfLiteTensor, type, 0),
    AT(TfLiteTensor, data, 8),
    AT(TfLiteTensor, dims, 16),
    AT(TfLiteTensor, params, 24),
    AT(TfLiteTensor, allocation_type, 32),
    AT(TfLiteTensor, bytes, 40),
    AT(TfLiteTensor, allocation, 48),
    AT(TfLiteTensor, name, 56),
    AT(TfLiteTensor, delegate, 64),
    AT(TfLiteTensor, buffer_handle, 72),
    AT(TfLiteTensor, data_is_stale, 76),
    AT(TfLiteTensor, is_variable, 77),
    AT(TfLiteTensor, quantization, 80),
    AT(TfLiteTensor, sparsity, 96),
    AT(TfLiteTensor, dims_signature, 104),

    SIZE(TfLiteNode, 80),
    AT(TfLiteNode, inputs, 0),
    AT(TfLiteNode, outputs, 8),
    AT(TfLiteNode, intermediates, 16),
    AT(TfLiteNode, temporaries, 24),
    AT(TfLiteNode, user_data, 32),
    AT(TfLiteNode, builtin_data, 40),
    AT(TfLiteNode, custom_initial_data, 48),
    AT(TfLiteNode, custom_initial_data_size, 56),
    AT(TfLiteNode, delegate, 64),
    AT(TfLiteNode, might_have_side_effect, 72),

    SIZE(TfLiteContext, 200),
    AT(TfLiteContext, tensors_size, 0),
    AT(TfLiteContext, GetExecutionPlan, 8),
    AT(TfLiteContext, tensors, 16),
    AT(TfLiteContext, impl_, 24),
    AT(TfLiteContext, ResizeTensor, 32),
    AT(TfLiteContext, ReportError, 40),
    AT(TfLiteContext, AddTensors, 48),
    AT(TfLiteContext, GetNodeAndRegistration, 56),
    AT(TfLiteContext, ReplaceNodeSubsetsWithDelegateKernels, 64),
    AT(TfLiteContext, recommended_num_threads, 72),
    AT(TfLiteContext, GetExternalContext, 80),
    AT(TfLiteContext, SetExternalContext, 88),
    AT(TfLiteContext, allow_fp32_relax_to_fp16, 96),
    AT(TfLiteContext, profiler, 104),
    AT(TfLiteContext, AllocatePersistentBuffer, 112),
    AT(TfLiteContext, ResizeTensorExplicit, 144),
    AT(TfLiteContext, PreviewDelegatePartitioning, 152),
    AT(TfLiteContext, GetTensor, 160),
    AT(TfLiteContext, GetEvalTensor, 168),
    AT(TfLiteContext, GetModelMetadata, 176),
    AT(TfLiteContext, AcquireSubgraphContext, 184),
    AT(TfLiteContext, ReleaseSubgraphContext, 192),

    SIZE(TfLiteRegistration, 88),
    AT(TfLiteRegistration, init, 0),
    AT(TfLiteRegistration, free, 8),
    AT(TfLiteRegistration, prepare, 16),
    AT(TfLiteRegistration, invoke, 24),
    AT(TfLiteRegistration, profiling_string, 32),
    AT(TfLiteRegistration, builtin_code, 40),
    AT(TfLiteRegistration, custom_name, 48),
    AT(TfLiteRegistration, version, 56),
    AT(TfLiteRegistration, registration_external, 64),
    AT(TfLiteRegistration, async_kernel, 72),
    AT(TfLiteRegistration, inplace_operator, 80),

    SIZE(TfLiteDelegate, 56),
    AT(TfLiteDelegate, data_, 0),
    AT(TfLiteDelegate, Prepare, 8),
    AT(TfLiteDelegate, CopyFromBufferHandle, 16),
    AT(TfLiteDelegate, CopyToBufferHandle, 24),
    AT(TfLiteDelegate, FreeBufferHandle, 32),
    AT(TfLiteDelegate, flags, 40),
    AT(TfLiteDelegate, opaque_delegate_builder, 48),

    SIZE(TfLiteDelegateParams, 32),
    AT(TfLiteDelegateParams, delegate, 0),
    AT(TfLiteDelegateParams, nodes_to_replace, 8),
    AT(TfLiteDelegateParams, input_tensors, 16),
    AT(TfLiteDelegateParams, output_tensors, 24),

    SIZE(TfLiteAffineQuantization, 24),
    AT(TfLiteAffineQuantization, scale, 0),
    AT(TfLiteAffineQuantization, zero_point, 8),
    AT(TfLiteAffineQuantization, quantized_dimension, 16),

    SIZE(TfLiteBlockwiseQuantization, 16),
    AT(TfLiteBlockwiseQuantization, scale, 0),
    AT(TfLiteBlockwiseQuantization, zero_point, 4),
    AT(TfLiteBlockwiseQuantization, blocksize, 8),
    AT(TfLiteBlockwiseQuantizationV2, block_shape, 16),

    SIZE(TfLiteDimensionMetadata, 24),
    AT(TfLiteDimensionMetadata, format, 0),
    AT(TfLiteDimensionMetadata, dense_size, 4),
    AT(TfLiteDimensionMetadata, array_segments, 8),
    AT(TfLiteDimensionMetadata, array_indices, 16),

    SIZE(TfLiteSparsity, 32),
    AT(TfLiteSparsity, traversal_order, 0),
    AT(TfLiteSparsity, block_map, 8),
    AT(TfLiteSparsity, dim_metadata, 16),
    AT(TfLiteSparsity, dim_metadata_size, 24),

    SIZE(TfLiteIntArray, 4),
    AT(TfLiteIntArray, data, 4),

    SIZE(TfLiteConvParams, 28),
    AT(TfLiteConvParams, activation, 12),
    AT(TfLiteConvParams, dilation_width_factor, 16),
    AT(TfLiteConvParams, quantized_bias_type, 24),

    SIZE(TfLiteDepthwiseConvParams, 28),
    AT(TfLiteDepthwiseConvParams, depth_multiplier, 12),
    AT(TfLiteDepthwiseConvParams, activation, 16),

    SIZE(TfLitePoolParams, 40),
    AT(TfLitePoolParams, filter_width, 12),
    AT(TfLitePoolParams, activation, 20),

    SIZE(TfLiteFullyConnectedParams, 32),
    AT(TfLiteFullyConnectedParams, keep_num_dims, 8),
    AT(TfLiteFullyConnectedParams, quantized_bias_type, 12),
    AT(TfLiteFullyConnectedParams, quant_spec, 16),
    AT(TfLiteFullyConnectedParams, quant_spec_size, 24),

    SIZE(TfLiteConv3DParams, 32),
    AT(TfLiteConv3DParams, stride_depth, 12),
    AT(TfLiteConv3DParams, activation, 28),

    SIZE(TfLiteReshapeParams, 36),
    AT(TfLiteReshapeParams, num_dimensions, 32),

    SIZE(TfLiteStridedSliceParams, 24),
    AT(TfLiteStridedSliceParams, offset, 20),

    SIZE(TfLiteUnidirectionalSequenceLSTMParams, 16),
    AT(TfLiteUnidirectionalSequenceLSTMParams, time_major, 12),

    SIZE(TfLiteStablehloCompositeParams, 32),
    AT(TfLiteStablehloCompositeParams, subgraph_index, 8),
    AT(TfLiteStablehloCompositeParams, attributes, 16),

    SIZE(TfLiteStablehloGatherParams, 296),
    AT(TfLiteStablehloGatherParams, index_vector_dim, 216),

    SIZE(TfLiteStablehloCaseParams, 84),
    AT(TfLiteStablehloCaseParams, num_branches, 80),

    IS(kTfLiteFloat32, 1),
    IS(kTfLiteInt8, 9),
    IS(kTfLiteFloat16, 10),
    IS(kTfLiteInt4, 18),
    IS(kTfLiteMmapRo, 1),
    IS(kTfLiteDynamic, 4),
    IS(kTfLiteCustom, 6),
    IS(kTfLitePaddingSame, 1),
    IS(kTfLitePaddingValid, 2),
    IS(kTfLiteActRelu6, 3),
    IS(kTfLiteBuiltinCustom, 32),
    IS(kTfLiteBuiltinDelegate, 51),
    IS(kTfLiteUnresolvedOps, 7),
};

int main(void) {
  int wrong = 0;
  for (size_t index = 0; index < sizeof(kFacts) / sizeof(kFacts[0]); ++index) {
    if (kFacts[index].found == kFacts[index].expected) continue;
    printf("%s is %zu, not %zu\n", kFacts[index].name, kFacts[index].found, kFacts[index].expected);
    ++wrong;
  }
  return wrong == 0 ? 0 : 1;
}
