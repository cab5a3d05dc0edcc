#include "tools/report/record.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "acceleration/experiments/event_schema.h"
#include "base/status_macros.h"
#include "rapidjson/error/en.h"
#include "rapidjson/reader.h"

namespace gearbox::report {
namespace {

// Whole numbers up to this survive any tool that holds them as doubles.
constexpr uint64_t kMaxNumber = 999'999'999'999'999;
constexpr int kMaxNesting = 16;

struct Field {
  std::string_view name;
  std::string_view Record::* text;
  uint64_t Record::* number;
  // A warehouse may take this text for a number. If so, its place in Record::numbers.
  int spare = -1;
};

// In the order of an export, which is where the search for the next key starts.
constexpr Field kFields[] = {
    {"schema_version", nullptr, &Record::schema_version},
    {"log_id", &Record::log_id},
    {"sequence", nullptr, &Record::sequence},
    {"launch_id", &Record::launch_id},
    {"part", nullptr, &Record::part},
    {"event", &Record::event},
    {"time_ms", nullptr, &Record::time_ms},
    {"experiment", &Record::experiment},
    {"unit", &Record::unit},
    {"arm", &Record::arm},
    {"assignment", &Record::assignment},
    {"design", &Record::design},
    {"arm_candidate", &Record::arm_candidate},
    {"own_candidates", &Record::own_candidates},
    {"arm_model", &Record::arm_model},
    {"withheld", &Record::withheld},
    {"model_variant"},
    {"policy_fingerprint", &Record::policy_fingerprint},
    {"model_fingerprint", &Record::model_fingerprint},
    {"model_name", &Record::model_name},
    {"gearbox_version"},
    {"gpu_model", &Record::gpu_model},
    {"soc_model", &Record::soc_model},
    {"device_model", &Record::device_model, nullptr, 0},
    {"android_sdk_version", &Record::android_sdk_version, nullptr, 1},
    {"os", &Record::os},
    {"os_version", &Record::os_version, nullptr, 2},
    {"dimensions", &Record::dimensions},
    {"candidate", &Record::candidate},
    {"delegate"},
    {"fallback_cause", &Record::fallback_cause},
    {"guardrail", &Record::guardrail},
    {"stage"},
    {"set_up_us", nullptr, &Record::set_up_us},
    {"peak_rss_kb", nullptr, &Record::peak_rss_kb},
    {"runs", nullptr, &Record::runs},
    {"latency_histogram", &Record::latency_histogram},
    {"metrics", &Record::metrics},
    {"events", nullptr, &Record::events},
    {"launches", nullptr, &Record::launches},
    {"crashes", nullptr, &Record::crashes},
    {"set_ups", nullptr, &Record::set_ups},
    {"log_spans", &Record::log_spans},
    {"first_ms", nullptr, &Record::first_ms},
    {"guardrail_ms", nullptr, &Record::guardrail_ms},
    {"earlier_crashes", nullptr, &Record::earlier_crashes},
    {"daily_events", &Record::daily_events},
    {"daily_histogram", &Record::daily_histogram},
};

// Consumes the digits at the start of `text`.
bool TakeNumber(std::string_view& text, uint64_t& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  return error == std::errc() && number <= kMaxNumber;
}

bool TakeCharacter(std::string_view& text, char character) {
  if (text.empty() || text.front() != character) return false;
  text.remove_prefix(1);
  return true;
}

// Fills a record from RapidJSON's calls. Null counts as absent, and unknown fields are passed over.
class Handler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Handler> {
 public:
  explicit Handler(Record& record) : record_(record) {}

  const absl::Status& status() const { return status_; }

