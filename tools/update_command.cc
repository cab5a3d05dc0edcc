// gearbox settings store and events

#include <memory>
#include <optional>
#include <string>

#include "acceleration/experiments/events.h"
#include "acceleration/updates.h"
#include "base/status_macros.h"
#include "configuration/settings_file.h"
#include "configuration/settings_reading.h"
#include "schema/policy_generated.h"
#include "tools/subcommands.h"
#include "tools/text.h"
#include "tools/update_flags.h"

namespace gearbox::tools {
namespace {

struct Flags {
  std::string update;
  std::string shipped;
  std::string shipped_type;
  std::string state_dir;
  std::string unit_id;
  UpdateFlags updates;
};

const char* Describe(UpdateResult result) {
  if (result == UpdateResult::kStored) return "is stored, and the next launch tries it";
  if (result == UpdateResult::kAlreadyHeld) return "is on this device already";
  return "is staged to other devices";
}

absl::Status Store(const Flags& flags) {
  if (flags.shipped.empty()) return UsageError("--settings is required");
  if (flags.state_dir.empty()) return UsageError("--state-dir is required");
  RunnerOptions options;
  options.state_dir = flags.state_dir;
  options.unit_id = flags.unit_id;
  options.on_event = [](const Event& event) {
    if (event.kind == Event::Kind::kWarning) PrintMessage("warning", event.reason);
  };
  GEARBOX_RETURN_IF_ERROR(flags.updates.ApplyTo(options));
  std::optional<SettingsType> type;
  if (!flags.shipped_type.empty()) {
    GEARBOX_ASSIGN_OR_RETURN(type, ParseSettingsType(flags.shipped_type));
  }
  GEARBOX_ASSIGN_OR_RETURN(const Settings shipped, LoadSettings(flags.shipped, type));
  GEARBOX_ASSIGN_OR_RETURN(const Settings update, LoadSettings(flags.update));
  const absl::StatusOr<UpdateResult> result = StoreUpdate(shipped, update, options);
  if (!result.ok()) return At(flags.update, result.status());
  Print(absl::StrCat("Revision ", update.policy()->revision(), " ", Describe(*result), ".\n"));
  return absl::OkStatus();
}

absl::Status Export(const Flags& flags) {
  if (flags.state_dir.empty()) return UsageError("--state-dir is required");
  GEARBOX_ASSIGN_OR_RETURN(const ExportedEvents events, ExportUpdateEvents(flags.state_dir));
  for (const std::string& warning : events.warnings) PrintMessage("warning", warning);
  Print(events.lines);
  return absl::OkStatus();
}

}  // namespace

void AddUpdateCommands(Command& settings) {
  const auto flags = std::make_shared<Flags>();

  Command& store = settings.AddSubcommand("store", "Store a downloaded policy for the next launch");
  store.Add("UPDATE", "", &flags->update, "A policy with a revision");
  store.Add("--settings", "FILE", &flags->shipped, "The settings that the app ships (required)");
  store.Add("--type", "", &flags->shipped_type, "What a binary --settings file holds")
      .OneOf({"TFLiteSettings", "ComputeSettings", "Policy"});
  store.Add("--unit-id", "ID", &flags->unit_id,
            "Decides a rollout (default: one kept in the state folder)");
  flags->updates.AddTo(store);
  store.footer = "An update that is refused gives the reason, and the exit status 1.";
  store.action = [flags] { return Store(*flags); };

  Command& events = settings.AddSubcommand("events", "Print what became of updates, as JSON Lines");
  events.footer = "Nothing is removed until 'gearbox experiment acknowledge' is given the lines.";
  events.action = [flags] { return Export(*flags); };

  for (Command* command : {&store, &events}) {
    command->Add("--state-dir", "DIR", &flags->state_dir, "The device's state folder (required)");
  }
}

}  // namespace gearbox::tools
