#pragma once

#include <memory>

#include "delegates/graph/graph.h"
#include "delegates/xnnpack/options.h"
#include "delegates/xnnpack/own/layer.h"

namespace gearbox::xnnpack::own {

// Whether it is a dynamic-range convolution that only our layers can run.
bool XnnpackLacks(const graph::Node& node);

// Which nodes our kernels take from XNNPACK. That depends on the settings, the processor's features
// and the node's types and shapes, and on nothing else.
class Repertoire {
 public:
  explicit Repertoire(const Options& options);

  // Null if none of our kernels may run.
  const simd::Kernels* kernels() const { return kernels_; }

  // Null if the node stays with XNNPACK, or is elementwise.
  std::unique_ptr<Layer> MakeLayer(const graph::Node& node) const;
  bool TakesAttention(const graph::Node& node) const;

 private:
  // The kernels whose vectors suit the node's channels.
  const simd::Kernels& KernelsFor(const graph::Node& node) const;
  const simd::Kernels& KernelsForProduct(const graph::Node& node) const;
  bool TakesProductsOf(const graph::Node& node) const;
  bool TakesPoolingOf(const graph::Node& node) const;
  std::unique_ptr<Layer> MakeWindowed(const graph::Node& node) const;

  const simd::Kernels* kernels_ = nullptr;
  bool takes_products_ = false;
  bool takes_signed_products_ = false;
};

}  // namespace gearbox::xnnpack::own
