#include "bindings/c/json.h"

#include <chrono>

#include "acceleration/record_json.h"

namespace gearbox::c_api {
namespace {

const char* KindName(Event::Kind kind) {
  switch (kind) {
    case Event::Kind::kExcluded:
      return "excluded";
    case Event::Kind::kValidated:
      return "validated";
    case Event::Kind::kFailed:
      return "failed";
    case Event::Kind::kSelected:
      return "selected";
    case Event::Kind::kCrashFound:
      return "crash_found";
    case Event::Kind::kQuarantined:
      return "quarantined";
    case Event::Kind::kRolledBack:
      return "rolled_back";
    case Event::Kind::kWarning:
      break;
  }
  return "warning";
}

}  // namespace

std::string ToJson(const DecisionRecord& record) {
  return RecordJson(record).ToString(Json::Style::kLine);
}

std::string ToJson(const std::vector<Quarantine>& quarantines) {
  return QuarantinesJson(quarantines).ToString(Json::Style::kLine);
}

std::string ToJson(const Event& event) {
  const std::chrono::duration<double, std::micro> duration = event.duration;
  return Json::Object({{"kind", KindName(event.kind)},
                       {"candidate", event.candidate},
                       {"outcome", OutcomeName(event.outcome)},
                       {"reason", event.reason},
                       {"duration_us", duration.count()}})
      .ToString(Json::Style::kLine);
}

std::string ToJson(const std::vector<std::string>& texts) {
  return Json::ArrayOf(texts).ToString(Json::Style::kLine);
}

}  // namespace gearbox::c_api
