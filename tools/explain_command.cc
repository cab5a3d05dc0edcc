// gearbox explain

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "acceleration/compatibility/database.h"
#include "acceleration/device/device.h"
#include "acceleration/execution/model_facts.h"
#include "acceleration/launch_context.h"
#include "acceleration/policy/decision.h"
#include "base/status_macros.h"
#include "configuration/settings_file.h"
#include "configuration/settings_reading.h"
#include "configuration/settings_warnings.h"
#include "configuration/variables.h"
#include "tools/device_file.h"
#include "tools/explanation.h"
#include "tools/fleet.h"
#include "tools/model_outline.h"
#include "tools/subcommands.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

struct Flags {
  ModelArgument model;
  std::string settings;
  std::string type;
  std::string baseline;
  std::string device;
  std::string compatibility_db;
  std::string state_dir;
  std::string unit_id;
  std::vector<std::string> attributes;
  std::optional<int> threads;
  bool json = false;
};

struct Explanation {
  Decision decision;
  std::optional<Decision> baseline;
  DeviceFacts facts;
};

// A dry run takes the app to list every variant that the policy names.
class EveryVariant final : public ModelSwitch {
 public:
  bool HasVariant(const std::string&) const override { return true; }
  absl::Status UseVariant(const std::string& name) override {
    variant = name;
    return absl::OkStatus();
  }
};

class Explainer {
 public:
  explicit Explainer(const Flags& flags) : flags_(flags) {}

  absl::Status Run() {
    GEARBOX_RETURN_IF_ERROR(LoadInputs());
    if (flags_.device.empty()) return ExplainOne(nullptr);
    GEARBOX_ASSIGN_OR_RETURN(const DeviceFile file, DeviceFile::Open(flags_.device));
    if (file.is_fleet()) return ExplainFleet(file);
    return file.ForEach([this](const Profile& profile) { return ExplainOne(&profile); });
  }

 private:
  absl::Status LoadInputs() {
    if (flags_.settings.empty()) return UsageError("--settings is required");
    if (!flags_.state_dir.empty() && !flags_.device.empty()) {
      return UsageError("--state-dir holds this device's history, so it cannot go with --device");
    }
    common_.num_threads = flags_.threads;
    common_.has_variant = [](const std::string&) { return true; };
    GEARBOX_ASSIGN_OR_RETURN(common_.attributes, ParsePairs("--attribute", flags_.attributes));
    std::optional<SettingsType> type;
    if (!flags_.type.empty()) {
      GEARBOX_ASSIGN_OR_RETURN(type, ParseSettingsType(flags_.type));
    }
    GEARBOX_ASSIGN_OR_RETURN(settings_, LoadSettings(flags_.settings, type));
    if (!flags_.json) {
      for (const std::string& warning : SettingsWarnings(settings_, PluginRegistry::Global())) {
        Say("warning", absl::StrCat(flags_.settings, ": ", warning));
      }
    }
    if (!flags_.baseline.empty()) {
      GEARBOX_ASSIGN_OR_RETURN(baseline_, LoadSettings(flags_.baseline));
    }
    if (!flags_.compatibility_db.empty()) {
      GEARBOX_ASSIGN_OR_RETURN(database_, CompatibilityDatabase::Load(flags_.compatibility_db));
    }
    return LoadModel();
  }

  absl::Status LoadModel() {
    if (flags_.model.path.empty()) {
      if (!flags_.model.name.empty()) return UsageError("--model needs MODEL");
      if (!flags_.state_dir.empty()) Say("note", "no MODEL was given, so no history applies");
      return absl::OkStatus();
    }
    GEARBOX_ASSIGN_OR_RETURN(const auto outline, ModelOutline::Open(flags_.model, ""));
    common_.model = DescribeModel(*outline->parts().model, outline->interpreter());
    return absl::OkStatus();
  }

  absl::StatusOr<Decision> DecideAsALaunchWould(const Settings& settings) const {
    ServiceOptions options;
    options.state_dir = flags_.state_dir;
    options.compatibility_db = flags_.compatibility_db;
    options.attributes = common_.attributes;
    options.unit_id = flags_.unit_id;
    options.num_threads = flags_.threads;
    EveryVariant variants;
    const auto describe = [this] { return common_.model.value_or(ModelFacts()); };
    GEARBOX_ASSIGN_OR_RETURN(const auto launch, LaunchContext::Start(settings, options, describe,
                                                                     /*enrols=*/false, &variants));
    return launch->decision();
  }

  absl::StatusOr<Decision> DecideUnder(const Settings& settings, const std::string& path,
                                       const DecisionInputs& inputs) {
    absl::StatusOr<Decision> decision =
        flags_.state_dir.empty() ? Decide(settings, inputs) : DecideAsALaunchWould(settings);
    if (!decision.ok()) return At(path, decision.status());
    for (const std::string& warning : decision->warnings)
      Say("warning", absl::StrCat(path, ": ", warning));
    return decision;
  }

