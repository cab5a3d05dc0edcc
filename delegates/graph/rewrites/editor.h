#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <initializer_list>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "delegates/graph/rewrite.h"

namespace gearbox::graph {

inline constexpr int kOmitted = kTfLiteOptionalTensor;

// A copy of a partition that rules can change. It knows who writes and reads each tensor, and
// removes a node as soon as nothing needs it. Tensors go by their indices.
class Editor {
 public:
  // Looks at a node and what comes before it, and may change them.
  using Rule = void(Editor& editor, Node& node);

  Editor(const Partition& partition, const RewriteOptions& options);

  // Shows each node, in order, to each rule.
  void Sweep(std::initializer_list<Rule*> rules);
  Partition Finish() &&;

  const RewriteOptions& options() const { return options_; }
  const Graph& graph() const { return *graph_; }
  Value value(int tensor) const { return graph_->value(tensor); }

  // Null for a constant, an input of the partition or an omitted tensor.
  Node* Producer(int tensor) const { return tensor < 0 ? nullptr : UseOf(tensor).producer; }
  // Once for each operand that the tensor is. Not kept for constants.
  absl::Span<Node* const> Readers(int tensor) const { return UseOf(tensor).readers; }
  // Whether it has readers besides those: outside the partition, or too many to list.
  bool IsExported(int tensor) const { return UseOf(tensor).is_exported; }
  // One operand of one node needs it, and nothing else.
  bool IsPrivate(int tensor) const { return !IsExported(tensor) && Readers(tensor).size() == 1; }
  Node* PrivateProducer(int tensor) const { return IsPrivate(tensor) ? Producer(tensor) : nullptr; }
  // Whether the present sweep has passed the node.
  bool IsSwept(const Node& node) const { return node.sweep_ == sweeps_; }
  // Whether only these nodes need it.
  bool StaysWithin(int tensor, absl::Span<Node* const> nodes) const;

  void SetInput(Node& node, int position, int tensor);
  void SetOutput(Node& node, int tensor);
  template <typename Params>
  void SetOptions(Node& node, const Params& options) {
    node.options_ = graph_->options_.emplace_back(std::make_shared<Params>(options)).get();
    node.host_ = {};
  }
  static void SetExtraPadding(Node& node, const ExtraPadding& extra) {
    node.extra_padding_ = extra;
  }
  // Turns a node into another op with the same output, and no options yet.
  void Become(Node& node, int code, std::vector<int> inputs);
  void Become(Node& node, Fusion fusion, std::vector<int> inputs);
  // Adds a node just before the one that the sweep is at: a new one, or a copy of `model`.
  Node& Insert(int code, std::vector<int> inputs, int output);
  Node& Insert(const Node& model, std::vector<int> inputs, int output);
  // Gets rid of a node whose output equals `tensor`. If both must exist, it becomes a copy.
  void Bypass(Node& node, int tensor);
  // Has `producer` write the output of `node`, a later one, in its stead.
  void Absorb(Node& producer, Node& node);
  // Appends to a fused node's parts. The result is valid until the next call.
  Node& AddPart(Node& fused, int code, std::vector<int> inputs, int output);
  void SetParts(Node& fused, std::vector<Node> parts);

  // With the type and quantisation of `like`.
  int NewTensor(Value like, const Shape& shape);
  int NewFloats(const Shape& shape);
  // A float32 view of a float16 constant of the model.
  int Widened(int constant);
  // A vector, or a matrix if `columns` is given.
  int NewIntegers(absl::Span<const int64_t> values, int64_t columns = 0);
  // A float32 constant that `compute` gives when it is read, from the constants `sources` (some may
  // be omitted). With those and the shape, `recipe` must determine its values.
  int NewConstant(const Shape& shape, absl::Span<const int> sources,
                  absl::Span<const int64_t> recipe, std::function<void(float*)> compute);
  // A float32 constant in a narrower `type`, with any `scales` along its first axis. Its values lie
  // at `stored`, which must outlive the graph. If that is null, `compute` gives them when read.
  int Narrowed(int constant, TfLiteType type, const Shape& shape, absl::Span<const float> scales,
               const void* stored, std::function<void(void*)> compute);
  // Whether a constant made of these would be quick to read, and not recurse deeply.
  bool MayDeriveFrom(absl::Span<const int> sources) const;

 private:
  struct Use {
    Node* producer = nullptr;
    absl::InlinedVector<Node*, 2> readers;
    bool is_exported = false;
  };

  // A small partition of a large subgraph touches few pages.
  static constexpr int kUsesPerPage = 32;
  using Page = std::array<Use, kUsesPerPage>;

  Use& UseOf(int tensor) const {
    std::unique_ptr<Page>& page = pages_[tensor / kUsesPerPage];
    if (page == nullptr) page = std::make_unique<Page>();
    return (*page)[tensor % kUsesPerPage];
  }
  Node NewNode(int code, std::vector<int> inputs, int output);
  Node& Link(Node node);
  void Read(Node& node, int tensor);
  void Unread(Node& node, int tensor);
  void RemoveUnneeded();
  AddedTensor& Add(TfLiteType type, const Shape& shape);
  int last_added() const {
    return graph_->first_added_ + static_cast<int>(graph_->added_.size()) - 1;
  }
  int StepsOf(absl::Span<const int> sources) const;

  const Partition& partition_;
  const RewriteOptions& options_;
  std::shared_ptr<Graph> graph_;
  std::deque<Node> nodes_;  // A removed one has no outputs.
  std::vector<Node*> order_;
  mutable std::vector<std::unique_ptr<Page>> pages_;
  std::vector<Node*> suspects_;  // They have lost a reader.
  int next_index_;
  int sweeps_ = 0;
};

}  // namespace gearbox::graph
