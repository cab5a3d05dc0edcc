#include "tools/inputs.h"

#include <unistd.h>

#include <algorithm>
#include <optional>

#include "absl/strings/match.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "tools/image_decoder.h"
#include "tools/npy.h"
#include "tools/random_input.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

// Room for the largest array and its header.
constexpr uint64_t kMaxFileBytes = kMaxArrayBytes + (1 << 20);

std::string InputLabel(const ModelOutline& model, size_t position) {
  return absl::StrCat("input ", position, " '",
                      Printable(model.entry_point().inputs[position].name), "'");
}

std::string ListInputs(const ModelOutline& model) {
  const size_t count = model.entry_point().inputs.size();
  std::string list = "the model has " + Counted(static_cast<int64_t>(count), "input");
  for (size_t i = 0; i < count; ++i) {
    const TensorView tensor = model.input(i);
    absl::StrAppend(&list, i == 0 ? ": '" : ", '", Printable(model.entry_point().inputs[i].name),
                    "' (", TypeAndShape(tensor.type(), tensor.shape()), ")");
  }
  return list;
}

using Paths = std::vector<std::optional<std::string>>;

// Returns false if the argument is a plain path. Both names and paths may hold '='.
absl::StatusOr<bool> AssignByName(const ModelOutline& model, const std::string& argument,
                                  Paths& paths) {
  size_t split = argument.rfind('=');
  if (split == std::string::npos) return false;
  const auto& names = model.entry_point().input_positions;
  for (; split != std::string::npos && split > 0; split = argument.rfind('=', split - 1)) {
    const auto found = names.find(argument.substr(0, split));
    if (found == names.end()) continue;
    if (paths[found->second]) return Invalid(InputLabel(model, found->second), " is given twice");
    paths[found->second] = argument.substr(split + 1);
    return true;
  }
  if (access(argument.c_str(), F_OK) == 0) return false;
  return Invalid("--input ", argument, ": there is no such file, and no input is named '",
                 argument.substr(0, argument.find('=')), "'; ", ListInputs(model));
}

absl::StatusOr<Paths> AssignPaths(const ModelOutline& model,
                                  const std::vector<std::string>& arguments) {
  Paths paths(model.entry_point().inputs.size());
  if (arguments.size() != paths.size()) {
    return Invalid("--input is given ", Counted(static_cast<int64_t>(arguments.size()), "time"),
                   ", but ", ListInputs(model));
  }
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    GEARBOX_ASSIGN_OR_RETURN(const bool named, AssignByName(model, argument, paths));
    if (!named) unnamed.push_back(argument);
  }
  auto next = unnamed.begin();
  for (std::optional<std::string>& path : paths) {
    if (!path) path = *next++;
  }
  return paths;
}

absl::StatusOr<Array> ArrayInput(absl::string_view file, TensorView tensor) {
  GEARBOX_ASSIGN_OR_RETURN(const TfLiteType type, ArrayTypeFor(tensor.type()));
  GEARBOX_ASSIGN_OR_RETURN(Array array, ParseNpy(file));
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

absl::StatusOr<Array> LoadInput(const ModelOutline& model, size_t position,
                                const std::optional<std::string>& path,
                                const Normalization& normalization) {
  const TensorView tensor = model.input(position);
  std::string place = InputLabel(model, position);
  absl::StatusOr<Array> array;
  if (path) {
    GEARBOX_ASSIGN_OR_RETURN(const std::string file, ReadFile(*path, kMaxFileBytes));
    array = IsImage(file) ? ImageInput(file, tensor, normalization) : ArrayInput(file, tensor);
    place = absl::StrCat(*path, " (", place, ")");
  } else {
    array = RandomInput(tensor, static_cast<uint32_t>(position));
  }
  if (!array.ok()) return At(place, array.status());
  return array;
}

}  // namespace

absl::StatusOr<std::vector<Array>> LoadInputs(const ModelOutline& model,
                                              const std::vector<std::string>& arguments,
                                              const Normalization& normalization) {
  Paths paths(model.entry_point().inputs.size());
  if (!arguments.empty()) {
    GEARBOX_ASSIGN_OR_RETURN(paths, AssignPaths(model, arguments));
  }
  std::vector<Array> arrays;
  for (size_t i = 0; i < paths.size(); ++i) {
    GEARBOX_ASSIGN_OR_RETURN(Array array, LoadInput(model, i, paths[i], normalization));
    arrays.push_back(std::move(array));
  }
  return arrays;
}

}  // namespace gearbox::tools
