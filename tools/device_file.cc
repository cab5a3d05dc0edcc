#include "tools/device_file.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "configuration/encoding/json_syntax.h"
#include "configuration/encoding/text.h"
#include "configuration/variables.h"

namespace gearbox::tools {
namespace {

using encoding::JsonNode;
using encoding::Quoted;

constexpr int64_t kMaxCount = 1'000'000'000'000;

bool IsScalar(const JsonNode& node) {
  return node.kind == JsonNode::Kind::kString || node.kind == JsonNode::Kind::kWord;
}

// Data frames export a missing cell as either.
bool IsAbsent(const JsonNode& node) {
  return node.kind == JsonNode::Kind::kWord && (node.text == "null" || node.text == "NaN");
}

const JsonNode* Member(const JsonNode& object, absl::string_view name) {
  for (size_t i = 0; i < object.children.size(); i += 2) {
    if (object.children[i].text == name) return &object.children[i + 1];
  }
  return nullptr;
}

// The database compares text, and programs that hold these two as numbers write 28.0 and 3.
std::string FactText(absl::string_view variable, const JsonNode& value) {
  // Not trimmed: some renderers' names end in a space, and the database has them so.
  if (value.kind != JsonNode::Kind::kWord) return WithPlainSpaces(value.text);
  if (variable == "tflite.android_sdk_version")
    return std::string(absl::StripSuffix(value.text, ".0"));
  if (variable == "tflite.opengl_es_version" && value.text.size() == 1) return value.text + ".0";
  return value.text;
}

class Reader {
 public:
  explicit Reader(absl::string_view text) : text_(text) {}

  absl::StatusOr<std::vector<Profile>> Read() && {
    GEARBOX_RETURN_IF_ERROR(encoding::ParseJsonObjects(
        text_, "a device", [this](const JsonNode& object) { return ReadProfile(object); }));
    return std::move(profiles_);
  }

 private:
  template <typename... Pieces>
  absl::Status Error(const JsonNode& node, const Pieces&... pieces) const {
    return encoding::InvalidAt(text_, node.offset, absl::StrCat(pieces...));
  }

  absl::Status CheckKeys(const JsonNode& object) const {
    std::set<absl::string_view> seen;
    for (size_t i = 0; i < object.children.size(); i += 2) {
      const JsonNode& key = object.children[i];
      if (!seen.insert(key.text).second)
        return Error(key, Quoted(key.text), " is given twice; remove one");
    }
    return absl::OkStatus();
  }

  absl::Status ReadFacts(const JsonNode& object, DeviceFacts& facts) const {
    GEARBOX_RETURN_IF_ERROR(CheckKeys(object));
    for (size_t i = 0; i < object.children.size(); i += 2) {
      const std::string& variable = object.children[i].text;
      const JsonNode& value = object.children[i + 1];
      if (!IsScalar(value)) {
        return Error(value, Quoted(variable),
                     ": expected a string or a number; a device is a flat ",
                     "object, such as {\"tflite.gpu_model\": \"Mali-G72\"}");
      }
      if (std::max(variable.size(), value.text.size()) > kMaxFactBytes) {
        return Error(value, Quoted(variable), ": longer than the limit of ", kMaxFactBytes,
                     " bytes");
      }
      if (!IsAbsent(value)) facts[variable] = FactText(variable, value);
    }
    return absl::OkStatus();
  }

  // Its other members are the file's own business.
  absl::Status ReadWrapper(const JsonNode& object, Profile& profile) const {
    GEARBOX_RETURN_IF_ERROR(CheckKeys(object));
    if (const JsonNode* count = Member(object, "count"); count != nullptr) {
      if (!absl::SimpleAtoi(absl::StripSuffix(count->text, ".0"), &profile.count) ||
          profile.count < 0 || profile.count > kMaxCount) {
        return Error(*count, "count: expected a whole number from 0 to ", kMaxCount);
      }
    }
    if (const JsonNode* id = Member(object, "unit_id"); id != nullptr && !IsAbsent(*id)) {
      if (!IsScalar(*id)) return Error(*id, "unit_id: expected a string");
      profile.unit_id = id->text;
    }
    return ReadFacts(*Member(object, "device"), profile.facts);
  }

  absl::Status ReadProfile(const JsonNode& object) {
    if (profiles_.size() == kMaxProfiles) {
      return Error(object, "more than the limit of ", kMaxProfiles,
                   " devices; join those that are alike with \"count\"");
    }
    line_ += static_cast<int>(std::count(&text_[counted_], &text_[object.offset], '\n'));
    counted_ = object.offset;
    Profile& profile = profiles_.emplace_back();
    profile.line = line_;
    const JsonNode* device = Member(object, "device");
    const bool is_wrapped = device != nullptr && device->kind == JsonNode::Kind::kObject;
    return is_wrapped ? ReadWrapper(object, profile) : ReadFacts(object, profile.facts);
  }

  absl::string_view text_;
  // The line of the offset `counted_`.
  int line_ = 1;
  size_t counted_ = 0;
  std::vector<Profile> profiles_;
};

}  // namespace

absl::StatusOr<std::vector<Profile>> ParseProfiles(absl::string_view bytes) {
  GEARBOX_ASSIGN_OR_RETURN(const std::string text, encoding::DecodeText(bytes));
  return Reader(text).Read();
}

absl::StatusOr<DeviceFile> LoadDeviceFile(const std::string& path) {
  GEARBOX_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxDeviceFileBytes));
  absl::StatusOr<std::vector<Profile>> profiles = ParseProfiles(bytes);
  if (!profiles.ok()) {
    return absl::Status(profiles.status().code(),
                        absl::StrCat(path, ":", profiles.status().message()));
  }
  if (profiles->empty()) return Invalid(path, ": it lists no device");
  const bool is_fleet = profiles->size() > 1 || absl::EndsWithIgnoreCase(path, ".jsonl") ||
                        absl::EndsWithIgnoreCase(path, ".ndjson");
  return DeviceFile{*std::move(profiles), is_fleet};
}

}  // namespace gearbox::tools
