#include "acceleration/updates/confinement.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "acceleration/policy/back_ends.h"
#include "base/file_handle.h"
#include "base/path.h"
#include "base/status_macros.h"
#include "configuration/encoding/reading.h"
#include "configuration/encoding/spelling.h"
#include "configuration/external_options.h"
#include "configuration/policy_tables.h"
#include "schema/configuration_generated.h"

namespace gearbox {
namespace {

enum class Use : uint8_t { kLibrary, kFolder, kFile, kUnknown };

struct NamedPath {
  std::string owner;  // The candidate, or the table.
  std::string key;    // The field, or the option.
  std::string path;
  Use use;
};

bool NamesLibrary(absl::string_view text) {
  return absl::StrContainsIgnoreCase(text, ".so") || absl::StrContainsIgnoreCase(text, ".dll") ||
         absl::StrContainsIgnoreCase(text, ".dylib");
}

bool LooksLikePath(absl::string_view key, absl::string_view value) {
  const bool has_drive = value.size() > 1 && absl::ascii_isalpha(value[0]) && value[1] == ':';
  if (has_drive || value.find_first_of("/\\~$") != absl::string_view::npos ||
      absl::StrContains(value, "..") || NamesLibrary(value)) {
    return true;
  }
  // A value may be a list of settings itself, as in "a=1,log_path=x".
  const std::string text = absl::AsciiStrToLower(absl::StrCat(key, "=", value));
  for (const char* ending : {"path=", "paths=", "dir=", "dirs=", "directory=", "folder=", "file=",
                             "filename=", "lib=", "libs=", "library=", "libraries="}) {
    for (size_t at = 0; (at = text.find(ending, at)) != std::string::npos; ++at) {
      if (at < 3 || text.compare(at - 3, 7, "profile") != 0) return true;
    }
  }
  return false;
}

Use UseOfField(absl::string_view name) {
  if (name == "delegate_path") return Use::kLibrary;
  if (name == "cache_dir" || name == "cache_directory" || name == "data_directory_path") {
    return Use::kFolder;
  }
  if (name == "weight_cache_file_path" || name == "storage_file_path") return Use::kFile;
  return Use::kUnknown;
}

// Goes through LiteRT's tables by reflection, so that a field that they gain is covered too.
class PathFinder {
 public:
  static std::vector<NamedPath> Find(const Settings& settings) {
    PathFinder finder;
    for (const Candidate& candidate : NamedCandidates(settings)) finder.AddCandidate(candidate);
    const tflite::ComputeSettings* compute = settings.compute_settings();
    const auto* local = compute != nullptr ? compute->settings_to_test_locally() : nullptr;
    if (local != nullptr && local->storage_paths() != nullptr) {
      finder.owner_ = "storage_paths";
      finder.AddTable(reinterpret_cast<const flatbuffers::Table&>(*local->storage_paths()),
                      *encoding::FindTableType("BenchmarkStoragePaths"));
    }
    return std::move(finder.paths_);
  }

 private:
  void Add(absl::string_view key, absl::string_view value, Use use) {
    if (value.empty() || (use == Use::kUnknown && !LooksLikePath(key, value))) return;
    if (key == "weight_cache_file_path" && value == ":memory") return;
    paths_.push_back({owner_, std::string(key), std::string(value), use});
  }

  void AddCandidate(const Candidate& candidate) {
    owner_ = "candidate " + encoding::Quoted(candidate.name);
    Add("cache_directory", candidate.cache_directory, Use::kFolder);
    const bool is_external = candidate.kind == "external";
    for (const auto& [key, value] : candidate.options) {
      if (!is_external || key != "options") {
        Add(key, value, is_external && key == "path" ? Use::kLibrary : Use::kUnknown);
      } else if (const auto options = ParseExternalOptions(value); options.ok()) {
        // The plugin passes on nothing that it cannot parse.
        for (const ExternalOption& option : *options) {
          Add(absl::StripAsciiWhitespace(option.key), option.value, Use::kUnknown);
        }
      }
    }
    AddTable(encoding::RootOf(candidate.settings.flatbuffer()),
             encoding::TableTypeOf(SettingsType::kTFLiteSettings));
  }

