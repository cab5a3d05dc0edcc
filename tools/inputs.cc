#include "tools/inputs.h"

#include <algorithm>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "runtime/bundle/bundle.h"
#include "tools/image_decoder.h"
#include "tools/npy.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

// Room for the largest array and its header.
constexpr size_t kMaxFileBytes = kMaxArrayBytes + (1 << 20);
constexpr size_t kMaxInputsListed = 8;

std::string InputLabel(const ModelOutline& model, size_t position) {
  return absl::StrCat("input ", position, " '",
                      Printable(model.entry_point().inputs[position].name), "'");
}

std::string ListInputs(const ModelOutline& model) {
  const size_t count = model.entry_point().inputs.size();
  std::string list = "the model has " + Counted(static_cast<int64_t>(count), "input");
  for (size_t i = 0; i < std::min(count, kMaxInputsListed); ++i) {
    const TensorView tensor = model.input(i);
    absl::StrAppend(&list, i == 0 ? ": '" : ", '", Printable(model.entry_point().inputs[i].name),
                    "' (", TypeAndShape(tensor.type(), tensor.shape()), ")");
  }
  return count > kMaxInputsListed ? list + " and more, which 'gearbox inspect' lists" : list;
}

// A file, or an array in an .npz file.
struct Source {
  absl::StatusOr<std::string> Read() const {
    return archive ? archive->Read(entry) : ReadFile(path, kMaxFileBytes);
  }
  std::string place() const { return archive ? absl::StrCat(path, ": ", entry) : path; }

  std::string path;
  std::optional<Bundle> archive;
  std::string entry;
};

using Sources = std::vector<std::optional<Source>>;

// A pipe is not looked at, since that would take its first bytes.
bool IsArchive(const std::string& path) {
  const std::optional<FileFacts> facts = FactsOf(path);
  if (!facts || !facts->is_regular) return false;
  std::string head(4, '\0');
  File::Open(path, File::Mode::kRead).ReadAt(0, head.data(), head.size());
  return head == "PK\x03\x04";
}

// numpy.savez names an array for its keyword, or else arr_0, arr_1 and so on.
std::optional<size_t> PositionFor(const ModelOutline& model, absl::string_view key) {
  const auto& names = model.entry_point().input_positions;
  if (const auto found = names.find(key); found != names.end()) return found->second;
  size_t position = 0;
  if (absl::ConsumePrefix(&key, "arr_") && absl::SimpleAtoi(key, &position) &&
      position < model.entry_point().inputs.size()) {
    return position;
  }
  return std::nullopt;
}

// An input that is given by name keeps that file.
absl::Status AssignFromArchive(const ModelOutline& model, const std::string& path,
                               Sources& sources) {
  GEARBOX_ASSIGN_OR_RETURN(const Bundle archive, Bundle::FromFile(path));
  for (const Bundle::File& file : archive.files()) {
    const absl::string_view key = absl::StripSuffix(file.name, ".npy");
    const std::optional<size_t> position = PositionFor(model, key);
    if (!position) {
      PrintMessage("warning", absl::StrCat(path, ": no input is named '", key, "'"));
    } else if (!sources[*position]) {
      sources[*position] = {path, archive, file.name};
    } else if (sources[*position]->archive) {
      return Invalid(path, ": ", InputLabel(model, *position), " is given twice");
    }
  }
  return absl::OkStatus();
}

// Returns false if the argument is a plain path. Both names and paths may hold '='.
absl::StatusOr<bool> AssignByName(const ModelOutline& model, const std::string& argument,
                                  Sources& sources) {
  size_t split = argument.rfind('=');
  if (split == std::string::npos) return false;
  const auto& names = model.entry_point().input_positions;
  for (; split != std::string::npos && split > 0; split = argument.rfind('=', split - 1)) {
    const auto found = names.find(argument.substr(0, split));
    if (found == names.end()) continue;
    if (sources[found->second]) return Invalid(InputLabel(model, found->second), " is given twice");
    sources[found->second] = Source{argument.substr(split + 1)};
    return true;
  }
  if (FactsOf(argument)) return false;
  return Invalid("--input ", argument, ": there is no such file, and no input is named '",
                 argument.substr(0, argument.find('=')), "'; ", ListInputs(model));
}

absl::StatusOr<std::vector<Source>> AssignSources(const ModelOutline& model,
                                                  const std::vector<std::string>& arguments) {
  Sources sources(model.entry_point().inputs.size());
  if (arguments.size() != sources.size() &&
      std::none_of(arguments.begin(), arguments.end(), IsArchive)) {
    return Invalid("--input is given ", Counted(static_cast<int64_t>(arguments.size()), "time"),
                   ", but ", ListInputs(model));
  }
  std::vector<std::string> archives;
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    GEARBOX_ASSIGN_OR_RETURN(const bool named, AssignByName(model, argument, sources));
    if (!named) (IsArchive(argument) ? archives : unnamed).push_back(argument);
  }
  for (const std::string& path : archives) {
    GEARBOX_RETURN_IF_ERROR(AssignFromArchive(model, path, sources));
  }
  std::vector<Source> assigned;
  auto next = unnamed.begin();
  for (const std::optional<Source>& source : sources) {
    if (!source && next == unnamed.end()) {
      return Invalid("no --input gives ", InputLabel(model, assigned.size()));
    }
    assigned.push_back(source ? *source : Source{*next++});
  }
  if (next != unnamed.end()) return Invalid("--input ", *next, ": no input is left for it");
  return assigned;
}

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
  GEARBOX_ASSIGN_OR_RETURN(const std::vector<Source> sources, AssignSources(model, arguments));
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
