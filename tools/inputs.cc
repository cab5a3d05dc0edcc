#include "tools/inputs.h"

#include <algorithm>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "tools/image_decoder.h"
#include "tools/input_sources.h"
#include "tools/npy.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

absl::StatusOr<Array> ArrayInput(absl::string_view file, TensorView tensor) {
  GEARBOX_ASSIGN_OR_RETURN(const TfLiteType type, ArrayTypeFor(tensor.type()));
  GEARBOX_ASSIGN_OR_RETURN(Array array, ParseNpy(file, tensor.type()));
  if (array.type == type) return array;
  std::string remedy = absl::StrCat("convert it with .astype('",
                                    type == kTfLiteString ? "str" : TypeName(type), "')");
  if (tensor.scale() > 0 && !tensor.is_per_channel()) {
    remedy = absl::StrCat("the input is quantised, so save round(x / ", tensor.scale(), ") + ",
                          tensor.zero_point(), " as ", TypeName(type));
  }
  return Invalid("the array is ", TypeName(array.type), ", but the model takes ",
                 TypeName(tensor.type()), "; ", remedy);
}

Normalization StatedNormalization(const ModelOutline& model, size_t position,
                                  const Metadata& metadata) {
  const EntryPoint& entry = model.entry_point();
  const TensorMetadata* stated =
      metadata.Of(entry.subgraph_index, entry.inputs[position].tensor_index);
  if (stated == nullptr || stated->normalization.empty()) return {};
  const bool suits = Suits(stated->normalization, model.input(position));
  PrintMessage(suits ? "note" : "warning",
               absl::StrCat("the model's metadata gives ", InputLabel(model, position), " ",
                            stated->normalization.ToString(),
                            suits ? "" : ", which does not suit its type and is not used"));
  return suits ? stated->normalization : Normalization();
}

absl::StatusOr<Array> RawInput(const std::string& path, TfLiteType type, const Shape& shape) {
  GEARBOX_ASSIGN_OR_RETURN(const std::string file, ReadFile(path, kMaxArrayBytes));
  if (type != kTfLiteString) {
    const size_t bytes = BytesFor(type, shape.elements());
    if (file.size() == bytes) return DecodeElements(type, shape, file.data(), BitsPerElement(type));
    return Invalid(path, " has ", file.size(), " bytes, but ", TypeAndShape(type, shape), " takes ",
                   bytes,
                   absl::StartsWith(file, "\x93NUMPY") ? "; give a .npy file as --input" : "");
  }
  GEARBOX_ASSIGN_OR_RETURN(Array array, Array::Make(type, shape));
  // benchmark_model takes a .pb file for one serialised message, NULs and all.
  const bool is_one = absl::EndsWith(path, ".pb");
  const absl::string_view list = absl::StripSuffix(file, absl::string_view("\0", 1));
  const int64_t count =
      is_one ? 1 : std::count(list.begin(), list.end(), '\0') + (file.empty() ? 0 : 1);
  if (count != shape.elements()) {
    return Invalid(path, " has ", Counted(count, "string"), ", but the shape is ", shape);
  }
  if (is_one) {
    array.strings = {file};
  } else if (count > 0) {
    array.strings = std::vector<std::string>(absl::StrSplit(list, '\0'));
  }
  return array;
}

absl::StatusOr<std::map<size_t, InputLayer>> ByPosition(const ModelOutline& model,
                                                        const std::vector<InputLayer>& layers) {
  const auto& names = model.entry_point().input_positions;
  const auto is_known = [&names](const InputLayer& each) { return names.count(each.name) != 0; };
  const bool by_name = std::any_of(layers.begin(), layers.end(), is_known) ||
                       layers.size() != model.entry_point().inputs.size();
  std::map<size_t, InputLayer> found;
  for (const InputLayer& each : layers) {
    if (by_name && !is_known(each)) {
      return Invalid("no input is named '", each.name, "'; ", ListInputs(model));
    }
    const size_t position = by_name ? names.find(each.name)->second : found.size();
    if (!by_name) {
      PrintMessage("warning", "taking '" + each.name + "' for " + InputLabel(model, position));
    }
    if (!found.emplace(position, each).second) {
      return Invalid(InputLabel(model, position), " is given twice");
    }
  }
  return found;
}

}  // namespace

absl::StatusOr<std::vector<Array>> MakeInputs(const ModelOutline& model,
                                              const std::vector<InputLayer>& layers) {
  GEARBOX_ASSIGN_OR_RETURN(const auto given, ByPosition(model, layers));
  std::vector<Array> arrays;
  for (size_t i = 0; i < model.entry_point().inputs.size(); ++i) {
    const TensorView tensor = model.input(i);
    const InputLayer layer = given.count(i) != 0 ? given.at(i) : InputLayer{"", tensor.shape()};
    absl::StatusOr<Array> array =
        layer.file.empty() ? RandomInput(tensor, layer.shape, static_cast<uint32_t>(i), layer.range)
                           : RawInput(layer.file, tensor.type(), layer.shape);
    if (!array.ok()) return At(InputLabel(model, i), array.status());
    arrays.push_back(*std::move(array));
  }
  return arrays;
}

absl::StatusOr<std::vector<Array>> LoadInputs(const ModelOutline& model,
                                              const std::vector<std::string>& arguments,
                                              const Normalization& normalization,
                                              const Metadata& metadata) {
  GEARBOX_ASSIGN_OR_RETURN(const std::vector<InputSource> sources,
                           AssignInputSources(model, arguments));
  std::vector<Array> arrays;
  for (size_t i = 0; i < sources.size(); ++i) {
    GEARBOX_ASSIGN_OR_RETURN(const std::string file, sources[i].Read());
    const TensorView tensor = model.input(i);
    absl::StatusOr<Array> array =
        !IsImage(file) ? ArrayInput(file, tensor)
                       : ImageInput(file, tensor,
                                    normalization.empty() ? StatedNormalization(model, i, metadata)
                                                          : normalization);
    if (!array.ok()) {
      return At(absl::StrCat(sources[i].place(), " (", InputLabel(model, i), ")"), array.status());
    }
    arrays.push_back(*std::move(array));
  }
  return arrays;
}

}  // namespace gearbox::tools
