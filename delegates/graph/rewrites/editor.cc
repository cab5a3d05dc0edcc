#include "delegates/graph/rewrites/editor.h"

#include <algorithm>
#include <new>
#include <utility>

namespace gearbox::graph {
namespace {

constexpr int kMostSteps = 32;
// Keeps each search among a tensor's readers short.
constexpr size_t kMostReaders = 256;
// Sets the identities of new constants apart from tensor indices.
constexpr uint64_t kDerived = uint64_t{1} << 63;

uint64_t Mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15 + 1;
  return hash ^ (hash >> 29);
}

uint64_t MixAll(uint64_t hash, absl::Span<const int64_t> words) {
  hash = Mix(hash, words.size());
  for (const int64_t word : words) hash = Mix(hash, word);
  return hash;
}

bool IsRemoved(const Node& node) { return node.output_count() == 0; }

const char* NameOf(Fusion fusion) {
  if (fusion == Fusion::kLayerNorm) return "LayerNorm";
  if (fusion == Fusion::kRotary) return "Rotary";
  if (fusion == Fusion::kTable) return "Table";
  return fusion == Fusion::kSwish ? "Swish" : "Attention";
}

}  // namespace

Editor::Editor(const Partition& partition, const RewriteOptions& options)
    : partition_(partition),
      options_(options),
      graph_(std::make_shared<Graph>(partition.graph->context())),
      next_index_(static_cast<int>(partition.graph->positions_.size())) {
  graph_->original_ = partition.graph;
  graph_->first_added_ = static_cast<int>(graph_->context()->tensors_size);
  pages_.resize(graph_->first_added_ / kUsesPerPage + 1);
  for (const int output : partition.outputs) UseOf(output).is_exported = true;
  order_.reserve(partition.nodes.size());
  for (const Node* node : partition.nodes) Link(*node);
}

void Editor::Sweep(std::initializer_list<Rule*> rules) {
  const std::vector<Node*> pending = std::exchange(order_, {});
  order_.reserve(pending.size());
  ++sweeps_;
  for (Node* node : pending) {
    for (Rule* rule : rules) {
      if (!IsRemoved(*node)) rule(*this, *node);
    }
    node->sweep_ = sweeps_;
    if (!IsRemoved(*node)) order_.push_back(node);
  }
}

Partition Editor::Finish() && {
  graph_->nodes_.reserve(order_.size());
  Partition result{graph_, {}, partition_.inputs, partition_.outputs};
  result.nodes.reserve(order_.size());
  for (Node* node : order_) {
    if (!IsRemoved(*node)) result.nodes.push_back(&graph_->nodes_.emplace_back(std::move(*node)));
  }
  return result;
}

bool Editor::StaysWithin(int tensor, absl::Span<Node* const> nodes) const {
  const auto is_inside = [nodes](const Node* reader) {
    return std::find(nodes.begin(), nodes.end(), reader) != nodes.end();
  };
  const absl::Span<Node* const> readers = Readers(tensor);
  return !IsExported(tensor) && std::all_of(readers.begin(), readers.end(), is_inside);
}

Node Editor::NewNode(int code, std::vector<int> inputs, int output) {
  Node node;
  node.graph_ = graph_.get();
  node.index_ = next_index_++;
  node.code_ = code;
  node.inputs_ = std::move(inputs);
  node.outputs_ = {output};
  node.known_to_host_ = true;
  return node;
}

Node& Editor::Link(Node node) {
  Node& linked = nodes_.emplace_back(std::move(node));
  linked.graph_ = graph_.get();
  for (const int input : linked.inputs_) Read(linked, input);
  for (const int output : linked.outputs_) {
    if (output != kOmitted) UseOf(output).producer = &linked;
  }
  order_.push_back(&linked);
  return linked;
}

