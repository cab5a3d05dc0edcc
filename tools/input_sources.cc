#include "tools/input_sources.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/status_macros.h"
#include "tools/array.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

// Room for the largest array and its header.
constexpr size_t kMaxFileBytes = kMaxArrayBytes + (1 << 20);
constexpr size_t kMaxInputsListed = 8;
constexpr size_t kMaxSamples = 1000;

using Sources = std::vector<std::optional<InputSource>>;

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
    sources[found->second] = InputSource{argument.substr(split + 1)};
    return true;
  }
  if (FactsOf(argument)) return false;
  return Invalid("--input ", argument, ": there is no such file, and no input is named '",
                 argument.substr(0, argument.find('=')), "'; ", ListInputs(model));
}

bool HasEveryInput(const ModelOutline& model, const std::string& path) {
  if (!IsArchive(path)) return false;
  const absl::StatusOr<Bundle> archive = Bundle::FromFile(path);
  if (!archive.ok()) return true;  // Reading it will say what is wrong.
  std::set<size_t> given;
  for (const Bundle::File& file : archive->files()) {
    if (const auto position = PositionFor(model, absl::StripSuffix(file.name, ".npy"))) {
      given.insert(*position);
    }
  }
  return given.size() == model.entry_point().inputs.size();
}

// Folders also hold notes and thumbnails, so here the extension counts. Loose files cannot say
// which of several inputs they are for.
absl::Status AppendFilesOf(const std::string& folder, size_t inputs,
                           std::vector<std::string>& files) {
  const std::vector<std::string> extensions =
      inputs == 1 ? std::vector<std::string>{".npz", ".npy", ".png", ".jpg", ".jpeg"}
                  : std::vector<std::string>{".npz"};
  const size_t before = files.size();
  for (const std::string& name : ListFolder(folder)) {
    const auto ends = [&name](const std::string& end) {
      return absl::EndsWithIgnoreCase(name, end);
    };
    if (name.front() != '.' && std::any_of(extensions.begin(), extensions.end(), ends)) {
      files.push_back(absl::StrCat(absl::StripSuffix(folder, "/"), "/", name));
    }
  }
  if (files.size() > before) return absl::OkStatus();
  return Invalid("--input ", folder, ": the folder has no ", absl::StrJoin(extensions, " or "),
                 " file");
}

}  // namespace

absl::StatusOr<std::vector<std::vector<std::string>>> SplitIntoSamples(
    const ModelOutline& model, const std::vector<std::string>& arguments) {
  const size_t inputs = model.entry_point().inputs.size();
  std::vector<std::string> files;
  for (const std::string& argument : arguments) {
    if (const std::optional<FileFacts> facts = FactsOf(argument); facts && facts->is_folder) {
      GEARBOX_RETURN_IF_ERROR(AppendFilesOf(argument, inputs, files));
    } else {
      files.push_back(argument);
    }
  }
  const bool are_archives = std::all_of(files.begin(), files.end(), IsArchive);
  size_t each = files.size();
  if (inputs == 1 || (are_archives && HasEveryInput(model, files.front()))) {
    each = 1;
  } else if (inputs > 0 && files.size() % inputs == 0 &&
             std::none_of(files.begin(), files.end(), IsArchive)) {
    each = inputs;
  }
  if (files.size() / each > kMaxSamples) {
    return OverLimit("--input gives ", files.size() / each, " samples; the limit is ", kMaxSamples);
  }
  std::vector<std::vector<std::string>> samples(files.size() / each);
  for (size_t index = 0; index < files.size(); ++index)
    samples[index / each].push_back(files[index]);
  return samples;
}

absl::StatusOr<std::string> InputSource::Read() const {
  return archive ? archive->Read(entry) : ReadFile(path, kMaxFileBytes);
}

absl::StatusOr<std::vector<InputSource>> AssignInputSources(
    const ModelOutline& model, const std::vector<std::string>& arguments) {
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
  std::vector<InputSource> assigned;
  auto next = unnamed.begin();
  for (const std::optional<InputSource>& source : sources) {
    if (!source && next == unnamed.end()) {
      return Invalid("no --input gives ", InputLabel(model, assigned.size()));
    }
    assigned.push_back(source ? *source : InputSource{*next++});
  }
  if (next != unnamed.end()) return Invalid("--input ", *next, ": no input is left for it");
  return assigned;
}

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

}  // namespace gearbox::tools
