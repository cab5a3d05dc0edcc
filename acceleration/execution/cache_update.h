// Finds the outputs that are an input with one region replaced, as a language model's caches are.
//
// Such an output comes from a DYNAMIC_UPDATE_SLICE of the input, or from a STABLEHLO_SCATTER that
// replaces values, perhaps between reshapes. Nothing else reads the input, so the two can share
// their memory. A run then depends on nothing that it overwrites, and can be repeated on what an
// earlier attempt left behind.

#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "acceleration/execution/entry_point.h"
#include "acceleration/execution/region.h"
#include "runtime/interpreter.h"

namespace gearbox {

struct CacheUpdate {
  // Positions in the entry point.
  size_t input;
  size_t output;
  int node;
  std::vector<int> path;         // That node, and the reshapes before and after it.
  bool can_be_in_place = false;  // On some back end, as PlanCacheUpdates finds.
};

// Any interpreter of the model will do. The result is in the order of the outputs.
std::vector<CacheUpdate> FindCacheUpdates(const tflite::Interpreter& interpreter,
                                          const EntryPoint& entry);

// Works out the regions that a run is going to write, by running only the few nodes that compute
// their positions. These must be plain arithmetic on integers, on which all back ends agree.
class RegionFinder {
 public:
  // `cpu` has no delegates, and is allocated for the entry point's shapes. It is borrowed.
  RegionFinder(const tflite::Interpreter& cpu, const EntryPoint& entry,
               absl::Span<const CacheUpdate> updates);

  // For these inputs of the entry point. False if the CPU kernels refuse them.
  bool Find(absl::Span<TfLiteTensor* const> inputs);
  // What the last Find gave for one of the updates. Null if its position cannot be worked out.
  const Region* region(size_t update) const {
    return region_of_[update] ? &regions_[*region_of_[update]] : nullptr;
  }

 private:
  struct Step {
    int node;
    std::optional<size_t> region;  // If this is set the node is not run, and its region is read.
  };
  struct Input {
    size_t position;
    int tensor;
  };

  const tflite::Interpreter& cpu_;
  const int subgraph_;
  std::vector<Input> inputs_;
  std::vector<Step> steps_;
  // Most caches of a model have the same region.
  std::vector<Region> regions_;
  std::vector<std::optional<size_t>> region_of_;
};

}  // namespace gearbox