  bool Null() { return depth_ > 0 || Default(); }
  bool Uint(unsigned value) { return Uint64(value); }
  bool Uint64(uint64_t value) {
    if (field_ != nullptr && field_->spare >= 0) return NumberAsText(absl::StrCat(value));
    if (field_ == nullptr || field_->number == nullptr || value > kMaxNumber) return Default();
    record_.*field_->number = value;
    return true;
  }
  bool Double(double value) {
    if (field_ != nullptr && field_->spare >= 0) return NumberAsText(absl::StrCat(value));
    const bool whole = value >= 0 && value <= kMaxNumber && value == std::floor(value);
    return whole ? Uint64(static_cast<uint64_t>(value)) : Default();
  }
  bool String(const char* bytes, rapidjson::SizeType size, bool) {
    std::string_view text(bytes, size);
    if (field_ != nullptr && field_->text != nullptr) {
      record_.*field_->text = text;
      return true;
    }
    // Some warehouses quote their 64-bit numbers.
    uint64_t value = 0;
    return field_ != nullptr && TakeNumber(text, value) && text.empty() ? Uint64(value) : Default();
  }
  bool Key(const char* bytes, rapidjson::SizeType size, bool) {
    field_ = nullptr;
    for (size_t tries = 0; depth_ == 1 && tries < std::size(kFields); ++tries) {
      const size_t index = next_;
      next_ = (next_ + 1) % std::size(kFields);
      const Field& field = kFields[index];
      if (field.name != std::string_view(bytes, size)) continue;
      if (seen_ >> index & 1) return Fail(Invalid("\"", field.name, "\" appears twice"));
      seen_ |= uint64_t{1} << index;
      if (field.text != nullptr || field.number != nullptr) field_ = &field;
      break;
    }
    return true;
  }
  bool StartObject() { return depth_ == 0 ? Descend() : StartArray(); }
  bool StartArray() { return Default() && Descend(); }
  bool EndObject(rapidjson::SizeType) { return EndArray(0); }
  bool EndArray(rapidjson::SizeType) {
    --depth_;
    return true;
  }

  // For a value that the current field cannot take.
  bool Default() {
    if (depth_ == 0) return Fail(Invalid("not a JSON object"));
    if (field_ == nullptr) return true;
    return Fail(Invalid("\"", field_->name, "\" must be ",
                        field_->text != nullptr ? "text" : "a whole number of up to 15 digits"));
  }

 private:
  bool NumberAsText(std::string text) {
    record_.*field_->text = record_.numbers[field_->spare] = std::move(text);
    return true;
  }
  bool Descend() {
    return ++depth_ <= kMaxNesting || Fail(OverLimit("nested more than ", kMaxNesting, " deep"));
  }
  bool Fail(absl::Status status) {
    status_ = std::move(status);
    return false;
  }

