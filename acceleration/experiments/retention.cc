#include "acceleration/experiments/retention.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "acceleration/experiments/event_log.h"
#include "acceleration/experiments/identity.h"

namespace gearbox::experiments {
namespace {

// The lowest is dropped first. A report counts each unit once in each arm, so of a unit's events
// only those above kRepeatedCrash decide its rates, or whether it has a latency at all.
enum Priority : uint8_t {
  kRoutine,
  kRepeatedCrash,
  kPresence,  // The unit's first exposure, first fallback and latest runs.
  kIncident,  // Its first crash, and the first event that says why it left its arm.
};

// The next field of an event that AddField wrote, consumed from `rest`. Text keeps its escapes.
struct Field {
  explicit Field(std::string_view& rest) {
    const size_t colon = std::min(rest.find("\":"), rest.size() - 2);
    name = rest.substr(2, colon - 2);
    rest.remove_prefix(colon + 2);
    is_text = !rest.empty() && rest.front() == '"';
    size_t end = is_text ? 1 : 0;
    while (end < rest.size() && (is_text ? rest[end] != '"' : rest[end] != ',' && rest[end] != '}'))
      end += rest[end] == '\\' ? 2 : 1;
    value = rest.substr(is_text, end - is_text);
    rest.remove_prefix(std::min(end + is_text, rest.size()));
  }

  std::string_view name;
  std::string_view value;
  bool is_text;
};

std::vector<Field> FieldsOf(std::string_view event) {
  constexpr size_t kShortestField = 5;
  std::vector<Field> fields;
  while (event.size() >= kShortestField) fields.emplace_back(event);
  return fields;
}

class Event {
 public:
  explicit Event(std::string_view text) : fields_(FieldsOf(text)) {}

  // Empty for a field that it lacks.
  std::string_view operator[](std::string_view name) const {
    for (const Field& field : fields_) {
      if (field.name == name) return field.value;
    }
    return "";
  }

 private:
  std::vector<Field> fields_;
};

std::vector<Priority> Prioritise(const std::vector<std::string>& events) {
  std::vector<Priority> priorities(events.size(), kRoutine);
  const auto raise = [&](size_t index, Priority to) {
    priorities[index] = std::max(priorities[index], to);
  };
  std::set<std::string> seen;
  std::map<std::string, size_t> latest_runs, exposures;
  for (size_t index = 0; index < events.size(); ++index) {
    const Event event(events[index]);
    if (event["event"] == "gap") continue;
    const std::string stay =
        absl::StrCat(event["experiment"], "\n", event["unit"], "\n", event["arm"], "\n",
                     event["assignment"], "\n", event["model_fingerprint"], "\n");
    const auto is_first = [&](const char* kind, std::string_view value = "") {
      return seen.insert(absl::StrCat(stay, kind, value)).second;
    };
    const std::string launch(event["launch_id"]);
    if (event["event"] == "exposure") exposures[launch] = index;
    if (event["event"] == "crash") raise(index, is_first("crash") ? kIncident : kRepeatedCrash);
    if (!event["guardrail"].empty() && is_first("guardrail", event["guardrail"])) {
      raise(index, kIncident);
    }
    if (const auto exposure = exposures.find(launch); exposure != exposures.end()) {
      raise(exposure->second, priorities[index]);
    }
    if (is_first("event")) raise(index, kPresence);
    if (!event["fallback_cause"].empty() && is_first("fallback")) raise(index, kPresence);
    if (!event["latency_histogram"].empty()) latest_runs[stay] = index;
  }
  for (const auto& [stay, index] : latest_runs) raise(index, kPresence);
  return priorities;
}

}  // namespace

Gap Trim(std::vector<std::string>& events, std::string_view log_id, size_t max_bytes,
         size_t overhead) {
  const std::vector<Priority> priorities = Prioritise(events);
  size_t bytes = 0;
  for (const std::string& event : events) bytes += event.size() + overhead;

  Gap gap;
  for (const Priority priority : {kRoutine, kRepeatedCrash, kPresence, kIncident}) {
    for (size_t index = 0; index < events.size(); ++index) {
      if (priorities[index] != priority) continue;
      const Event event(events[index]);
      const bool is_gap = event["event"] == "gap";
      if (bytes <= max_bytes && !is_gap) continue;
      // After damage to the header, older events bear another id and are numbered apart.
      if (event["log_id"] == log_id && priority <= kRepeatedCrash) {
        uint64_t included = 0;
        if (is_gap) {
          const std::string_view count = event["part"];
          std::from_chars(count.data(), count.data() + count.size(), included);
          if (gap.id.empty()) gap.id = event["launch_id"];
        }
        gap.routine_events += 1 + included;
      }
      bytes -= events[index].size() + overhead;
      events[index].clear();
    }
  }
  events.erase(std::remove(events.begin(), events.end(), ""), events.end());
  return gap;
}

// It has the fields of any other event, so that a warehouse's table needs no new column.
std::string GapFields(const Gap& gap, std::string_view model) {
  std::string fields;
  AddField(fields, "launch_id", gap.id.empty() ? RandomId() : gap.id);
  AddField(fields, "part", gap.routine_events);
  AddField(fields, "event", "gap");
  // From the time to the candidate come the fields that a launch's events share, and then its own.
  enum : uint8_t { kBefore, kShared, kOwn } place = kBefore;
  for (const Field& field : FieldsOf(model)) {
    if (field.name == "time_ms") place = kShared;
    if (field.name == "candidate") place = kOwn;
    if (place == kBefore) continue;
    const char* quote = field.is_text ? "\"" : "";
    const std::string_view nothing = field.is_text ? "" : "0";
    absl::StrAppend(&fields, ",\"", field.name, "\":", quote,
                    place == kShared ? field.value : nothing, quote);
  }
  return fields;
}

}  // namespace gearbox::experiments
