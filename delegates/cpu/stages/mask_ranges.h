#pragma once

#include <cstdint>
#include <vector>

#include "compute/kernels.h"
#include "delegates/cpu/layers/image.h"
#include "delegates/cpu/plan/stage.h"
#include "delegates/cpu/stages/operands.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu {

// A score this far below the highest has a weight of zero.
inline constexpr float kVanishing = 104;

// Finds, for each row of an attention's mask, the range of keys outside which all are masked. All
// the layers that share a mask share one of these.
class MaskRanges : public Stage {
 public:
  // For a node with Fusion::kAttention and a mask.
  MaskRanges(const compute::Kernels& kernels, const graph::Node& node, int threads,
             Operands& operands);

  absl::Status Run(int task, bool resumes, char* scratch) override;

  // At least a vector long, or all keys.
  Range KeysOf(int64_t row) const { return rows_[row].keys; }
  // Some keys whose scores the mask leaves as they are. It may be empty.
  Range PlainKeysOf(int64_t row) const { return rows_[row].plain; }
  // Whether some at the ends of KeysOf() will most likely get no weight either.
  bool SuppressesKeys(int64_t row) const { return rows_[row].suppresses; }
  // Whether the masked keys get no weight, given the highest score of the others, mask included.
  // `fill` is that of a mask of booleans.
  bool MaySkip(int64_t row, float highest_score, float fill) const;

 private:
  struct Row {
    Range keys;
    Range plain;
    float highest;
    bool suppresses;
  };

  compute::OpenKeys Scan(int64_t row, float margin) const;

  const compute::Kernels& kernels_;
  const Buffer* mask_;
  int keys_;
  bool is_boolean_;
  bool masks_when_;
  bool is_constant_;
  std::vector<Row> rows_;
};

}  // namespace gearbox::cpu
