// The options `precision` and `layer_precisions`: how a float model's layers may be computed.

#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "configuration/plugin_context.h"
#include "runtime/c/common.h"

namespace gearbox::cpu {

enum class Precision : uint8_t { kFloat32, kFloat16, kBFloat16, kInt16, kInt8 };

std::string_view NameOf(Precision precision);

class Precisions {
 public:
  absl::Status Read(const PluginContext& context);

  // Without the layers of other subgraphs. Only during a delegate's Prepare.
  Precisions Within(TfLiteContext* subgraph) const;

  // Whether every layer has this one.
  bool AreAll(Precision precision) const { return ranges_.empty() && usual_ == precision; }
  // After Within.
  Precision OfNode(int index) const;

 private:
  struct NodeRange {
    int subgraph;
    int first;
    int last;
    Precision precision;
  };

  absl::Status ReadLayers(std::string_view text);

  Precision usual_ = Precision::kFloat32;
  std::vector<NodeRange> ranges_;  // A later one overrides an earlier.
};

}  // namespace gearbox::cpu
