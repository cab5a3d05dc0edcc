#pragma once

#include <algorithm>
#include <memory>
#include <set>

#include "configuration/plugin_context.h"
#include "delegates/cpu/layers/support.h"
#include "delegates/cpu/plan/precisions.h"
#include "delegates/cpu/plan/provider.h"
#include "delegates/cpu/plan/workers.h"
#include "delegates/cpu/plan/workspace.h"
#include "delegates/cpu/stages/copies.h"
#include "delegates/cpu/stages/host_kernel.h"
#include "delegates/cpu/stages/row_programs/row_programs.h"
#include "delegates/graph/op_requirements.h"

namespace gearbox::cpu {

class Kernel;

// What a delegate was asked for.
struct Options {
  KernelPreferences kernels;
  int threads = 0;  // Below 1: as the interpreter recommends.
  bool profile = false;
  bool has_half_weights = false;                     // The provider keeps weights as float16.
  std::shared_ptr<graph::WeightCache> weight_cache;  // May be null.
  std::shared_ptr<DelegateObserver> observer;        // May be null.
  Precisions precisions = {};
};

// What the partitions of one subgraph share.
struct Environment {
  // Whether the engine or the provider has a kernel for the node.
  absl::Status Check(const graph::Node& node) const {
    if (node.code() == kTfLiteBuiltinDynamicUpdateSlice) return CheckSliceUpdate(node);
    if (NeedsRowProgram(node)) return CheckRowProgram(selector, node);
    // A rewrite makes it a product of floats. If the plan cannot use that, the host runs it.
    if (provider != nullptr && graph::IsHalfProduct(node) && CanCallHostKernel(node))
      return absl::OkStatus();
    return provider != nullptr ? provider->Check(node, selector) : CheckNode(node, selector);
  }
  // For a node of a partition. A rewrite can turn an auxiliary op, of any type and rank, into
  // reshapes and slices.
  bool ProviderMayRefuse(const graph::Node& node) const {
    constexpr int kUsualRank = 6;
    if (IsAuxiliary(node, provider != nullptr)) return true;
    return (OnlyReshapes(node) || node.code() == kTfLiteBuiltinSlice) &&
           (node.output().type() != kTfLiteFloat32 ||
            std::max(node.input(0).rank(), node.output().rank()) > kUsualRank);
  }
  // Whether a plan can hold a node that fails Check. Only Gearbox's runtime has checked it by now.
  bool CanConnect(const graph::Node& node) const {
    return node.graph().is_in_own_runtime() && IsAuxiliary(node, provider != nullptr) &&
           (CanCopy(node) || CanCallHostKernel(node));
  }

  const Options& options;
  KernelSelector selector;
  int most_threads;
  WorkersBySize& pools;
  Workspaces& workspaces;
  graph::SharedWeights& shared_weights;
  std::unique_ptr<Provider> provider;  // Null if the engine works alone.
  Precisions precisions = {};          // Those of the options that concern this subgraph.
  RunControl* control = nullptr;       // May be null.
  std::set<Kernel*> kernels = {};      // Those that exist.
};

}  // namespace gearbox::cpu
