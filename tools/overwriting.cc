#include "tools/overwriting.h"

#include <filesystem>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/console.h"
#include "base/folder.h"

namespace gearbox::tools {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> ValuesOf(const Argument& argument) {
  if (!argument.choices.empty()) return {};
  if (auto* const* many = std::get_if<std::vector<std::string>*>(&argument.target)) return **many;
  std::string value;
  if (auto* const* text = std::get_if<std::string*>(&argument.target)) value = **text;
  if (auto* const* text = std::get_if<std::optional<std::string>*>(&argument.target)) {
    value = (*text)->value_or("");
  }
  if (value.empty()) return {};
  return {value};
}

// Follows links as far as the path exists.
std::string Resolved(const std::string& path) {
  std::error_code error;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(fs::u8path(path), error), error);
  return error ? path : resolved.u8string();
}

bool Matches(std::string_view name, std::string_view pattern) {
  const size_t star = pattern.find('*');
  return absl::StartsWith(name, pattern.substr(0, star)) &&
         absl::EndsWith(name.substr(star), pattern.substr(star + 1));
}

bool IsAt(const std::optional<FileFacts>& file, const std::string& path) {
  const std::optional<FileFacts> other = FactsOf(path);
  return file && other && file->is_regular && file->IsSameFile(*other);
}

std::vector<std::string> PathsWritten(const Argument& argument) {
  if (!argument.is_output) return {};
  if (argument.output_pattern.empty()) return ValuesOf(argument);
  std::vector<std::string> paths;
  for (const std::string& folder : ValuesOf(argument)) {
    // The folder is made if need be, so "new/.." is the current one.
    const std::string resolved = Resolved(folder);
    for (const std::string& name : ListFolder(resolved)) {
      if (Matches(name, argument.output_pattern))
        paths.push_back(absl::StrCat(resolved, "/", name));
    }
  }
  return paths;
}

// A value may be a path, NAME=PATH with further equals signs in either part, a list such as
// NAME:PATH,NAME:PATH, or standard input.
bool Names(const std::string& value, const std::string& path) {
  if (IsAt(value == "-" ? StandardInput().Facts() : FactsOf(value), path)) return true;
  for (size_t at = value.find('='); at != std::string::npos; at = value.find('=', at + 1)) {
    if (IsSameFile(value.substr(at + 1), path)) return true;
  }
  for (size_t at = value.find(':'); at != std::string::npos; at = value.find(':', at + 1)) {
    if (IsSameFile(value.substr(at + 1, value.find(',', at) - at - 1), path)) return true;
  }
  return false;
}

}  // namespace

bool IsSameFile(const std::string& first, const std::string& second) {
  return IsAt(FactsOf(first), second);
}

absl::Status CheckOutputs(const Command& command) {
  for (const Argument& output : command.arguments) {
    for (const std::string& path : PathsWritten(output)) {
      for (const Argument& other : command.arguments) {
        if (&other == &output) continue;
        for (const std::string& value : ValuesOf(other)) {
          // Two outputs may collide on a file that does not exist yet.
          if (Names(value, path) || (other.is_output && Resolved(value) == Resolved(path))) {
            return UsageError(absl::StrCat(output.name, " would overwrite ", value,
                                           ", which is given as ", other.name,
                                           "; write somewhere else"));
          }
        }
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace gearbox::tools
