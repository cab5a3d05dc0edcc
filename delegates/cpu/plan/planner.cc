// Plans one partition at its current shapes, in five steps:
//
// (1) The graph is rewritten into a cheaper one. (2) Nodes become layers and epilogues, which are
// grouped into paths. (3) The estimated work decides the number of threads. (4) Each path is cut
// into chains. (5) The nodes are visited in order, and each chain, and each other node that the
// engine runs, becomes a stage. The nodes between two stages form a segment for the provider.
//
// Nothing is timed, so the same model on the same processor always gets the same plan.

#include "delegates/cpu/plan/planner.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "delegates/cpu/layers/layers.h"
#include "delegates/cpu/plan/cuts.h"
#include "delegates/cpu/plan/grouping.h"
#include "delegates/cpu/plan/rewriting.h"
#include "delegates/cpu/stages/attention.h"
#include "delegates/cpu/stages/batch_product.h"
#include "delegates/cpu/stages/concatenation.h"
#include "delegates/cpu/stages/copies.h"
#include "delegates/cpu/stages/host_kernel.h"
#include "delegates/cpu/stages/lookup.h"
#include "delegates/cpu/stages/reduction.h"
#include "delegates/cpu/stages/rotary.h"
#include "delegates/cpu/stages/streamed_stages.h"

namespace gearbox::cpu {
namespace {

// Waking a worker takes a system call, and then tens of microseconds pass before it helps. One that
// is still awake from the run before is worth having for less.
constexpr double kLeastCyclesToWake = 150'000;
constexpr double kLeastCyclesPerThread = 40'000;

constexpr int kSiblingsAhead = 4;

absl::Status OutOfMemory() { return OverLimit("there is no memory for packed weights"); }

// A rough estimate for a node that is not one of our layers.
double CyclesOf(const graph::Node& node) {
  if (node.fusion() == graph::Fusion::kRotary)
    return static_cast<double>(node.output().elements()) / 4;
  double cycles = 0;
  for (const graph::Node& part : node.parts()) cycles += CyclesOf(part);
  if (!node.parts().empty()) return cycles;
  const auto elements = [](graph::Value value) { return static_cast<double>(value.elements()); };
  const double results = elements(node.output());
  const auto by_filter = [&](double pixels) { return pixels * elements(node.input(1)) / 16; };
  const auto pixels_of = [&](graph::Value value) {
    return elements(value) / static_cast<double>(value.shape().last());
  };
  switch (node.code()) {
    case kTfLiteBuiltinConv2d:
    case kTfLiteBuiltinDepthwiseConv2d:
    case kTfLiteBuiltinFullyConnected:
      return by_filter(pixels_of(node.output()) + 4) + results / 2;
    case kTfLiteBuiltinTransposeConv:
      return by_filter(pixels_of(node.input(2))) + 8 * pixels_of(node.output());
    case kTfLiteBuiltinCustom:
      return by_filter(pixels_of(node.input(0))) + 8 * pixels_of(node.output());
    case kTfLiteBuiltinBatchMatmul:
      return results * static_cast<double>(node.input(0).shape().last()) / 16;
    default:
      return std::max(results, elements(node.input(0))) / 2;
  }
}

class Planner {
 public:
  Planner(const Environment& environment, const graph::Partition& partition,
          graph::WeightStore& store, SegmentBuilder* segments, Buffers& buffers)
      : environment_(environment),
        selector_(environment.selector.ForWeights(store.filter_bytes())),
        partition_(Rewritten(partition, environment, store)),
        store_(store),
        segments_(segments),
        buffers_(buffers),
        operands_(store, buffers),
        programs_(FindRowPrograms(selector_.kernels(), partition_)),
        grouping_(GroupNodes(partition_, selector_, programs_)) {}

  absl::StatusOr<std::unique_ptr<Schedule>> Plan() && {
    ChooseThreads();
    CutPaths();
    auto program = programs_.begin();
    for (size_t position = 0; position < partition_.nodes.size(); ++position) {
      if (program != programs_.end() && program->begin == position) {
        GEARBOX_RETURN_IF_ERROR(AddRowProgram(*program++));
      } else if (const auto chain = chains_.find(position); chain != chains_.end()) {
        GEARBOX_RETURN_IF_ERROR(IsStreamed(chain->second) ? AddStreamed(position)
                                                          : AddChain(chain->second));
      } else if (!grouping_.is_taken[position]) {
        GEARBOX_RETURN_IF_ERROR(AddNode(*partition_.nodes[position]));
      }
    }
    GEARBOX_RETURN_IF_ERROR(EndSegment());
    return std::make_unique<Schedule>(partition_.graph, std::move(stages_), environment_.pools,
                                      threads_, is_worth_waking_);
  }