void Editor::Read(Node& node, int tensor) {
  if (tensor == kOmitted || (Producer(tensor) == nullptr && value(tensor).is_constant())) return;
  Use& use = UseOf(tensor);
  if (use.readers.size() < kMostReaders) {
    use.readers.push_back(&node);
  } else {
    use.is_exported = true;
  }
}

void Editor::Unread(Node& node, int tensor) {
  if (tensor == kOmitted) return;
  Use& use = UseOf(tensor);
  const auto found = std::find(use.readers.rbegin(), use.readers.rend(), &node);
  if (found == use.readers.rend()) return;
  *found = use.readers.back();
  use.readers.pop_back();
  if (use.readers.empty() && use.producer != nullptr) suspects_.push_back(use.producer);
}

void Editor::RemoveUnneeded() {
  const auto is_needed = [this](int tensor) {
    return IsExported(tensor) || !Readers(tensor).empty();
  };
  while (!suspects_.empty()) {
    Node& node = *suspects_.back();
    suspects_.pop_back();
    if (std::any_of(node.outputs_.begin(), node.outputs_.end(), is_needed)) continue;
    for (const int output : node.outputs_) UseOf(output).producer = nullptr;
    for (const int input : node.inputs_) Unread(node, input);
    node.outputs_.clear();
    node.inputs_.clear();
  }
}

void Editor::SetInput(Node& node, int position, int tensor) {
  if (position >= node.input_count()) node.inputs_.resize(position + 1, kOmitted);
  Read(node, tensor);
  Unread(node, std::exchange(node.inputs_[position], tensor));
  RemoveUnneeded();
}

void Editor::SetOutput(Node& node, int tensor) {
  UseOf(node.outputs_[0]).producer = nullptr;
  node.outputs_[0] = tensor;
  UseOf(tensor).producer = &node;
}

void Editor::Become(Node& node, int code, std::vector<int> inputs) {
  for (const int input : inputs) Read(node, input);
  for (const int input : std::exchange(node.inputs_, std::move(inputs))) Unread(node, input);
  node.code_ = code;
  node.custom_name_.clear();
  node.options_ = nullptr;
  node.host_ = {};
  node.fusion_ = Fusion::kNone;
  RemoveUnneeded();
}

void Editor::Become(Node& node, Fusion fusion, std::vector<int> inputs) {
  Become(node, kTfLiteBuiltinCustom, std::move(inputs));
  node.custom_name_ = NameOf(fusion);
  node.fusion_ = fusion;
}

Node& Editor::Insert(int code, std::vector<int> inputs, int output) {
  return Link(NewNode(code, std::move(inputs), output));
}

Node& Editor::Insert(const Node& model, std::vector<int> inputs, int output) {
  Node& node = Insert(model.code_, std::move(inputs), output);
  node.custom_name_ = model.custom_name_;
  node.options_ = model.options_;
  node.fusion_ = model.fusion_;
  return node;
}

void Editor::Bypass(Node& node, int tensor) {
  const int output = node.outputs_[0];
  if (IsExported(output)) {
    Become(node, kTfLiteBuiltinReshape, {tensor});
    Node* producer = PrivateProducer(tensor);
    if (producer != nullptr && producer->output_count() == 1) Absorb(*producer, node);
    return;
  }
  for (Node* reader : std::exchange(UseOf(output).readers, {})) {
    *std::find(reader->inputs_.begin(), reader->inputs_.end(), output) = tensor;
    Read(*reader, tensor);
  }
  suspects_.push_back(&node);
  RemoveUnneeded();
}

void Editor::Absorb(Node& producer, Node& node) {
  SetOutput(producer, node.outputs_[0]);
  node.outputs_.clear();
  suspects_.push_back(&node);
  RemoveUnneeded();
}

Node& Editor::AddPart(Node& fused, int code, std::vector<int> inputs, int output) {
  return fused.parts_.emplace_back(NewNode(code, std::move(inputs), output));
}

