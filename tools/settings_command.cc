// gearbox settings check|convert

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "configuration/delegate_registry.h"
#include "configuration/encoding/text.h"
#include "configuration/limits.h"
#include "configuration/policy_check.h"
#include "configuration/settings_file.h"
#include "configuration/settings_reading.h"
#include "configuration/settings_warnings.h"
#include "tools/overwriting.h"
#include "tools/subcommands.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

struct Options {
  std::string input;
  std::string output;
  std::string type;
  bool drop_unknown = false;
};

absl::StatusOr<Settings> Load(const Options& options) {
  std::optional<SettingsType> type;
  if (!options.type.empty()) {
    GEARBOX_ASSIGN_OR_RETURN(type, ParseSettingsType(options.type));
  }
  return LoadSettings(options.input, type);
}

absl::Status Check(const Options& options) {
  GEARBOX_ASSIGN_OR_RETURN(const Settings settings, Load(options));
  if (settings.policy() != nullptr) {
    GEARBOX_RETURN_IF_ERROR(At(options.input, CheckPolicy(*settings.policy())));
  }
  const std::vector<std::string> warnings = SettingsWarnings(settings, PluginRegistry::Global());
  for (const std::string& warning : warnings) {
    PrintMessage("warning", absl::StrCat(options.input, ": ", warning));
  }
  Print(absl::StrCat(Printable(options.input), ": valid ", SettingsTypeName(settings.type()), ", ",
                     Counted(static_cast<int64_t>(warnings.size()), "warning"), "\n"));
  return absl::OkStatus();
}

// Tidying a text file where it lies is allowed, if nothing can be lost.
absl::Status CheckInPlace(const Options& options) {
  if (!IsSameFile(options.input, options.output)) return absl::OkStatus();
  const auto refuse = [&](const char* why) {
    return UsageError(
        absl::StrCat("OUT would overwrite ", options.input, " ", why, "; write somewhere else"));
  };
  const auto extension = [](const std::string& path) { return path.substr(path.rfind('.') + 1); };
  if (extension(options.input) != extension(options.output)) return refuse("in another encoding");
  if (options.drop_unknown) return refuse("without its unknown fields");
  GEARBOX_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(options.input, kMaxSettingsBytes));
  const std::string text = encoding::DecodeText(bytes).value_or(bytes);
  for (const char* opener : {"//", "/*", "#"}) {
    if (absl::StrContains(text, opener)) return refuse("without any comments that it has");
  }
  return absl::OkStatus();
}

absl::Status Convert(const Options& options) {
  GEARBOX_RETURN_IF_ERROR(CheckInPlace(options));
  GEARBOX_ASSIGN_OR_RETURN(const Settings settings, Load(options));
  return SaveSettings(settings, options.output,
                      options.drop_unknown ? UnknownFields::kDrop : UnknownFields::kRefuse);
}

void AddTypeFlag(Command& command, Options& options) {
  command
      .Add("--type", "TYPE", &options.type,
           "What the file holds. Text tells by its fields; a binary that is no Policy\nis "
           "otherwise TFLiteSettings")
      .OneOf({"TFLiteSettings", "ComputeSettings", "Policy"});
}

}  // namespace

void AddSettingsCommand(Command& gearbox) {
  const auto options = std::make_shared<Options>();
  Command& settings =
      gearbox.AddSubcommand("settings", "Check, convert, sign or store a settings file");

  Command& check =
      settings.AddSubcommand("check", "Report mistakes, and settings that will have no effect");
  check.Add("FILE", "", &options->input, "A .json, .textproto, .pb or .fb file");
  AddTypeFlag(check, *options);
  check.footer = "Warnings do not change the exit status.";
  check.action = [options] { return Check(*options); };

  Command& convert = settings.AddSubcommand("convert", "Write settings in another encoding");
  convert.Add("IN", "", &options->input, "A .json, .textproto, .pb or .fb file");
  convert.Add("OUT", "", &options->output, "The file to write; its extension gives the encoding");
  AddTypeFlag(convert, *options);
  convert.Add("--drop-unknown", "", &options->drop_unknown,
              "Convert even if fields from a newer schema would be lost");
  convert.footer = "Example:\n  gearbox settings convert settings.json settings.fb";
  convert.action = [options] { return Convert(*options); };

  AddSigningCommands(settings);
  AddUpdateCommands(settings);
}

}  // namespace gearbox::tools