 private:
  struct PlannedChain {
    Path* path;
    int begin;
    Cut cut;
  };

  void ChooseThreads() {
    if (environment_.most_threads <= 1) return;
    double cycles = 0;
    for (const RowProgram& each : programs_) cycles += each.program.shared_cycles;
    for (const Path& path : grouping_.paths) {
      for (const auto& layer : path.layers) cycles += static_cast<double>(cpu::CyclesOf(*layer));
    }
    for (size_t position = 0; position < partition_.nodes.size(); ++position) {
      if (!grouping_.is_taken[position]) cycles += CyclesOf(*partition_.nodes[position]);
    }
    // Doubling keeps the number of pools small.
    while (threads_ < environment_.most_threads) {
      const int more = std::min(2 * threads_, environment_.most_threads);
      if (cycles < more * (more == 2 ? kLeastCyclesPerThread : kLeastCyclesToWake)) break;
      threads_ = more;
    }
    is_worth_waking_ = cycles >= 2 * kLeastCyclesToWake;
  }

  // A chain runs where its last node stood, since by then all that it reads is there.
  void CutPaths() {
    for (Path& path : grouping_.paths) {
      int begin = 0;
      for (const Cut& cut : CutIntoChains(path.layers, threads_)) {
        chains_[path.positions[cut.end - 1]] = {&path, begin, cut};
        begin = cut.end;
      }
    }
  }

  absl::Status AddStage(std::unique_ptr<Stage> stage) {
    if (stage == nullptr || operands_.lacks_memory()) return OutOfMemory();
    stages_.push_back(std::move(stage));
    buffers_.EndStage();
    return absl::OkStatus();
  }

  absl::Status AddChain(const PlannedChain& chain) {
    GEARBOX_RETURN_IF_ERROR(EndSegment());
    Path& path = *chain.path;
    Layers layers(std::make_move_iterator(path.layers.begin() + chain.begin),
                  std::make_move_iterator(path.layers.begin() + chain.cut.end));
    const graph::Value input = path.tensors[chain.begin];
    const ImageRanges* ranges = nullptr;
    if (layers.front()->quantizes_images()) {
      auto stage = std::make_unique<ImageRanges>(*selector_.kernels(), *layers.front(),
                                                 buffers_.Read(input), threads_);
      ranges = stage.get();
      GEARBOX_RETURN_IF_ERROR(AddStage(std::move(stage)));
    }
    // Only now, since buffers count what is read as read by the stage that is added next.
    for (const auto& layer : layers) {
      if (!layer->epilogue.Prepare(store_, buffers_)) return OutOfMemory();
    }
    return AddStage(MakeChain(std::move(layers), chain.cut.division, buffers_.Read(input),
                              buffers_.Write(path.tensors[chain.cut.end]), ranges, store_));
  }

  static bool IsStreamed(const PlannedChain& chain) {
    return chain.path->layers[chain.begin]->traits.is_streamed;
  }
  static const PreparedRows& RowsOf(const Path& streamed) {
    return static_cast<const StreamedLayer&>(*streamed.layers.front()).rows();
  }

  // Whether a later streamed layer can run in one stage with `siblings`.
  bool CanJoin(const Path& path, const std::vector<Path*>& siblings) const {
    const Layer& layer = *path.layers.front();
    const auto is_ready = [&](const Step& step) {
      const auto gives_operand = [&](const Path* other) {
        return other->tensors.back().index() == step.operand.index() &&
               other->layers.front()->output.channels == layer.output.channels;
      };
      return !step.operand.present() || step.operand.is_constant() ||
             buffers_.IsWritten(step.operand) ||
             std::any_of(siblings.begin(), siblings.end(), gives_operand);
    };
    const std::vector<Step>& steps = layer.epilogue.steps();
    return path.tensors.front().index() == siblings.front()->tensors.front().index() &&
           RowsOf(path) == RowsOf(*siblings.front()) &&
           std::all_of(steps.begin(), steps.end(), is_ready);
  }

