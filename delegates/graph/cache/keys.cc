#include "delegates/graph/cache/keys.h"

#include <cpuinfo.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "base/build_id.h"
#include "base/fingerprint.h"
#include "base/version.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::graph {
namespace {

struct OptionsSize {
  int16_t code;
  int16_t bytes;
};

// The C ABI does not say how large a node's options are. Those of size 0 only repeat what the
// node's tensors say, or have no bearing on weights. A size ends before any padding, whose bytes
// differ from one launch to the next.
constexpr OptionsSize kOptionsSizes[] = {
    {kTfLiteBuiltinAdd, offsetof(TfLiteAddParams, pot_scale_int16) + sizeof(bool)},
    {kTfLiteBuiltinArgMax, 0},
    {kTfLiteBuiltinArgMin, 0},
    {kTfLiteBuiltinAveragePool2d, offsetof(TfLitePoolParams, computed)},
    {kTfLiteBuiltinBatchMatmul, sizeof(TfLiteBatchMatMulParams)},
    {kTfLiteBuiltinBidirectionalSequenceLstm, 0},
    {kTfLiteBuiltinBidirectionalSequenceRnn, 0},
    {kTfLiteBuiltinCast, 0},
    {kTfLiteBuiltinConcatenation, sizeof(TfLiteConcatenationParams)},
    {kTfLiteBuiltinConv2d, sizeof(TfLiteConvParams)},
    {kTfLiteBuiltinCumsum, 0},
    {kTfLiteBuiltinDepthToSpace, sizeof(TfLiteDepthToSpaceParams)},
    {kTfLiteBuiltinDepthwiseConv2d, sizeof(TfLiteDepthwiseConvParams)},
    {kTfLiteBuiltinDiv, sizeof(TfLiteDivParams)},
    {kTfLiteBuiltinFullyConnected,
     offsetof(TfLiteFullyConnectedParams, asymmetric_quantize_inputs) + sizeof(bool)},
    {kTfLiteBuiltinGather, sizeof(TfLiteGatherParams)},
    {kTfLiteBuiltinGelu, sizeof(TfLiteGeluParams)},
    {kTfLiteBuiltinL2Normalization, sizeof(TfLiteL2NormParams)},
    {kTfLiteBuiltinL2Pool2d, offsetof(TfLitePoolParams, computed)},
    {kTfLiteBuiltinLeakyRelu, sizeof(TfLiteLeakyReluParams)},
    {kTfLiteBuiltinLstm, 0},
    {kTfLiteBuiltinMaxPool2d, offsetof(TfLitePoolParams, computed)},
    {kTfLiteBuiltinMean, sizeof(TfLiteReducerParams)},
    {kTfLiteBuiltinMirrorPad, sizeof(TfLiteMirrorPaddingParams)},
    {kTfLiteBuiltinMul, sizeof(TfLiteMulParams)},
    {kTfLiteBuiltinPack, sizeof(TfLitePackParams)},
    {kTfLiteBuiltinReduceAll, 0},
    {kTfLiteBuiltinReduceAny, 0},
    {kTfLiteBuiltinReduceMax, sizeof(TfLiteReducerParams)},
    {kTfLiteBuiltinReduceMin, sizeof(TfLiteReducerParams)},
    {kTfLiteBuiltinReduceProd, sizeof(TfLiteReducerParams)},
    {kTfLiteBuiltinReshape, sizeof(TfLiteReshapeParams)},
    {kTfLiteBuiltinResizeBilinear, sizeof(TfLiteResizeBilinearParams)},
    {kTfLiteBuiltinResizeNearestNeighbor, sizeof(TfLiteResizeNearestNeighborParams)},
    {kTfLiteBuiltinRnn, 0},
    {kTfLiteBuiltinShape, 0},
    {kTfLiteBuiltinSoftmax, sizeof(TfLiteSoftmaxParams)},
    {kTfLiteBuiltinSpaceToDepth, sizeof(TfLiteSpaceToDepthParams)},
    {kTfLiteBuiltinSplit, 0},
    {kTfLiteBuiltinSplitV, 0},
    {kTfLiteBuiltinSqueeze, sizeof(TfLiteSqueezeParams)},
    {kTfLiteBuiltinStablehloScatter, 0},
    {kTfLiteBuiltinStridedSlice, offsetof(TfLiteStridedSliceParams, offset) + sizeof(bool)},
    {kTfLiteBuiltinSub, offsetof(TfLiteSubParams, pot_scale_int16) + sizeof(bool)},
    {kTfLiteBuiltinSum, sizeof(TfLiteReducerParams)},
    {kTfLiteBuiltinTransposeConv, sizeof(TfLiteTransposeConvParams)},
    {kTfLiteBuiltinUnidirectionalSequenceLstm, 0},
    {kTfLiteBuiltinUnidirectionalSequenceRnn, 0},
    {kTfLiteBuiltinUnpack, sizeof(TfLiteUnpackParams)},
    {kTfLiteBuiltinWhile, 0},
};

// Gathers numbers and lists, to hash them at once.
class Digest {
 public:
  void Add(uint64_t number) { words_.push_back(number); }
  void AddBytes(const void* data, size_t bytes) {
    Add(Checksum({static_cast<const char*>(data), bytes}));
  }
  template <typename List>
  void AddList(const List& list) {
    AddBytes(list.data(), list.size() * sizeof(*list.data()));
  }
  uint64_t Finish() const {
    return Checksum({reinterpret_cast<const char*>(words_.data()), words_.size() * 8});
  }

