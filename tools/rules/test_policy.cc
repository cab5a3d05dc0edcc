// Behind gearbox_policy_test. Each `device` file is followed by the candidates that its profiles
// should get, each as an `expect`.

#include <cstdio>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "acceleration/compatibility/database.h"
#include "acceleration/device/device.h"
#include "acceleration/execution/delegated_interpreter.h"
#include "acceleration/execution/model_facts.h"
#include "acceleration/policy/decision.h"
#include "base/status_macros.h"
#include "configuration/variables.h"
#include "tools/device_file.h"
#include "tools/rules/arguments.h"

namespace gearbox::rules {
namespace {

struct Case {
  std::string device_file;
  std::vector<std::string> expected;
};

std::vector<Case> CasesOf(const Arguments& arguments) {
  std::vector<Case> cases;
  for (const auto& [name, value] : arguments.pairs()) {
    if (name == "device") cases.push_back({value, {}});
    if (name == "expect" && !cases.empty()) cases.back().expected.push_back(value);
  }
  return cases;
}

// Nothing is run, so no kernel is needed.
absl::StatusOr<ModelFacts> FactsOfModel(const std::string& path) {
  ErrorCollector errors;
  const auto model = tflite::FlatBufferModel::BuildFromFile(path.c_str(), &errors);
  if (model == nullptr) return Invalid(errors.Take());
  const tflite::MutableOpResolver none;
  const absl::StatusOr<std::unique_ptr<DelegatedInterpreter>> cpu =
      DelegatedInterpreter::Create({model.get(), &none});
  if (!cpu.ok()) return At(path, cpu.status());
  return DescribeModel(*model, (*cpu)->interpreter());
}

std::string List(const std::vector<std::string>& names) {
  return absl::StrCat("[", absl::StrJoin(names, ", "), "]");
}

std::string Reasons(const Decision& decision) {
  std::string text;
  for (const Candidate& candidate : decision.candidates) {
    absl::StrAppend(&text, "  ", candidate.name, ": ", candidate.reason, "\n");
  }
  for (const Exclusion& exclusion : decision.excluded) {
    absl::StrAppend(&text, "  ", exclusion.candidate, " is excluded: ", exclusion.reason, "\n");
  }
  return text;
}

class PolicyTest {
 public:
  explicit PolicyTest(const Arguments& arguments) : arguments_(arguments) {}

  absl::Status Run() {
    GEARBOX_RETURN_IF_ERROR(LoadInputs());
    for (const Case& one : CasesOf(arguments_)) {
      GEARBOX_ASSIGN_OR_RETURN(const tools::DeviceFile file,
                               tools::DeviceFile::Open(one.device_file));
      GEARBOX_RETURN_IF_ERROR(
          file.ForEach([&](const tools::Profile& profile) { return Try(one, profile); }));
    }
    if (failed_ > 0) return Invalid(failed_, " of ", tried_, " devices get other candidates");
    std::printf("%d of %d devices get the expected candidates\n", tried_, tried_);
    return absl::OkStatus();
  }

 private:
  absl::Status LoadInputs() {
    const std::string path = arguments_.One("policy");
    GEARBOX_ASSIGN_OR_RETURN(policy_, Settings::FromFlatBufferFile(path, SettingsType::kPolicy));
    if (const std::string model = arguments_.One("model"); !model.empty()) {
      GEARBOX_ASSIGN_OR_RETURN(common_.model, FactsOfModel(model));
    }
    if (const std::string database = arguments_.One("compatibility_db"); !database.empty()) {
      GEARBOX_ASSIGN_OR_RETURN(database_, CompatibilityDatabase::Load(database));
    }
    for (const std::string& word : arguments_.All("attribute")) {
      common_.attributes.insert(SplitAtEquals(word));
    }
    for (const std::string& word : arguments_.All("forced_arm")) {
      common_.forced_arms.insert(SplitAtEquals(word));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Decision> DecideFor(const tools::Profile& profile) const {
    Device::Options options;
    options.gather = false;
    options.facts = profile.facts;
    options.database = database_;
    GEARBOX_ASSIGN_OR_RETURN(const std::unique_ptr<Device> device,
                             Device::Open(std::move(options)));
    bool lacks_model = false;
    DecisionInputs inputs = common_;
    inputs.device_fact = [&](const std::string& variable) {
      std::optional<std::string> value = device->Get(variable);
      lacks_model |= !value && absl::StartsWith(variable, kModelPrefix);
      return value;
    };
    inputs.has_variant = [](const std::string&) { return true; };
    if (profile.unit_id) inputs.unit_id = [&profile] { return *profile.unit_id; };
    absl::StatusOr<Decision> decision = Decide(policy_, inputs);
    if (lacks_model && !common_.model) {
      return Invalid("the policy has conditions on the model: give the test a `model`");
    }
    return decision;
  }

  absl::Status Try(const Case& one, const tools::Profile& profile) {
    const std::string place = absl::StrCat(one.device_file, ":", profile.line);
    const absl::StatusOr<Decision> decision = DecideFor(profile);
    if (!decision.ok()) return At(place, decision.status());
    for (const std::string& warning : decision->warnings) Warn(absl::StrCat(place, ": ", warning));
    std::vector<std::string> names;
    for (const Candidate& candidate : decision->candidates) names.push_back(candidate.name);
    ++tried_;
    if (names == one.expected) return absl::OkStatus();
    ++failed_;
    const std::string report = absl::StrCat(place, ": expected ", List(one.expected), ", got ",
                                            List(names), "\n", Reasons(*decision));
    std::fputs(Printable(report, LineBreaks::kKeep).c_str(), stderr);
    return absl::OkStatus();
  }

  const Arguments& arguments_;
  Settings policy_;
  DecisionInputs common_;
  std::shared_ptr<const CompatibilityDatabase> database_;
  int tried_ = 0;
  int failed_ = 0;
};

}  // namespace
}  // namespace gearbox::rules

int main(int argc, char** argv) {
  const gearbox::rules::Arguments arguments(argc, argv);
  return gearbox::rules::ExitStatus(gearbox::rules::PolicyTest(arguments).Run());
}
