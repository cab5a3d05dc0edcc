#pragma once

#include <memory>

#include "delegates/cpu/layers/layer.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu {

// Which nodes the engine should take, where a provider could run them too.
struct KernelPreferences {
  const compute::Kernels* kernels = compute::BestKernels();  // Null: take no node.
  // Names the convolutions and fully connected ops that the provider runs faster. May be null.
  bool (*provider_is_faster)(const graph::Node& node) = nullptr;
  // Names the layers that the provider cannot run correctly. Null if there is no provider.
  bool (*provider_lacks)(const graph::Node& node) = nullptr;
  // For nodes that the provider is not asked about.
  bool takes_dynamic_range = true;
  bool takes_int8 = true;
};

// Chooses the layer and the vector width for a node. That depends on the preferences and on the
// node's types and shapes, and on how large the partition's weights are.
class KernelSelector {
 public:
  explicit KernelSelector(const KernelPreferences& preferences)
      : preferences_(preferences), kernels_(preferences.kernels) {}

  bool works_alone() const { return preferences_.provider_lacks == nullptr; }
  const KernelPreferences& preferences() const { return preferences_; }
  // Whether nothing else in the partition can run the node.
  bool MustTake(const graph::Node& node) const {
    return works_alone() || (kernels_ != nullptr && preferences_.provider_lacks(node));
  }

  // For a partition whose filters take `bytes` in all.
  KernelSelector ForWeights(size_t bytes) const;

  // Null if none of our kernels may run.
  const compute::Kernels* kernels() const { return kernels_; }

  // Null if the node is left to others, or is elementwise.
  std::unique_ptr<Layer> MakeLayer(const graph::Node& node) const;
  // Null unless the node should read its weights in place. MakeLayer asks this first.
  std::unique_ptr<Layer> MakeStreamed(const graph::Node& node) const;
  bool TakesAttention(const graph::Node& node) const;

 private:
  // The kernels whose vectors suit the node's channels.
  const compute::Kernels& KernelsFor(const graph::Node& node) const;
  bool TakesProductsOf(const graph::Node& node) const;
  std::unique_ptr<Layer> MakeWeightless(const graph::Node& node) const;
  std::unique_ptr<Layer> MakeWindowed(const graph::Node& node) const;

  KernelPreferences preferences_;
  const compute::Kernels* kernels_;
  size_t weight_bytes_ = 0;
};

}  // namespace gearbox::cpu
