#include "tools/input_layers.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "tools/command.h"

namespace gearbox::tools {
namespace {

using Layers = std::vector<InputLayer>;

absl::StatusOr<Shape> ParseShape(absl::string_view text) {
  std::vector<int> dims;
  for (const absl::string_view dim : absl::StrSplit(text, ',')) {
    if (text.empty()) break;  // A scalar.
    if (!absl::SimpleAtoi(dim, &dims.emplace_back()) || dims.back() < 0) {
      return Invalid("'", dim, "' is not the size of a dimension");
    }
  }
  const Shape shape(absl::MakeConstSpan(dims));
  GEARBOX_RETURN_IF_ERROR(shape.Check());
  return shape;
}

absl::Status AddShapes(const std::string& names, const std::string& shapes, Layers& layers) {
  if (names.empty() && shapes.empty()) return absl::OkStatus();
  const std::vector<std::string> name_list = absl::StrSplit(names, ',');
  const std::vector<std::string> shape_list = absl::StrSplit(shapes, ':');
  if (names.empty() || shapes.empty() || name_list.size() != shape_list.size()) {
    return Invalid(
        "give a shape for each name, as in --input_layer=a,b --input_layer_shape=1,224,3:1,10");
  }
  for (size_t i = 0; i < name_list.size(); ++i) {
    const absl::StatusOr<Shape> shape = ParseShape(shape_list[i]);
    if (!shape.ok()) return At("--input_layer_shape", shape.status());
    layers.push_back({name_list[i], *shape});
  }
  return absl::OkStatus();
}

absl::StatusOr<InputLayer*> Find(Layers& layers, absl::string_view name) {
  for (InputLayer& layer : layers) {
    if (layer.name == name) return &layer;
  }
  return Invalid("'", name, "' is not among the names in --input_layer");
}

// A name may hold colons, as in "x:0", so an item ends only at a colon after its second comma.
absl::Status AddRanges(absl::string_view list, Layers& layers) {
  while (!list.empty()) {
    const std::vector<absl::string_view> parts = absl::StrSplit(list, absl::MaxSplits(',', 2));
    ValueRange range{};
    if (parts.size() != 3 || !absl::SimpleAtoi(parts[1], &range.low) ||
        !absl::SimpleAtoi(parts[2].substr(0, parts[2].find(':')), &range.high) ||
        range.low > range.high) {
      return Invalid("'", list, "' does not begin with NAME,LOW,HIGH: two whole numbers in order");
    }
    GEARBOX_ASSIGN_OR_RETURN(InputLayer* const layer, Find(layers, parts[0]));
    layer->range = range;
    list = parts[2].substr(std::min(parts[2].find(':'), parts[2].size() - 1) + 1);
  }
  return absl::OkStatus();
}

absl::Status AddFiles(absl::string_view list, Layers& layers) {
  for (const absl::string_view item : absl::StrSplit(list, ',', absl::SkipEmpty())) {
    size_t split = item.find(':');
    while (split != absl::string_view::npos && item.substr(split, 2) == "::") {
      split = item.find(':', split + 2);
    }
    if (split == absl::string_view::npos || split + 1 == item.size()) {
      return Invalid("'", item, "' is not NAME:FILE");
    }
    const std::string name = absl::StrReplaceAll(item.substr(0, split), {{"::", ":"}});
    GEARBOX_ASSIGN_OR_RETURN(InputLayer* const layer, Find(layers, name));
    layer->file = std::string(item.substr(split + 1));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<InputLayer>> InputLayerFlags::Parse() const {
  Layers layers;
  absl::Status status = AddShapes(names.value_or(""), shapes.value_or(""), layers);
  if (status.ok()) status = At("--input_layer_value_range", AddRanges(ranges.value_or(""), layers));
  if (status.ok()) status = At("--input_layer_value_files", AddFiles(files.value_or(""), layers));
  if (!status.ok()) return UsageError(status.message());
  return layers;
}

}  // namespace gearbox::tools
