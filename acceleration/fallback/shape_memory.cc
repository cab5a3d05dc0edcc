#include "acceleration/fallback/shape_memory.h"

#include "acceleration/validation/coverage.h"
#include "base/fingerprint.h"

namespace gearbox {
namespace {

constexpr size_t kMostShapes = 1024;

uint64_t HashOf(const EntryShapes& graph) {
  coverage::Shapes shapes;
  for (const auto& [position, dims] : graph.shapes) shapes.Add(dims);
  return Checksum(graph.entry.signature, shapes.exact());
}

}  // namespace

void ShapeMemory::Note(size_t position, const EntryShapes& graph, bool has_accepted) {
  if (accepted_.size() == kMostShapes) accepted_.clear();
  accepted_[{position, HashOf(graph)}] = has_accepted;
}

void ShapeMemory::OnAccepted(size_t position, const EntryShapes& graph) {
  Note(position, graph, /*has_accepted=*/true);
}

void ShapeMemory::OnRefused(size_t position, const EntryShapes& graph) {
  Note(position, graph, /*has_accepted=*/false);
  Refuser& refuser = refusers_[position];
  refuser.next_try = 2 * refuser.resizes;
}

std::vector<size_t> ShapeMemory::WorthTrying(size_t in_use, const EntryShapes& graph) {
  std::vector<size_t> positions;
  for (auto& [position, refuser] : refusers_) {
    if (position >= in_use) break;
    const auto known = accepted_.find({position, HashOf(graph)});
    if (known != accepted_.end() ? known->second : ++refuser.resizes >= refuser.next_try) {
      positions.push_back(position);
    }
  }
  return positions;
}

}  // namespace gearbox
