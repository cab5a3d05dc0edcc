#include "tools/budget/mix.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace gearbox::budget {
namespace {

constexpr char kPrecision[] = "precision";
constexpr char kLayerPrecisions[] = "layer_precisions";

}  // namespace

Candidate WithMix(Candidate candidate, const Mix& mix) {
  candidate.options.erase(kPrecision);
  candidate.options.erase(kLayerPrecisions);
  std::map<std::string, std::vector<std::string>> layers;
  for (const auto& [layer, precision] : mix) {
    const auto [subgraph, node] = layer;
    layers[precision].push_back(
        absl::StrCat(subgraph > 0 ? absl::StrCat(subgraph, "/") : "", node));
  }
  for (const auto& [precision, names] : layers) {
    std::string& text = candidate.options[kLayerPrecisions];
    absl::StrAppend(&text, text.empty() ? "" : "; ", precision, ": ", absl::StrJoin(names, ", "));
  }
  return candidate;
}

Candidate WithPrecision(Candidate candidate, const std::string& precision) {
  candidate.options.erase(kLayerPrecisions);
  candidate.options[kPrecision] = precision;
  return candidate;
}

bool NamesPrecision(const Candidate& candidate) {
  return candidate.options.count(kPrecision) != 0 || NamesLayers(candidate);
}

bool NamesLayers(const Candidate& candidate) {
  return candidate.options.count(kLayerPrecisions) != 0;
}

}  // namespace gearbox::budget
