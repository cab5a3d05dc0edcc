#include <memory>

#include "absl/strings/str_join.h"
#include "acceleration/execution/local_executor.h"
#include "acceleration/launch_context.h"
#include "acceleration/state/default_folder.h"
#include "acceleration/validation/validator.h"
#include "base/status_macros.h"
#include "tools/bisection.h"
#include "tools/model_outline.h"
#include "tools/subcommands.h"
#include "tools/text.h"
#include "tools/workload.h"

namespace gearbox::tools {
namespace {

struct DiagnoseFlags {
  WorkloadFlags workload;
  std::string candidate;
};

struct Case {
  bool needs_rule() const {
    const Outcome outcome = diagnosis.finding.outcome;
    return outcome != Outcome::kOk && outcome != Outcome::kUnavailable &&
           outcome != Outcome::kNoNodes;
  }

  std::string candidate;
  Diagnosis diagnosis;
};

Json RuleFor(const Case& one) {
  const std::vector<std::string> candidates = {one.candidate};
  Json rule = Json::Object();
  if (!one.diagnosis.is_cured) {
    rule.Set("deny", Json::ArrayOf(candidates));
    return rule;
  }
  Json ops = Json::Array();
  for (const Culprit& culprit : one.diagnosis.culprits) ops.Append(culprit.op);
  Json keep_off = Json::Object();
  keep_off.Set("candidates", Json::ArrayOf(candidates));
  keep_off.Set("ops", std::move(ops));
  Json actions = Json::Array();
  actions.Append(std::move(keep_off));
  rule.Set("keep_off", std::move(actions));
  return rule;
}

void AddResult(const TrialResult& finding, Json& entry) {
  entry.Set("outcome", OutcomeName(finding.outcome));
  entry.Set("reason", finding.reason);
}

Json Report(const std::vector<Case>& cases) {
  Json candidates = Json::Array();
  Json rules = Json::Array();
  for (const Case& one : cases) {
    Json culprits = Json::Array();
    for (const Culprit& culprit : one.diagnosis.culprits) {
      Json entry = Json::Object();
      entry.Set("op", culprit.op);
      entry.Set("node", culprit.node ? Json(*culprit.node) : Json::Null());
      AddResult(culprit.finding, entry);
      culprits.Append(std::move(entry));
    }
    Json entry = Json::Object();
    entry.Set("candidate", one.candidate);
    AddResult(one.diagnosis.finding, entry);
    entry.Set("bad_ops", std::move(culprits));
    candidates.Append(std::move(entry));
    if (one.needs_rule()) rules.Append(RuleFor(one));
  }
  Json report = Json::Object();
  report.Set("candidates", std::move(candidates));
  report.Set("rules", std::move(rules));
  return report;
}

std::string Describe(const Case& one) {
  const Diagnosis& diagnosis = one.diagnosis;
  std::string text = absl::StrCat(Printable(one.candidate), ": ");
  if (diagnosis.finding.ok()) return text + "passes\n";
  absl::StrAppend(&text, OutcomeName(diagnosis.finding.outcome), ": ",
                  Printable(diagnosis.finding.reason), "\n");
  if (!one.needs_rule()) return text;
  for (const Culprit& culprit : diagnosis.culprits) {
    absl::StrAppend(&text, &culprit == diagnosis.culprits.data() ? "First" : "Next",
                    " bad op: ", Printable(culprit.op),
                    culprit.node ? absl::StrCat(" at node ", *culprit.node) : " in a subgraph",
                    " (", OutcomeName(culprit.finding.outcome), ")\n");
  }
  return absl::StrCat(text,
                      diagnosis.is_cured ? "It passes under this rule."
                                         : "Keeping ops off it does not help, so deny it.",
                      " Add \"when\" to limit the rule to the devices concerned.\n",
                      RuleFor(one).ToString());
}

absl::StatusOr<std::vector<Candidate>> Choose(const Decision& decision, const std::string& name) {
  std::vector<Candidate> chosen;
  std::vector<std::string> names;
  for (const Candidate& candidate : decision.candidates) {
    if (candidate.is_cpu()) continue;
    names.push_back(candidate.name);
    if (name.empty() || name == candidate.name) chosen.push_back(candidate);
  }
  if (!chosen.empty()) return chosen;
  for (const auto& [candidate, reason] : decision.excluded) {
    if (name.empty() || name == candidate) return Invalid(candidate, " is ruled out: ", reason);
  }
  if (names.empty()) return Invalid("the settings name no back end but the CPU kernels");
  return UsageError(
      absl::StrCat("--candidate: '", name, "' is not one of ", absl::StrJoin(names, ", ")));
}

absl::Status Run(const DiagnoseFlags& flags) {
  GEARBOX_ASSIGN_OR_RETURN(const Workload workload, Workload::Load(flags.workload));
  GEARBOX_ASSIGN_OR_RETURN(RunnerOptions options, workload.Options({}));
  GEARBOX_ASSIGN_OR_RETURN(const auto model,
                           ModelOutline::Open(flags.workload.model, flags.workload.signature));
  // History would rule out the very candidates that are of interest.
  options.state_dir = kNoStateDir;
  GEARBOX_ASSIGN_OR_RETURN(
      const auto instance,
      LocalModel::Create(model->parts(), options.signature, options.input_shapes));
  GEARBOX_ASSIGN_OR_RETURN(
      const auto launch,
      LaunchContext::Start(workload.settings(), options, [&] { return instance->Describe(); }));
  GEARBOX_ASSIGN_OR_RETURN(const auto candidates, Choose(launch->decision(), flags.candidate));

  Validator validator(*launch, options.validation, options.signature);
  // A crash in this process would end the diagnosis.
  validator.plan().in_process = false;
  std::vector<Case> cases;
  for (const Candidate& candidate : candidates) {
    int tries = 0;
    const auto examine = [&](const Candidate& variation) {
      TrialResult finding =
          validator.Test(variation, *instance, instance->layout().front()).value();
      PrintMessage("progress", absl::StrCat(candidate.name, ", try ", ++tries, ": ",
                                            OutcomeName(finding.outcome)));
      return finding;
    };
    cases.push_back({candidate.name, Diagnose(candidate, model->interpreter(),
                                              model->entry_point().subgraph_index, examine)});
    if (!flags.workload.json) Print(Describe(cases.back()));
  }
  if (flags.workload.json) Print(Report(cases).ToString());
  return absl::OkStatus();
}

}  // namespace

void AddDiagnoseCommand(Command& gearbox) {
  const auto flags = std::make_shared<DiagnoseFlags>();
  Command& command = gearbox.AddSubcommand(
      "diagnose", "Find the op on which a back end goes wrong, and a rule to keep it off");
  flags->workload.AddTo(command, /*has_outputs=*/false);
  command.Add("--candidate", "NAME", &flags->candidate,
              "Only this one of the settings' candidates");
  command.footer =
      "Examples:\n"
      "  gearbox diagnose model.tflite --delegate gpu --input input.npy\n"
      "  gearbox diagnose model.tflite --settings policy.json --candidate vendor";
  command.action = [flags] { return Run(*flags); };
}

}  // namespace gearbox::tools