  // The streamed layer at `position`, and those that can join it. They leave chains_.
  std::vector<Path*> TakeSiblings(size_t position) {
    auto chain = chains_.find(position);
    std::vector<Path*> siblings = {chain->second.path};
    chain = chains_.erase(chain);
    // Those further on would hold their results for too long.
    for (int seen = 0; seen < kSiblingsAhead && chain != chains_.end(); ++seen) {
      if (IsStreamed(chain->second) && CanJoin(*chain->second.path, siblings)) {
        siblings.push_back(chain->second.path);
        chain = chains_.erase(chain);
      } else {
        ++chain;
      }
    }
    return siblings;
  }

  absl::Status AddStreamed(size_t position) {
    GEARBOX_RETURN_IF_ERROR(EndSegment());
    const std::vector<Path*> siblings = TakeSiblings(position);
    const PreparedRows& rows = RowsOf(*siblings.front());
    const Buffer* input = buffers_.Read(siblings.front()->tensors.front());
    if (!rows.is_input()) {
      const Buffer* floats = std::exchange(input, buffers_.ForNextStage(rows.bytes()));
      GEARBOX_RETURN_IF_ERROR(AddStage(MakeRowPreparation(rows, threads_, floats, input)));
    }
    std::vector<StreamedOutput> outputs;
    for (Path* path : siblings) {
      std::unique_ptr<Layer>& layer = path->layers.front();
      if (!layer->Prepare(store_) || !layer->epilogue.Prepare(store_, buffers_))
        return OutOfMemory();
      outputs.push_back({std::move(layer), buffers_.Write(path->tensors.back())});
    }
    return AddStage(MakeStreamedProducts(std::move(outputs), threads_, input));
  }

  absl::Status AddRowProgram(const RowProgram& program) {
    GEARBOX_RETURN_IF_ERROR(EndSegment());
    return AddStage(MakeRowProgram(*selector_.kernels(), program, environment_.pools.Get(threads_),
                                   store_, buffers_));
  }

  absl::Status AddAttention(const graph::Node& node) {
    const MaskRanges* ranges = nullptr;
    if (const graph::Value mask = node.input(3); mask.present()) {
      const MaskRanges*& known =
          mask_ranges_[{mask.identity(), node.options<graph::AttentionOptions>().masks_when}];
      if (known == nullptr) {
        auto stage = std::make_unique<MaskRanges>(*selector_.kernels(), node, threads_, operands_);
        known = stage.get();
        GEARBOX_RETURN_IF_ERROR(AddStage(std::move(stage)));
      }
      ranges = known;
    }
    return AddStage(MakeAttention(*selector_.kernels(), node, ranges, threads_, operands_));
  }

  // Whether it is one of the ops without weights that join no chain, and is the engine's to run.
  bool HasOwnStage(const graph::Node& node) const {
    if (selector_.kernels() == nullptr) return false;
    // A provider packs constant weights only once, and a reshape in its segment costs nothing.
    return CanReduce(node) || CanConcatenate(node) ||
           (CanMultiplyBatches(node) && !node.input(1).is_constant()) ||
           (CanCopy(node) && (segment_.empty() || !OnlyReshapes(node)));
  }

  // Whether the provider can run the node, and should.
  bool IsForProvider(const graph::Node& node) const {
    if (segments_ == nullptr || graph::IsHalfProduct(node) ||
        node.fusion() == graph::Fusion::kAttention || node.fusion() == graph::Fusion::kRotary ||
        node.code() == kTfLiteBuiltinDynamicUpdateSlice) {
      return false;
    }
    if (HasOwnStage(node)) return false;
    // Moving a few bytes is not worth splitting a segment for, nor starting one.
    if (selector_.kernels() != nullptr) {
      if (CanConcatenate(node) && (segment_.empty() || node.output().elements() >= 32 << 10)) {
        return false;
      }
      if (segment_.empty() && CopiedRunBytes(node) >= 64) return false;
    }
    return !environment_.ProviderMayRefuse(node) || environment_.Check(node).ok();
  }

  absl::Status AddCopies(const graph::Node& node) {
    for (int position = 0; position < node.output_count(); ++position) {
      GEARBOX_RETURN_IF_ERROR(
          AddStage(MakeCopy(selector_.kernels(), node, position, threads_, operands_)));
    }
    return absl::OkStatus();
  }