  Record& record_;
  const Field* field_ = nullptr;
  size_t next_ = 0;
  uint64_t seen_ = 0;
  int depth_ = 0;
  absl::Status status_;
};

std::string Unescape(std::string_view name) {
  return absl::StrReplaceAll(name, {{"%2C", ","}, {"%25", "%"}});
}

absl::Status ParseHistogram(Record& record) {
  uint64_t runs = 0;
  for (std::string_view text = record.latency_histogram; !text.empty();) {
    uint64_t bucket = 0, count = 0;
    if (!TakeNumber(text, bucket) || !TakeCharacter(text, ':') || !TakeNumber(text, count) ||
        !(text.empty() || TakeCharacter(text, ',')) || bucket >= experiments::kBuckets ||
        runs + count > kMaxNumber) {
      return Invalid("\"latency_histogram\" must be like \"310:2,312:7\", with buckets below ",
                     experiments::kBuckets);
    }
    runs += count;
    if (count > 0)
      record.histogram.push_back({static_cast<int>(bucket), static_cast<double>(count)});
  }
  if (runs == record.runs) return absl::OkStatus();
  return Invalid("\"runs\" is ", record.runs, ", but the histogram holds ", runs);
}

absl::Status ParseSpans(Record& record) {
  for (std::string_view text : absl::StrSplit(record.log_spans, ',', absl::SkipEmpty())) {
    Span span = {text.substr(0, text.find(':'))};
    text.remove_prefix(span.log_id.size());
    bool is_sound = true;
    for (uint64_t* number : {&span.first, &span.last, &span.events, &span.dropped}) {
      is_sound = is_sound && TakeCharacter(text, ':') && TakeNumber(text, *number);
    }
    if (!is_sound || !text.empty() || span.first == 0 || span.last < span.first) {
      return Invalid("\"log_spans\" must be like \"5f3a:1:20:18:0\", as devices.sql writes it");
    }
    record.spans.push_back(span);
  }
  return absl::OkStatus();
}

// Calls `take` for each "day:a:b" of a row's list. False if one is faulty, or is refused.
template <typename Take>
bool ForEachDay(std::string_view text, Take take) {
  while (!text.empty()) {
    uint64_t day = 0, first = 0, second = 0;
    if (!TakeNumber(text, day) || !TakeCharacter(text, ':') || !TakeNumber(text, first) ||
        !TakeCharacter(text, ':') || !TakeNumber(text, second) ||
        !(text.empty() || TakeCharacter(text, ',')) || !take(day, first, second)) {
      return false;
    }
  }
  return true;
}

absl::Status ParseDays(Record& record) {
  const auto add_events = [&](uint64_t day, uint64_t events, uint64_t crashes) {
    record.days.emplace_back(day, DayCount::kEvents, events);
    if (crashes > 0) record.days.emplace_back(day, DayCount::kCrashes, crashes);
    return true;
  };
  const auto add_runs = [&](uint64_t day, uint64_t bucket, uint64_t count) {
    if (bucket >= experiments::kBuckets) return false;
    if (count > 0) record.days.emplace_back(day, static_cast<int>(bucket), count);
    return true;
  };
  if (record.is_row()) {
    if (ForEachDay(record.daily_events, add_events) &&
        ForEachDay(record.daily_histogram, add_runs)) {
      return absl::OkStatus();
    }
    return Invalid("\"daily_events\" and \"daily_histogram\" must be as devices.sql writes them");
  }
  const uint64_t day = record.time_ms / kMillisecondsPerDay;
  for (const BucketCount& entry : record.histogram) {
    add_runs(day, entry.bucket, static_cast<uint64_t>(entry.count));
  }
  add_events(day, 1, record.crashes);
  return absl::OkStatus();
}

absl::Status ParseMetrics(Record& record) {
  if (record.metrics.empty()) return absl::OkStatus();
  for (const std::string_view entry : absl::StrSplit(record.metrics, ',')) {
    const std::vector<std::string_view> parts = absl::StrSplit(entry, absl::MaxSplits(':', 5));
    uint64_t count = 0;
    double sum = 0;
    if (parts.size() != 5 || !experiments::IsMetricName(parts[0]) ||
        !absl::SimpleAtoi(parts[3], &count) || count == 0 || count > kMaxNumber ||
        !absl::SimpleAtod(parts[4], &sum) ||
        !(std::abs(sum) <= 2 * experiments::kLargestMetricValue * static_cast<double>(count))) {
      return Invalid("\"metrics\" must be like \"energy:lower:mean:2:0.75\"");
    }
    // A later release may have other directions and kinds.
    if ((parts[1] != "lower" && parts[1] != "higher") ||
        (parts[2] != "mean" && parts[2] != "total")) {
      continue;
    }
    const size_t key_size = parts[0].size() + parts[1].size() + parts[2].size() + 2;
    record.metric_sums.push_back({entry.substr(0, key_size), static_cast<double>(count), sum});
  }
  return absl::OkStatus();
}

absl::Status CheckDimensions(std::string_view list) {
  for (const std::string_view entry : absl::StrSplit(list, ',', absl::SkipEmpty())) {
    const size_t equals = entry.find('=');
    if (equals != 0 && equals != std::string_view::npos) continue;
    return Invalid("\"dimensions\" must be like \"tier=free,version=3.2\"");
  }
  return absl::OkStatus();
}

absl::Status Complete(Record& record) {
  const auto missing = [](const char* name) { return Invalid("\"", name, "\" is missing"); };
  if (record.schema_version == 0) return missing("schema_version");
  if (record.schema_version > experiments::kSchemaVersion) {
    return Unsupported("schema version ", record.schema_version, " is newer than this command's ",
                       experiments::kSchemaVersion);
  }
  if (record.event.empty()) return missing("event");
  if (record.experiment.empty()) return missing("experiment");
  if (record.unit.empty()) return missing("unit");
  if (record.arm.empty()) return missing("arm");
  if (record.assignment.empty()) return missing("assignment");
  if (record.design.empty()) return missing("design");
  if (record.is_row()) {
    GEARBOX_RETURN_IF_ERROR(ParseSpans(record));
  } else {
    if (record.log_id.empty()) return missing("log_id");
    if (record.sequence == 0) return missing("sequence");
    record.events = 1;
    record.first_ms = record.guardrail_ms = record.time_ms;
    record.earlier_crashes = 0;
    record.launches = record.event == "exposure";
    record.crashes = record.event == "crash";
    record.set_ups = record.set_up_us > 0;
    record.spans.push_back(
        {record.log_id, record.sequence, record.sequence, 1, record.is_gap() ? record.part : 0});
  }
  GEARBOX_RETURN_IF_ERROR(ParseHistogram(record));
  GEARBOX_RETURN_IF_ERROR(ParseMetrics(record));
  GEARBOX_RETURN_IF_ERROR(CheckDimensions(record.dimensions));
  return ParseDays(record);
}

}  // namespace

absl::Status ParseRecord(std::string& line, Record& record) {
  std::vector<BucketCount> histogram = std::move(record.histogram);
  std::vector<Span> spans = std::move(record.spans);
  std::vector<DayCount> days = std::move(record.days);
  days.clear();
  histogram.clear();
  spans.clear();
  record = {};
  record.days = std::move(days);
  record.spans = std::move(spans);
  record.histogram = std::move(histogram);

  // The parser would take a zero byte for the end.
  if (line.find('\0') != std::string::npos) return Invalid("not text: it holds a zero byte");
  Handler handler(record);
  rapidjson::InsituStringStream stream(line.data());
  const rapidjson::ParseResult result =
      rapidjson::Reader().Parse<rapidjson::kParseInsituFlag>(stream, handler);
  GEARBOX_RETURN_IF_ERROR(handler.status());
  if (!result.IsError()) return Complete(record);
  if (line.front() == '{' && line.back() != '}') return Invalid("the line is cut short");
  return Invalid("not JSON at column ", result.Offset() + 1, ": ",
                 rapidjson::GetParseError_En(result.Code()));
}

std::vector<std::string> ParseNames(std::string_view list) {
  std::vector<std::string> names;
  for (const std::string_view name : absl::StrSplit(list, ',', absl::SkipEmpty()))
    names.push_back(Unescape(name));
  return names;
}

std::vector<std::pair<std::string, std::string>> ParseDimensions(std::string_view list) {
  std::vector<std::pair<std::string, std::string>> dimensions;
  for (const std::string& entry : ParseNames(list)) {
    dimensions.push_back(absl::StrSplit(entry, absl::MaxSplits('=', 1)));
  }
  return dimensions;
}

absl::StatusOr<std::vector<ArmWeight>> ParseDesign(std::string_view design) {
  const auto malformed = [] { return Invalid("\"design\" must be like \"control=0.5,gpu=0.5\""); };
  std::vector<ArmWeight> arms;
  double total = 0;
  for (const std::string_view entry : absl::StrSplit(design, ',')) {
    if (arms.size() == kMaxArms) return OverLimit("\"design\" has more than ", kMaxArms, " arms");
    const size_t equals = entry.rfind('=');
    ArmWeight arm = {Unescape(entry.substr(0, equals))};
    const auto same_name = [&](const ArmWeight& other) { return other.name == arm.name; };
    if (equals == std::string_view::npos ||
        !absl::SimpleAtod(entry.substr(equals + 1), &arm.weight) ||
        !(arm.weight >= 0 && arm.weight <= 2) || std::any_of(arms.begin(), arms.end(), same_name)) {
      return malformed();
    }
    total += arm.weight;
    arms.push_back(std::move(arm));
  }
  if (total <= 0) return malformed();
  for (ArmWeight& arm : arms) arm.weight /= total;
  return arms;
}

}  // namespace gearbox::report