 private:
  std::vector<uint64_t> words_;
};

void AddSparsity(const TfLiteSparsity& sparsity, Digest& digest) {
  digest.AddList(AsSpan(sparsity.traversal_order));
  digest.AddList(AsSpan(sparsity.block_map));
  for (int index = 0; index < sparsity.dim_metadata_size; ++index) {
    const TfLiteDimensionMetadata& level = sparsity.dim_metadata[index];
    digest.Add(level.format);
    if (level.format == kTfLiteDimDense) {
      digest.Add(level.dense_size);
    } else {
      digest.AddList(AsSpan(level.array_segments));
      digest.AddList(AsSpan(level.array_indices));
    }
  }
}

void AddConstant(TensorView tensor, const KnownModel& model, Digest& digest) {
  digest.AddList(AsSpan(tensor.raw()->dims));
  const uintptr_t offset = reinterpret_cast<uintptr_t>(tensor.data<char>()) -
                           reinterpret_cast<uintptr_t>(model.bytes.data());
  if (!model.fingerprint.empty() && offset < model.bytes.size()) {
    digest.Add(offset);
    return;
  }
  digest.AddBytes(tensor.data<char>(), tensor.bytes());
  if (tensor.is_sparse()) AddSparsity(*tensor.raw()->sparsity, digest);
}

void AddTensor(TfLiteTensor* tensors, int index, const KnownModel& model, Digest& digest) {
  const TensorView tensor(&tensors[index]);
  digest.Add(index);
  digest.Add(tensor.type());
  if (tensor.is_quantized()) {
    const auto& affine =
        *static_cast<TfLiteAffineQuantization*>(tensors[index].quantization.params);
    digest.AddList(tensor.scales());
    digest.AddList(AsSpan(affine.zero_point));
    digest.Add(tensor.quantized_axis());
  }
  if (const TfLiteBlockwiseQuantization* blocks = tensor.blockwise()) {
    digest.Add(blocks->blocksize);
    for (const int part : {blocks->scale, blocks->zero_point}) {
      if (part >= 0) AddConstant(TensorView(&tensors[part]), model, digest);
    }
  }
  if (tensor.is_constant()) AddConstant(tensor, model, digest);
}

bool AddNode(const Node& node, Digest& digest) {
  digest.Add(node.index());
  digest.Add(node.code());
  digest.AddList(node.input_indices());
  digest.AddList(node.output_indices());
  if (node.code() == kTfLiteBuiltinCustom) {
    digest.AddList(node.custom_name());
    digest.AddList(node.custom_options());
    return true;
  }
  if (!node.has_options()) return true;
  for (const auto [code, bytes] : kOptionsSizes) {
    if (code != node.code()) continue;
    digest.AddBytes(&node.options<char>(), bytes);
    return true;
  }
  return false;
}

}  // namespace

std::optional<PartitionKey> KeyOfPartition(const Partition& partition, const KnownModel& model) {
  TfLiteContext* context = partition.graph->context();
  Digest content;
  content.AddList(model.fingerprint);
  content.AddList(partition.inputs);
  content.AddList(partition.outputs);
  std::vector<bool> is_used(context->tensors_size);
  std::string_view largest;
  const auto add = [&](const Node& node) {
    for (const std::vector<int>* tensors : {&node.input_indices(), &node.output_indices()}) {
      for (const int index : *tensors) {
        if (index == kTfLiteOptionalTensor || is_used[index]) continue;
        is_used[index] = true;
        AddTensor(context->tensors, index, model, content);
        const TensorView tensor(&context->tensors[index]);
        if (tensor.is_constant() && tensor.bytes() > largest.size()) {
          largest = {tensor.data<char>(), tensor.bytes()};
        }
      }
    }
    return AddNode(node, content);
  };
  for (const Node* node : partition.nodes) {
    if (!add(*node)) return std::nullopt;
  }
  // Backwards, to follow each folded constant to the model's own.
  const auto& nodes = partition.graph->nodes();
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const std::vector<int>& outputs = node->output_indices();
    const bool is_source = node->is_folded() && std::any_of(outputs.begin(), outputs.end(),
                                                            [&](int at) { return is_used[at]; });
    if (is_source && !add(*node)) return std::nullopt;
  }
  Digest shapes;
  for (const int index : partition.inputs) {
    const TensorView input(&context->tensors[index]);
    shapes.AddList(AsSpan(input.raw()->dims));
    if (input.is_known_early() && input.data<char>() != nullptr) {
      shapes.AddBytes(input.data<char>(), input.bytes());
    }
  }
  return PartitionKey{content.Finish(), shapes.Finish(), largest};
}

std::string PackerStamp(uintptr_t packer) {
  if (!cpuinfo_initialize()) return "";
  Digest processor;
  processor.AddBytes(&cpuinfo_isa, sizeof cpuinfo_isa);
  for (uint32_t index = 0; index < cpuinfo_get_uarchs_count(); ++index) {
    processor.Add(cpuinfo_get_uarch(index)->uarch);
  }
  // A version would not do: XNNPACK has none, and an app may link any.
  const std::string ours = BuildId(reinterpret_cast<uintptr_t>(PackerStamp));
  const std::string theirs = BuildId(packer);
  if (ours.empty() || theirs.empty()) return "";
  return FingerprintOfAll({kVersion, ours, theirs, std::to_string(processor.Finish())});
}

}  // namespace gearbox::graph