  absl::Status AddNode(const graph::Node& node) {
    const auto aliases = [&] {
      return OnlyReshapes(node) && buffers_.TryToAlias(node.output(), node.input(0));
    };
    if (aliases()) return absl::OkStatus();
    if (IsForProvider(node)) {
      segment_.push_back(&node);
      return absl::OkStatus();
    }
    GEARBOX_RETURN_IF_ERROR(EndSegment());
    if (aliases()) return absl::OkStatus();
    if (node.fusion() == graph::Fusion::kAttention) return AddAttention(node);
    if (node.fusion() == graph::Fusion::kRotary) {
      return AddStage(MakeRotary(*selector_.kernels(), node, threads_, operands_));
    }
    if (node.code() == kTfLiteBuiltinDynamicUpdateSlice && CheckSliceUpdate(node).ok()) {
      GEARBOX_RETURN_IF_ERROR(AddStage(MakeOperandCopy(node, threads_, operands_)));
      return AddStage(MakeSliceUpdate(node, operands_));
    }
    if (CanConcatenate(node)) return AddStage(MakeConcatenation(node, threads_, operands_));
    if (CanCopy(node)) return AddCopies(node);
    if (const compute::Kernels* kernels = selector_.kernels()) {
      if (CanReduce(node)) return AddStage(MakeReduction(*kernels, node, threads_, operands_));
      if (CanMultiplyBatches(node))
        return AddStage(MakeBatchProduct(*kernels, node, threads_, operands_));
    }
    if (LooksUpQuantizedRows(node)) return AddStage(MakeLookup(node, operands_));
    if (CanCallHostKernel(node)) return AddStage(MakeHostKernelCall(node, operands_));
    return absl::InternalError("the plan has no kernel for a node");
  }

  // The nodes of the open segment, with the tensors that enter and leave it.
  graph::Partition TakeSegment() {
    graph::Partition segment = {partition_.graph, std::exchange(segment_, {})};
    std::map<int, int> inner_reads;
    for (const graph::Node* node : segment.nodes) {
      for (const int input : node->input_indices()) ++inner_reads[input];
    }
    for (const graph::Node* node : segment.nodes) {
      for (const int output : node->output_indices()) {
        if (grouping_.reads[output] > inner_reads[output]) segment.outputs.push_back(output);
        inner_reads.erase(output);
      }
    }
    for (const auto& [input, count] : inner_reads) {
      const graph::Value value = partition_.graph->value(input);
      if (value.present() && !value.is_constant()) segment.inputs.push_back(input);
    }
    return segment;
  }

  absl::Status EndSegment() {
    if (segment_.empty()) return absl::OkStatus();
    // A provider shares out every op of a segment, however small, and each costs a barrier.
    double gain = -static_cast<double>(kLeastSharedCycles);
    for (const graph::Node* node : segment_) {
      gain += (CyclesOf(*node) - static_cast<double>(kLeastSharedCycles)) / 2;
    }
    GEARBOX_ASSIGN_OR_RETURN(
        std::unique_ptr<Stage> stage,
        segments_->Build(TakeSegment(),
                         environment_.pools.Get(gain > 0 && is_worth_waking_ ? threads_ : 1),
                         buffers_));
    return AddStage(std::move(stage));
  }

  const Environment& environment_;
  const KernelSelector selector_;
  graph::Partition partition_;
  graph::WeightStore& store_;
  SegmentBuilder* segments_;
  Buffers& buffers_;
  Operands operands_;

  std::vector<RowProgram> programs_;
  Grouping grouping_;
  int threads_ = 1;
  bool is_worth_waking_ = false;
  std::map<size_t, PlannedChain> chains_;  // By position.
  // By the mask's identity, and the value of a boolean that masks.
  std::map<std::pair<uint64_t, bool>, const MaskRanges*> mask_ranges_;
  std::vector<const graph::Node*> segment_;  // The nodes for the provider since the last stage.
  std::vector<std::unique_ptr<Stage>> stages_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Schedule>> Plan(const Environment& environment,
                                               const graph::Partition& partition,
                                               graph::WeightStore& store, SegmentBuilder* segments,
                                               Buffers& buffers) {
  if (segments != nullptr) segments->BeginPlan();
  auto schedule = Planner(environment, partition, store, segments, buffers).Plan();
  if (segments != nullptr) segments->EndPlan();
  return schedule;
}

}  // namespace gearbox::cpu
