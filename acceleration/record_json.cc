#include "acceleration/record_json.h"

namespace gearbox {
namespace {

using Microseconds = std::chrono::duration<double, std::micro>;

Json AttemptJson(const Attempt& attempt) {
  return Json::Object({{"candidate", attempt.candidate},
                       {"outcome", OutcomeName(attempt.outcome)},
                       {"reason", attempt.reason}});
}

Json VerdictJson(const Verdict& verdict) {
  Json json = AttemptJson({verdict.candidate, verdict.outcome, verdict.reason});
  json.Set("isolated", verdict.isolated);
  json.Set("remembered", verdict.remembered);
  return json;
}

Json MeasurementJson(const Measurement& times) {
  return Json::Object({{"candidate", times.candidate},
                       {"set_up_us", Microseconds(times.set_up).count()},
                       {"median_us", Microseconds(times.median).count()},
                       {"noise_us", Microseconds(times.noise).count()},
                       {"remembered", times.remembered}});
}

Json CacheJson(const CacheUse& use) {
  return Json::Object({{"cache", use.cache}, {"hits", use.hits}, {"misses", use.misses}});
}

}  // namespace

Json ArmJson(const ArmAssignment& arm) {
  Json json = Json::Object({{"key", arm.key}, {"arm", arm.arm}});
  if (arm.forced) json.Set("forced", true);
  if (!arm.left_because.empty()) json.Set("left_because", arm.left_because);
  return json;
}

Json ExclusionJson(const Exclusion& exclusion) {
  return Json::Object({{"candidate", exclusion.candidate}, {"reason", exclusion.reason}});
}

Json RecordJson(const DecisionRecord& record) {
  return Json::Object({{"candidate", record.candidate},
                       {"delegate", record.delegate},
                       {"is_isolated", record.is_isolated},
                       {"total_nodes", record.total_nodes},
                       {"delegated_nodes", record.delegated_nodes},
                       {"default_delegate_nodes", record.default_delegate_nodes},
                       {"partitions", record.partitions.size()},
                       {"entry_nodes", record.entry_nodes},
                       {"entry_delegated_nodes", record.entry_delegated_nodes},
                       {"model_fingerprint", record.model_fingerprint},
                       {"model_variant", record.model_variant},
                       {"settings_fingerprint", record.settings_fingerprint},
                       {"revision", record.revision},
                       {"is_update", record.is_update},
                       {"candidates", Json::ArrayOf(record.candidates)},
                       {"matched_rules", Json::ArrayOf(record.matched_rules)},
                       {"excluded", Json::ArrayOf(record.excluded, ExclusionJson)},
                       {"experiments", Json::ArrayOf(record.experiments, ArmJson)},
                       {"verdicts", Json::ArrayOf(record.verdicts, VerdictJson)},
                       {"measurements", Json::ArrayOf(record.measurements, MeasurementJson)},
                       {"attempts", Json::ArrayOf(record.attempts, AttemptJson)},
                       {"caches", Json::ArrayOf(record.caches, CacheJson)},
                       {"warnings", Json::ArrayOf(record.warnings)}});
}

Json QuarantinesJson(const std::vector<Quarantine>& quarantines) {
  Json list = Json::Array();
  for (const Quarantine& one : quarantines) {
    const auto& expiry = one.expires_at;
    list.Append(Json::Object(
        {{"candidate", one.candidate},
         {"model_fingerprint", one.model_fingerprint},
         {"outcome", OutcomeName(one.outcome)},
         {"reason", one.reason},
         {"expires_at",
          expiry ? Json(int64_t{std::chrono::system_clock::to_time_t(*expiry)}) : Json::Null()}}));
  }
  return list;
}

}  // namespace gearbox
