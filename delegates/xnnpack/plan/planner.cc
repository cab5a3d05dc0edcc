#include "delegates/xnnpack/plan/planner.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "delegates/graph/rewrite.h"
#include "delegates/xnnpack/lowering.h"
#include "delegates/xnnpack/own/attention.h"
#include "delegates/xnnpack/own/concatenation.h"
#include "delegates/xnnpack/own/layers.h"
#include "delegates/xnnpack/plan/cuts.h"
#include "delegates/xnnpack/plan/grouping.h"
#include "delegates/xnnpack/plan/segment.h"

namespace gearbox::xnnpack {
namespace {

// Waking a worker takes a system call, and then tens of microseconds pass before it helps.
constexpr double kLeastCyclesPerThread = 150'000;

absl::Status OutOfMemory() { return OverLimit("there is no memory for packed weights"); }

// A rough estimate for a node that is not one of our layers.
double CyclesOf(const graph::Node& node) {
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

bool OnlyReshapes(const graph::Node& node) {
  return node.code() == kTfLiteBuiltinReshape || node.code() == kTfLiteBuiltinSqueeze ||
         node.code() == kTfLiteBuiltinExpandDims;
}

graph::Partition Rewritten(const graph::Partition& partition, const own::Repertoire& repertoire,
                           const Options& options) {
  graph::Partition rewritten =
      graph::Rewrite(partition, {repertoire.kernels() != nullptr, options.Has(kForceFloat16)});
  // A node that only our layers can run may have become one that they refuse.
  for (const graph::Node* node : rewritten.nodes) {
    if (own::XnnpackLacks(*node) && repertoire.MakeLayer(*node) == nullptr) return partition;
  }
  return rewritten;
}

class Planner {
 public:
  Planner(const Environment& environment, const graph::Partition& partition, Assets& assets,
          Buffers& buffers)
      : environment_(environment),
        repertoire_(environment.options),
        partition_(Rewritten(partition, repertoire_, environment.options)),
        assets_(assets),
        buffers_(buffers),
        grouping_(GroupNodes(partition_, repertoire_)) {}

  absl::StatusOr<std::unique_ptr<Schedule>> Plan() && {
    ChooseThreads();
    CutPaths();
    for (size_t position = 0; position < partition_.nodes.size(); ++position) {
      if (const auto chain = chains_.find(position); chain != chains_.end()) {
        GEARBOX_RETURN_IF_ERROR(AddChain(chain->second));
      } else if (!grouping_.is_taken[position]) {
        GEARBOX_RETURN_IF_ERROR(AddNode(*partition_.nodes[position]));
      }
    }
    GEARBOX_RETURN_IF_ERROR(EndSegment());
    return std::make_unique<Schedule>(partition_.graph, std::move(stages_), environment_.pools,
                                      threads_);
  }

 private:
  struct PlannedChain {
    Path* path;
    int begin;
    Cut cut;
  };

  pthreadpool_t PoolIf(bool is_useful) { return environment_.pools.Get(is_useful ? threads_ : 1); }

  void ChooseThreads() {
    if (environment_.most_threads <= 1) return;
    double cycles = 0;
    for (const Path& path : grouping_.paths) {
      for (const auto& layer : path.layers)
        cycles += static_cast<double>(xnnpack::CyclesOf(*layer));
    }
    for (size_t position = 0; position < partition_.nodes.size(); ++position) {
      if (!grouping_.is_taken[position]) cycles += CyclesOf(*partition_.nodes[position]);
    }
    // Doubling keeps the number of pools small.
    while (threads_ < environment_.most_threads) {
      const int more = std::min(2 * threads_, environment_.most_threads);
      if (cycles < more * kLeastCyclesPerThread) break;
      threads_ = more;
    }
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
    if (stage == nullptr) return OutOfMemory();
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
    const own::ImageRanges* ranges = nullptr;
    if (layers.front()->quantizes_images()) {
      auto stage = std::make_unique<own::ImageRanges>(*repertoire_.kernels(), *layers.front(),
                                                      buffers_.Read(input), threads_);
      ranges = stage.get();
      GEARBOX_RETURN_IF_ERROR(AddStage(std::move(stage)));
    }
    // Only now, since buffers count what is read as read by the stage that is added next.
    for (const auto& layer : layers) {
      if (!layer->epilogue.Prepare(*assets_.store, buffers_)) return OutOfMemory();
    }
    return AddStage(MakeChain(std::move(layers), chain.cut.division, buffers_.Read(input),
                              buffers_.Write(path.tensors[chain.cut.end]), ranges, *assets_.store));
  }

  absl::Status AddNode(const graph::Node& node) {
    if (repertoire_.TakesAttention(node)) {
      GEARBOX_RETURN_IF_ERROR(EndSegment());
      return AddStage(
          own::MakeAttention(*repertoire_.kernels(), node, threads_, *assets_.store, buffers_));
    }
    // A small one is not worth splitting an XNNPACK runtime for.
    if (repertoire_.kernels() != nullptr && own::CanConcatenate(node) &&
        (segment_.empty() || node.output().elements() >= 32 << 10)) {
      GEARBOX_RETURN_IF_ERROR(EndSegment());
      return AddStage(own::MakeConcatenation(node, threads_, buffers_));
    }
    if (!OnlyReshapes(node) || !buffers_.TryToAlias(node.output(), node.input(0))) {
      segment_.push_back(&node);
    }
    return absl::OkStatus();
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
    // XNNPACK shares out every op of a runtime, however small, and each costs a barrier.
    double gain = -static_cast<double>(kLeastSharedCycles);
    for (const graph::Node* node : segment_) {
      gain += (CyclesOf(*node) - static_cast<double>(kLeastSharedCycles)) / 2;
    }
    GEARBOX_ASSIGN_OR_RETURN(
        std::unique_ptr<Stage> stage,
        MakeSegment(environment_, TakeSegment(), PoolIf(gain > 0), assets_, buffers_));
    return AddStage(std::move(stage));
  }

  const Environment& environment_;
  own::Repertoire repertoire_;
  graph::Partition partition_;
  Assets& assets_;
  Buffers& buffers_;

  Grouping grouping_;
  int threads_ = 1;
  std::map<size_t, PlannedChain> chains_;    // By position.
  std::vector<const graph::Node*> segment_;  // The nodes for XNNPACK since the last stage.
  std::vector<std::unique_ptr<Stage>> stages_;
};

}  // namespace

absl::Status CheckNode(const Options& options, const graph::Node& node) {
  SubgraphBuilder dry_run(options, nullptr, {}, {});
  LowerNode(node, dry_run);
  GEARBOX_RETURN_IF_ERROR(dry_run.status());
  const own::Repertoire repertoire(options);
  const char* reason = dry_run.missing_kernel();
  if (reason == nullptr && repertoire.kernels() != nullptr && own::XnnpackPadsWindow(node)) {
    reason = "XNNPACK's kernel for this window would turn an infinity into NaN";
  }
  if (reason == nullptr || repertoire.MakeLayer(node) != nullptr) return absl::OkStatus();
  return Unsupported(reason);
}

absl::StatusOr<std::unique_ptr<Schedule>> Plan(const Environment& environment,
                                               const graph::Partition& partition, Assets& assets,
                                               Buffers& buffers) {
  assets.spare_runtimes = std::exchange(assets.runtimes, {});
  auto schedule = Planner(environment, partition, assets, buffers).Plan();
  assets.spare_runtimes.clear();
  return schedule;
}

}  // namespace gearbox::xnnpack