void Editor::SetParts(Node& fused, std::vector<Node> parts) {
  fused.parts_ = std::move(parts);
  fused.index_ = next_index_++;  // One of the parts has its old one.
}

AddedTensor& Editor::Add(TfLiteType type, const Shape& shape) {
  AddedTensor& added = *graph_->added_.emplace_back(std::make_unique<AddedTensor>());
  pages_.resize(last_added() / kUsesPerPage + 1);
  added.dims = MakeIntArray(shape);
  added.tensor.type = type;
  added.tensor.dims = added.dims.get();
  added.tensor.bytes = BytesFor(type, shape.elements());
  added.tensor.allocation_type = kTfLiteArenaRw;
  added.tensor.buffer_handle = kTfLiteNullBufferHandle;
  return added;
}

int Editor::NewTensor(Value like, const Shape& shape) {
  Add(like.type(), shape).tensor.params = {like.scale(), like.zero_point()};
  return last_added();
}

int Editor::NewFloats(const Shape& shape) {
  Add(kTfLiteFloat32, shape);
  return last_added();
}

int Editor::Widened(int constant) {
  AddedTensor& added = Add(kTfLiteFloat32, value(constant).shape());
  added.identity = Mix(kTfLiteFloat16, value(constant).identity()) | kDerived;
  added.widened = constant;
  return last_added();
}

int Editor::NewIntegers(absl::Span<const int64_t> values, int64_t columns) {
  const auto count = static_cast<int64_t>(values.size());
  AddedTensor& added =
      Add(kTfLiteInt32, columns > 0 ? Shape{count / columns, columns} : Shape{count});
  added.integers.assign(values.begin(), values.end());
  added.identity = MixAll(kTfLiteInt32 + 256 * columns, values) | kDerived;
  added.tensor.data.data = added.integers.data();
  added.tensor.allocation_type = kTfLiteMmapRo;
  return last_added();
}

int Editor::NewConstant(const Shape& shape, absl::Span<const int> sources,
                        absl::Span<const int64_t> recipe, std::function<void(float*)> compute) {
  uint64_t identity = MixAll(MixAll(kTfLiteFloat32, recipe), {shape.begin(), 0U + shape.rank()});
  for (const int source : sources) identity = Mix(identity, value(source).identity());
  AddedTensor& added = Add(kTfLiteFloat32, shape);
  added.identity = identity | kDerived;
  added.compute = [floats = std::move(compute)](void* out) { floats(static_cast<float*>(out)); };
  added.steps = StepsOf(sources);
  return last_added();
}

int Editor::Narrowed(int constant, TfLiteType type, const Shape& shape,
                     absl::Span<const float> scales, const void* stored,
                     std::function<void(void*)> compute) {
  AddedTensor& added = Add(type, shape);
  added.identity = Mix(Mix(kDerived, type), value(constant).identity()) | kDerived;
  added.compute = std::move(compute);
  added.tensor.data.data = const_cast<void*>(stored);
  if (stored != nullptr) added.tensor.allocation_type = kTfLiteMmapRo;
  if (scales.empty()) return last_added();
  added.scales.resize(sizeof(TfLiteFloatArray) / sizeof(float) + scales.size());
  added.affine.scale = new (added.scales.data()) TfLiteFloatArray;
  added.affine.scale->size = static_cast<int>(scales.size());
  std::copy(scales.begin(), scales.end(), added.affine.scale->data);
  added.tensor.quantization = {kTfLiteAffineQuantization, &added.affine};
  return last_added();
}

int Editor::StepsOf(absl::Span<const int> sources) const {
  int steps = 1;
  for (const int source : sources) {
    const AddedTensor* added = value(source).added_;
    if (added != nullptr) steps += added->steps;
  }
  return steps;
}

bool Editor::MayDeriveFrom(absl::Span<const int> sources) const {
  return StepsOf(sources) <= kMostSteps;
}

}  // namespace gearbox::graph
