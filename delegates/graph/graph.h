// A delegate's typed view of a subgraph, built on the C ABI alone so that it serves in any host.

#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "delegates/graph/fusion.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/c/common.h"
#include "runtime/c/views/tensor_view.h"
#include "runtime/c/views/window.h"

namespace gearbox::graph {

class Editor;
class Graph;

// A tensor that a rewrite made.
struct AddedTensor {
  TfLiteTensor tensor{};
  IntArrayPtr dims;
  // The rest is for constants, which are stored, widened or computed.
  uint64_t identity = 0;
  std::vector<int32_t> integers;
  int widened = kTfLiteOptionalTensor;
  std::function<void(void*)> compute;
  TfLiteAffineQuantization affine{};
  std::vector<float> scales;  // The memory of affine.scale.
  int steps = 0;              // How many computations one read sets off.
};

// A tensor as a back end sees it: the output of DENSIFY or DEQUANTIZE on a constant, or of a CAST
// that widens float16, is a constant too, and no constant is sparse. Shapes are read live, so they
// follow resizes.
class Value : public TensorView {
 public:
  Value() = default;

  int index() const { return index_; }
  bool is_constant() const { return source_.present() || (added_ != nullptr && added_->compute); }
  bool is_known_early() const { return is_constant() || TensorView::is_known_early(); }
  // Names a constant's values within a subgraph, across rewrites and launches, which the index of
  // a rewrite's constant does not. For any other tensor it is the index.
  uint64_t identity() const {
    return added_ != nullptr && is_constant() ? added_->identity : static_cast<uint64_t>(index_);
  }

  // For a constant: its dense values if the model stores them so, or else null.
  const void* stored_data() const;
  // For a float32 constant: its dense values if the model stores them as float16, or else null.
  const uint16_t* stored_halves() const;
  // The model's constant that the values are, or are unpacked from. Otherwise not present().
  TensorView source() const { return source_; }
  // For a constant: writes its dense values, BytesFor(type(), elements()) in all.
  void ReadConstant(void* dense) const;
  // Some of them, if they are floats and the source is dense and of another type.
  void DequantizePart(int64_t first, int64_t count, float* values) const;

  // Another tensor of the subgraph, such as the one that holds block scales.
  TensorView sibling(int index) const { return TensorView(raw() + (index - index_)); }

  // For an int32 or int64 tensor that is known early.
  absl::StatusOr<std::vector<int64_t>> Integers() const;

 private:
  friend class Editor;
  friend class Graph;
  Value(TensorView tensor, int index, TensorView source, const AddedTensor* added = nullptr)
      : TensorView(tensor), index_(index), source_(source), added_(added) {}

  int index_ = kTfLiteOptionalTensor;
  TensorView source_;  // The model's constant that the values come from.
  const AddedTensor* added_ = nullptr;
};

// Rows and columns of real zeros around an image.
struct ExtraPadding {
  bool empty() const { return top == 0 && bottom == 0 && left == 0 && right == 0; }

  int top = 0;
  int bottom = 0;
  int left = 0;
  int right = 0;
};

// A node of Gearbox's runtime, which prepares its kernel even after a delegate has taken it.
struct HostNode {
  TfLiteNode* node = nullptr;
  const TfLiteRegistration* kernel = nullptr;
};

class Node {
 public:
  const Graph& graph() const { return *graph_; }
  int index() const { return index_; }
  int code() const { return code_; }
  int version() const { return version_; }
  // Empty unless the code is kTfLiteBuiltinCustom.
  const std::string& custom_name() const { return custom_name_; }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(outputs_.size()); }
  // Not present() if omitted or past the end.
  Value input(int position) const;
  Value output(int position = 0) const;
  const std::vector<int>& input_indices() const { return inputs_; }
  const std::vector<int>& output_indices() const { return outputs_; }

  bool has_options() const { return options_ != nullptr; }
  template <typename Params>
  const Params& options() const {
    return *static_cast<const Params*>(options_);
  }
  absl::Span<const char> custom_options() const { return custom_options_; }

  // The host has a kernel for it, which checks its operands and works out its shapes.
  bool is_known_to_host() const { return known_to_host_; }
  // Empty in another runtime, and if a rewrite has made the node or changed its op or options.
  const HostNode& host() const { return host_; }
  // It only unpacks a constant, so there is nothing to run.
  bool is_folded() const { return folded_; }

  // Of a rewritten CONV_2D or DEPTHWISE_CONV_2D. Its own padding option applies on top of this.
  const ExtraPadding& extra_padding() const { return extra_padding_; }
  // A fused node's code is kTfLiteBuiltinCustom.
  Fusion fusion() const { return fusion_; }
  // Plain nodes that compute a fused one, in order, for a back end that has no kernel for it.
  const std::vector<Node>& parts() const { return parts_; }

 private:
  friend class Editor;
  friend class Graph;

  const Graph* graph_ = nullptr;
  int index_ = 0;
  int code_ = 0;
  int version_ = 1;
  std::string custom_name_;
  std::vector<int> inputs_;
  std::vector<int> outputs_;
  const void* options_ = nullptr;
  absl::Span<const char> custom_options_;
  bool known_to_host_ = false;
  HostNode host_;
  bool folded_ = false;
  int sweep_ = 0;  // For the Editor.
  ExtraPadding extra_padding_;
  Fusion fusion_ = Fusion::kNone;
  std::vector<Node> parts_;
};

// The rows and the columns of a CONV_2D or DEPTHWISE_CONV_2D, over its input as that is stored. The
// padding is the total, extra_padding() included.
absl::StatusOr<std::array<WindowAxis, 2>> ConvolutionWindow(const Node& node);

// The nodes that no delegate has taken yet, or those of a rewritten partition. Valid for as long as
// the subgraph.
class Graph {
 public:
  explicit Graph(TfLiteContext* context) : context_(context) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  // Only during a delegate's Prepare.
  absl::Status ReadPlan();
  // In place of that, and at any time in Gearbox's runtime: reads only these nodes.
  absl::Status ReadNodes(absl::Span<const int> indices);

  TfLiteContext* context() const { return context_; }
  // Gearbox's runtime checks a node before a delegate sees it. LiteRT does so only afterwards.
  bool is_in_own_runtime() const {
    return original_ != nullptr ? original_->is_in_own_runtime_ : is_in_own_runtime_;
  }
  // In execution order.
  const std::vector<Node>& nodes() const { return nodes_; }
  // By the host's index. Not for a rewritten graph.
  const Node& node(int index) const { return nodes_[positions_[index]]; }
  Value value(int tensor_index) const;

 private:
  friend class Editor;

  bool TryToFold(const Node& node);
  void IndexNodes();

  TfLiteContext* context_;
  bool is_in_own_runtime_ = false;
  std::vector<Node> nodes_;
  std::vector<int> positions_;
  // By tensor: the model's constant that it is folded from, or kTfLiteOptionalTensor.
  std::vector<int> folded_sources_;

  // Only in a rewritten graph.
  std::shared_ptr<const Graph> original_;
  int first_added_ = 0;
  std::vector<std::unique_ptr<AddedTensor>> added_;
  std::vector<std::shared_ptr<const void>> options_;
};

}  // namespace gearbox::graph
