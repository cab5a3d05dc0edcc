#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "acceleration/execution/executor.h"

namespace gearbox {

// Decides which better candidates to try again after a resize, among those that only failed on
// other shapes. One that has worked with these very shapes is always tried. For unknown shapes it
// waits twice as many resizes after each refusal, since setting a back end up is slow.
class ShapeMemory {
 public:
  // Candidates are known by their positions in a chain.
  void OnAccepted(size_t position, const EntryShapes& graph);
  void OnRefused(size_t position, const EntryShapes& graph);
  // It has failed in a way that other shapes will not cure.
  void Forget(size_t position) { refusers_.erase(position); }

  // Best first. Counts as one resize.
  std::vector<size_t> WorthTrying(size_t in_use, const EntryShapes& graph);

 private:
  struct Refuser {
    uint64_t resizes = 0;
    uint64_t next_try = 0;
  };

  void Note(size_t position, const EntryShapes& graph, bool has_accepted);

  std::map<std::pair<size_t, uint64_t>, bool> accepted_;  // By position and shapes.
  std::map<size_t, Refuser> refusers_;
};

}  // namespace gearbox
