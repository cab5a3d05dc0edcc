#include "bindings/c/json.h"

#include <chrono>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "acceleration/experiments/event_log.h"

namespace gearbox::c_api {
namespace {

class Object {
 public:
  Object& Raw(std::string_view name, const absl::AlphaNum& json) {
    absl::StrAppend(&members_, members_.empty() ? "\"" : ",\"", name, "\":", json);
    return *this;
  }
  Object& Text(std::string_view name, std::string_view text) {
    return Raw(name, experiments::JsonString(text));
  }
  Object& Flag(std::string_view name, bool value) { return Raw(name, value ? "true" : "false"); }
  Object& Microseconds(std::string_view name, std::chrono::nanoseconds time) {
    const int64_t count = time.count();
    return Raw(name, absl::StrCat(count / 1000, ".", absl::Dec(count % 1000, absl::kZeroPad3)));
  }
  Object& Finding(const std::string& candidate, Outcome outcome, const std::string& reason) {
    return Text("candidate", candidate)
        .Text("outcome", OutcomeName(outcome))
        .Text("reason", reason);
  }
  std::string End() const { return absl::StrCat("{", members_, "}"); }

 private:
  std::string members_;
};

std::string Item(const std::string& text) { return experiments::JsonString(text); }

std::string Item(const Attempt& attempt) {
  return Object().Finding(attempt.candidate, attempt.outcome, attempt.reason).End();
}

std::string Item(const Exclusion& exclusion) {
  return Object().Text("candidate", exclusion.candidate).Text("reason", exclusion.reason).End();
}

std::string Item(const ArmAssignment& arm) {
  Object object;
  object.Text("key", arm.key).Text("arm", arm.arm);
  if (arm.forced) object.Flag("forced", true);
  if (!arm.left_because.empty()) object.Text("left_because", arm.left_because);
  return object.End();
}

std::string Item(const Verdict& verdict) {
  return Object()
      .Finding(verdict.candidate, verdict.outcome, verdict.reason)
      .Flag("isolated", verdict.isolated)
      .Flag("remembered", verdict.remembered)
      .End();
}

std::string Item(const Measurement& times) {
  return Object()
      .Text("candidate", times.candidate)
      .Microseconds("set_up_us", times.set_up)
      .Microseconds("median_us", times.median)
      .Microseconds("noise_us", times.noise)
      .Flag("remembered", times.remembered)
      .End();
}

std::string Item(const CacheUse& use) {
  return Object().Text("cache", use.cache).Raw("hits", use.hits).Raw("misses", use.misses).End();
}

template <typename T>
std::string List(const std::vector<T>& items) {
  std::string list = "[";
  for (const T& item : items) absl::StrAppend(&list, list.size() > 1 ? "," : "", Item(item));
  return list + "]";
}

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
    case Event::Kind::kWarning:
      break;
  }
  return "warning";
}

}  // namespace

std::string ToJson(const DecisionRecord& record) {
  return Object()
      .Text("candidate", record.candidate)
      .Text("delegate", record.delegate)
      .Raw("total_nodes", record.total_nodes)
      .Raw("delegated_nodes", record.delegated_nodes)
      .Raw("default_delegate_nodes", record.default_delegate_nodes)
      .Raw("partitions", record.partitions.size())
      .Text("model_fingerprint", record.model_fingerprint)
      .Text("settings_fingerprint", record.settings_fingerprint)
      .Raw("candidates", List(record.candidates))
      .Raw("matched_rules", List(record.matched_rules))
      .Raw("excluded", List(record.excluded))
      .Raw("experiments", List(record.experiments))
      .Raw("verdicts", List(record.verdicts))
      .Raw("measurements", List(record.measurements))
      .Raw("attempts", List(record.attempts))
      .Raw("caches", List(record.caches))
      .Raw("warnings", List(record.warnings))
      .End();
}

std::string ToJson(const Event& event) {
  return Object()
      .Text("kind", KindName(event.kind))
      .Finding(event.candidate, event.outcome, event.reason)
      .Microseconds("duration_us", event.duration)
      .End();
}

std::string ToJson(const std::vector<std::string>& texts) { return List(texts); }

}  // namespace gearbox::c_api