  // A null profile is this device.
  absl::StatusOr<Explanation> Explain(const Profile* profile) {
    Device::Options options;
    options.gather = profile == nullptr;
    if (profile != nullptr) options.facts = profile->facts;
    options.database = database_;
    options.state_dir = flags_.state_dir;
    GEARBOX_ASSIGN_OR_RETURN(const std::unique_ptr<Device> device,
                             Device::Open(std::move(options)));

    DecisionInputs inputs = common_;
    inputs.device_fact = [&](const std::string& variable) {
      std::optional<std::string> value = device->Get(variable);
      if (!value && absl::StartsWith(variable, kModelPrefix)) {
        Say("note", "no MODEL was given, so conditions on the model do not hold");
      }
      return value;
    };
    std::string unit_id =
        profile != nullptr ? profile->unit_id.value_or(flags_.unit_id) : flags_.unit_id;
    if (!unit_id.empty()) inputs.unit_id = [&] { return unit_id; };

    Explanation result;
    GEARBOX_ASSIGN_OR_RETURN(result.decision, DecideUnder(settings_, flags_.settings, inputs));
    if (baseline_) {
      GEARBOX_ASSIGN_OR_RETURN(result.baseline, DecideUnder(*baseline_, flags_.baseline, inputs));
    }
    result.facts = device->All();
    for (const auto& [name, value] : inputs.attributes) result.facts[name] = value;
    for (const std::string& note : device->notes()) Say("note", note);
    return result;
  }

  Json Report(const Explanation& explanation) const {
    Json report = DecisionReport(explanation.decision, explanation.facts);
    if (common_.model) report.Set("model_fingerprint", common_.model->fingerprint);
    if (const std::optional<Decision>& baseline = explanation.baseline) {
      report.Set("baseline_candidates", Json::ArrayOf(CandidateNames(*baseline)));
      report.Set("moved", !RunAlike(*baseline, explanation.decision));
    }
    return report;
  }

  absl::Status ExplainOne(const Profile* profile) {
    GEARBOX_ASSIGN_OR_RETURN(const Explanation explanation, Explain(profile));
    if (flags_.json) {
      Print(Report(explanation).ToString());
      return absl::OkStatus();
    }
    if (common_.model) Print("Model\n" + Table({{kModelFingerprint, common_.model->fingerprint}}));
    Print(absl::StrCat("Device\n", FactsTable(explanation.facts),
                       DescribeDecision(explanation.decision)));
    if (const std::optional<Decision>& baseline = explanation.baseline) {
      const bool moves = !RunAlike(*baseline, explanation.decision);
      Print("From the baseline\n" +
            Table({{moves ? DescribeMove(*baseline, explanation.decision) : "no change"}}));
    }
    return absl::OkStatus();
  }

  absl::Status ExplainFleet(const DeviceFile& file) {
    Fleet fleet(settings_);
    GEARBOX_RETURN_IF_ERROR(file.ForEach([&](const Profile& profile) -> absl::Status {
      GEARBOX_ASSIGN_OR_RETURN(const Explanation explanation, Explain(&profile));
      fleet.Add(profile, explanation.decision,
                explanation.baseline ? &*explanation.baseline : nullptr);
      return absl::OkStatus();
    }));
    if (flags_.json) return ReportFleet(fleet, file);
    Print(fleet.Describe());
    return absl::OkStatus();
  }

  // The totals come first, so each device is decided a second time rather than kept.
  absl::Status ReportFleet(const Fleet& fleet, const DeviceFile& file) {
    absl::Status status;
    const auto each_device = [&](const Json::Emit& emit) {
      status = file.ForEach([&](const Profile& profile) -> absl::Status {
        GEARBOX_ASSIGN_OR_RETURN(const Explanation explanation, Explain(&profile));
        Json entry = Report(explanation);
        entry.Set("line", profile.line);
        emit(entry);
        return absl::OkStatus();
      });
    };
    Json report = fleet.Report();
    report.Set("devices", Json::LazyArray(each_device));
    report.Write(Json::Style::kIndented, Print);
    return status;
  }

  // Once, however many devices it is true of.
  void Say(absl::string_view kind, const std::string& message) {
    if (said_.insert(message).second) PrintMessage(kind, message);
  }

  const Flags& flags_;
  Settings settings_;
  std::optional<Settings> baseline_;
  std::shared_ptr<const CompatibilityDatabase> database_;
  DecisionInputs common_;
  std::set<std::string> said_;
};

}  // namespace

void AddExplainCommand(Command& gearbox) {
  const auto flags = std::make_shared<Flags>();
  Command& command = gearbox.AddSubcommand(
      "explain", "Say which back ends a device or a fleet would get, and why, running nothing");
  flags->model.AddTo(command).Optional().help += ", for rules and history that depend on it";
  command.Add("--settings", "FILE", &flags->settings,
              "A Policy, TFLiteSettings or ComputeSettings (required)");
  command.Add("--type", "", &flags->type, "What a binary settings file holds")
      .OneOf({"TFLiteSettings", "ComputeSettings", "Policy"});
  command.Add("--device", "FILE", &flags->device,
              "In place of this device: a JSON object of variables, as 'devices --json'\n"
              "prints, or JSON Lines with one for each device of a fleet");
  command.Add("--baseline", "FILE", &flags->baseline,
              "Other settings, such as today's: show which devices move from them");
  command.Add("--compatibility-db", "FILE", &flags->compatibility_db,
              "LiteRT's compatibility database, binary or JSON");
  command.Add("--attribute", "NAME=VALUE", &flags->attributes,
              "One of the app's own variables; may be repeated");
  command.Add("--unit-id", "ID", &flags->unit_id, "Whom experiments assign to their arms");
  command.Add("--state-dir", "DIR", &flags->state_dir,
              "Take this device's history of MODEL into account");
  command
      .Add("--threads", "N", &flags->threads,
           "As given to 'run', whose history is kept by thread count")
      .Between(1, 256);
  command.Add("--json", "", &flags->json, "Print one JSON object instead of text");
  command.footer =
      "Example:\n  gearbox explain --settings new.json --baseline old.json --device fleet.jsonl";
  command.action = [flags] { return Explainer(*flags).Run(); };
}

}  // namespace gearbox::tools