  void AddTable(const flatbuffers::Table& table, const encoding::TableType& type) {
    for (const encoding::Field field : encoding::FieldsOf(type)) {
      const encoding::Values values(table, field);
      if (field.is_bytes()) Add(field.name(), values.Bytes(), Use::kUnknown);
      for (size_t i = 0; i < values.size(); ++i) {
        if (field.table_type() != nullptr) AddTable(values.Table(i), *field.table_type());
        if (field.kind() == reflection::String) {
          Add(field.name(), values.Text(i), UseOfField(field.name()));
        }
      }
    }
  }

  std::string owner_;
  std::vector<NamedPath> paths_;
};

// Anything else may mean something to the loader, as "$ORIGIN" does, or make a list of paths.
bool IsPlainName(absl::string_view name) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-' || c == '+';
  };
  return std::all_of(name.begin(), name.end(), is_plain) &&
         name.find_first_not_of('.') != absl::string_view::npos;
}

bool IsLink(const std::string& path) {
  const std::optional<FileFacts> own = FactsOf(path, Links::kDoNotFollow);
  const std::optional<FileFacts> target = FactsOf(path);
  return own && (!target || !own->IsSameFile(*target));
}

// Whether `path` is `folder`, or leads down from it by plain names of which none is a link. The
// folder itself is the app's choice, and may be reached by any route.
bool IsWithin(const std::string& path, absl::string_view folder) {
  const auto is_separator = [](char c) {
    return c != ':' && kFolderEnds.find(c) != std::string_view::npos;
  };
  if (folder.empty()) return false;
  while (!folder.empty() && is_separator(folder.back())) folder.remove_suffix(1);
  if (!absl::StartsWith(path, folder)) return false;
  for (size_t at = folder.size(); at < path.size();) {
    if (!is_separator(path[at])) return false;
    const size_t start = ++at;
    while (at < path.size() && !is_separator(path[at])) ++at;
    if (at > start &&
        (!IsPlainName(path.substr(start, at - start)) || IsLink(path.substr(0, at)))) {
      return false;
    }
  }
  return true;
}

// A folder for caches is no place to load code from, and a library is no file to write.
bool Allows(const NamedPath& shipped, const NamedPath& wanted) {
  if (shipped.use == Use::kFolder && (wanted.use == Use::kFolder || wanted.use == Use::kFile)) {
    return IsWithin(wanted.path, shipped.path);
  }
  return shipped.use == wanted.use && shipped.path == wanted.path &&
         (wanted.use != Use::kUnknown || shipped.key == wanted.key);
}

bool IsCode(const NamedPath& named) {
  if (named.use != Use::kUnknown) return named.use == Use::kLibrary;
  const std::string key = absl::AsciiStrToLower(named.key);
  return NamesLibrary(named.path) ||
         (absl::StrContains(key, "lib") && !absl::StrContains(key, "calib"));
}

}  // namespace

absl::Status CheckPaths(const Settings& update, const Settings& shipped,
                        const UpdateOptions& options) {
  const std::vector<NamedPath> own = PathFinder::Find(shipped);
  for (const NamedPath& wanted : PathFinder::Find(update)) {
    const bool is_code = IsCode(wanted);
    bool is_allowed = false;
    for (const NamedPath& each : own) is_allowed = is_allowed || Allows(each, wanted);
    for (const std::string& listed : is_code ? options.libraries : options.folders) {
      is_allowed = is_allowed || IsWithin(wanted.path, listed);
    }
    if (is_allowed) continue;
    return Invalid(wanted.owner, ": ", encoding::Quoted(wanted.key), " names \"",
                   wanted.path.substr(0, 256), "\", which is not among the ",
                   is_code ? "libraries" : "folders",
                   " that the shipped settings name or the app lists");
  }
  return absl::OkStatus();
}

}  // namespace gearbox
