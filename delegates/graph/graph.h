// A delegate's typed view of a subgraph, built on the C ABI alone so that it serves in any host.

#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/c/common.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox::graph {

// A tensor as a back end sees it: the output of DENSIFY or DEQUANTIZE on a constant is a constant
// too, and no constant is sparse. Shapes are read live, so they follow resizes.
class Value : public TensorView {
 public:
  Value() = default;

  int index() const { return index_; }
  bool is_constant() const { return source_.present(); }
  bool is_known_early() const { return is_constant() || TensorView::is_known_early(); }

  // For a constant: its dense values if the model stores them so, or else null.
  const void* stored_data() const;
  // For a constant: writes its dense values, BytesFor(type(), elements()) in all.
  void ReadConstant(void* dense) const;

  // Another tensor of the subgraph, such as the one that holds block scales.
  TensorView sibling(int index) const { return TensorView(raw() + (index - index_)); }

  // For an int32 or int64 tensor that is known early.
  absl::StatusOr<std::vector<int64_t>> Integers() const;

 private:
  friend class Graph;
  Value(TensorView tensor, int index, TensorView source)
      : TensorView(tensor), index_(index), source_(source) {}

  int index_ = kTfLiteOptionalTensor;
  TensorView source_;  // The model's constant that the values come from.
};

class Graph;

class Node {
 public:
  int index() const { return index_; }
  int code() const { return code_; }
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
  // It only unpacks a constant, so there is nothing to run.
  bool is_folded() const { return folded_; }

 private:
  friend class Graph;

  const Graph* graph_ = nullptr;
  int index_ = 0;
  int code_ = 0;
  std::string custom_name_;
  std::vector<int> inputs_;
  std::vector<int> outputs_;
  const void* options_ = nullptr;
  absl::Span<const char> custom_options_;
  bool known_to_host_ = false;
  bool folded_ = false;
};

// The nodes that no delegate has taken yet. Valid for as long as the subgraph.
class Graph {
 public:
  explicit Graph(TfLiteContext* context) : context_(context) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  // Only during a delegate's Prepare.
  absl::Status ReadPlan();

  TfLiteContext* context() const { return context_; }
  // In execution order.
  const std::vector<Node>& nodes() const { return nodes_; }
  // By the host's index.
  const Node& node(int index) const { return nodes_[positions_.at(index)]; }
  Value value(int tensor_index) const;

 private:
  bool TryToFold(const Node& node);

  TfLiteContext* context_;
  std::vector<Node> nodes_;
  std::unordered_map<int, size_t> positions_;
  std::unordered_map<int, int> folded_sources_;  // From a folded tensor to the model's constant.
};

}  // namespace gearbox::graph
