#include "acceleration/compatibility/database.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>

#include "base/file.h"
#include "base/status_macros.h"
#include "configuration/policy_tables.h"
#include "schema/device_database_generated.h"

namespace gearbox {
namespace {

using Edge = schema::DeviceDecisionTreeEdge;
using Node = schema::DeviceDecisionTreeNode;
using Reach = CompatibilityDatabase::Reach;

// Counting a shared one each time that it is reached, which bounds every later walk too.
constexpr flatbuffers::uoffset_t kMaxTables = 500'000;

std::atomic<CompatibilityDatabase::JsonReader> json_reader{nullptr};

absl::Status Verify(absl::string_view bytes) {
  if (bytes.size() >= 8 && bytes.substr(4, 4) == "TFL3") {
    return Invalid("this is a .tflite model, not a compatibility database");
  }
  flatbuffers::Verifier::Options options;
  options.max_depth = (2 * kMaxDatabaseDepth) + 2;
  options.max_tables = kMaxTables;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(),
                                 options);
  if (!schema::VerifyDeviceDatabaseBuffer(verifier)) {
    return Invalid(
        "not a compatibility database: it is cut short, damaged, of another format, or "
        "over the limits of ",
        kMaxDatabaseDepth, " levels and ", kMaxTables, " entries");
  }
  // Many flatbuffers of other types would pass for an empty database.
  if (schema::GetDeviceDatabase(bytes.data())->root() == nullptr) {
    return Invalid("not a compatibility database: it has no list of trees (root)");
  }
  return absl::OkStatus();
}

bool IsTooLong(const flatbuffers::String* text) {
  return View(text).size() > kMaxDatabaseTextBytes;
}

absl::Status TooLong(absl::string_view field) {
  return OverLimit(field, ": longer than the limit of ", kMaxDatabaseTextBytes, " bytes");
}

absl::Status Within(absl::string_view list, size_t index, const absl::Status& error) {
  return {error.code(), absl::StrCat(list, "[", index, "].", error.message())};
}

// Finds a tree's reach. Neighbours mostly share their variable's very string, which saves a search.
class Tally {
 public:
  explicit Tally(Reach& reach) : reach_(reach) {}

  void Tested(const flatbuffers::String* name) {
    if (std::exchange(last_tested_, name) != name) reach_.tested.insert(View(name));
  }
  void Derived(const flatbuffers::String* name) {
    if (std::exchange(last_derived_, name) != name) reach_.derived.insert(View(name));
  }

 private:
  Reach& reach_;
  const flatbuffers::String* last_tested_ = nullptr;
  const flatbuffers::String* last_derived_ = nullptr;
};

absl::Status SurveyNode(const Node& node, Tally& tally);

absl::Status SurveyEdge(const Edge& edge, Tally& tally) {
  if (IsTooLong(edge.value())) return TooLong("value");
  for (const schema::DerivedProperty* property : All(edge.derived_properties())) {
    if (property->variable() == nullptr || property->value() == nullptr) {
      return Invalid("derived_properties: each needs a variable and a value");
    }
    if (IsTooLong(property->variable())) return TooLong("derived_properties.variable");
    if (IsTooLong(property->value())) return TooLong("derived_properties.value");
    tally.Derived(property->variable());
  }
  for (size_t i = 0; i < All(edge.children()).size(); ++i) {
    const absl::Status status = SurveyNode(*edge.children()->Get(i), tally);
    if (!status.ok()) return Within("children", i, status);
  }
  return absl::OkStatus();
}

absl::Status SurveyNode(const Node& node, Tally& tally) {
  if (node.comparison() < schema::Comparison_MIN || node.comparison() > schema::Comparison_MAX) {
    return Unsupported("comparison: ", node.comparison(), " is unknown to this version");
  }
  if (IsTooLong(node.variable())) return TooLong("variable");
  tally.Tested(node.variable());
  absl::string_view previous;
  for (size_t i = 0; i < All(node.items()).size(); ++i) {
    const Edge& edge = *node.items()->Get(i);
    if (node.comparison() == schema::Comparison_EQUAL && View(edge.value()) < previous) {
      return Invalid("items[", i,
                     "].value: is out of order, so a search would miss it; sort the "
                     "items by value");
    }
    previous = View(edge.value());
    const absl::Status status = SurveyEdge(edge, tally);
    if (!status.ok()) return Within("items", i, status);
  }
  return absl::OkStatus();
}

// Where a value is repeated, bsearch lands on the same edge as it does for LiteRT.
const Edge* FindEdge(const Node& node, absl::string_view value) {
  using Element = flatbuffers::IndirectHelper<flatbuffers::Offset<Edge>>;
  const auto compare = [](const void* wanted, const void* element) {
    const Edge* edge = Element::Read(static_cast<const uint8_t*>(element), 0);
    return static_cast<const absl::string_view*>(wanted)->compare(View(edge->value()));
  };
  const void* found = std::bsearch(&value, node.items()->Data(), node.items()->size(),
                                   sizeof(flatbuffers::uoffset_t), compare);
  return found == nullptr ? nullptr : Element::Read(static_cast<const uint8_t*>(found), 0);
}

class Walk {
 public:
  explicit Walk(const CompatibilityDatabase::Facts& facts) : facts_(facts) {}

  std::optional<std::string> Get(absl::string_view variable) const {
    const auto found = derived_.find(variable);
    if (found != derived_.end()) return std::string(found->second);
    return facts_(std::string(variable));
  }

  const std::map<absl::string_view, absl::string_view>& derived() const { return derived_; }

  void Visit(const Node& node) {
    if (node.variable() == nullptr || node.items() == nullptr) return;
    const std::optional<std::string> value = Get(View(node.variable()));
    if (!value) return;
    if (node.comparison() == schema::Comparison_EQUAL) {
      if (const Edge* edge = FindEdge(node, *value)) Take(*edge);
      return;
    }
    // As LiteRT does, this compares text and not numbers: "9" is above "28".
    const bool is_minimum = node.comparison() == schema::Comparison_MINIMUM;
    for (const Edge* edge : *node.items()) {
      if (is_minimum ? *value >= View(edge->value()) : *value <= View(edge->value())) Take(*edge);
    }
  }

 private:
  void Take(const Edge& edge) {
    for (const schema::DerivedProperty* property : All(edge.derived_properties())) {
      derived_[View(property->variable())] = View(property->value());
    }
    for (const Node* child : All(edge.children())) Visit(*child);
  }

  const CompatibilityDatabase::Facts& facts_;
  std::map<absl::string_view, absl::string_view> derived_;
};

absl::StatusOr<std::string> FromJson(const std::string& path, absl::string_view bytes) {
  const CompatibilityDatabase::JsonReader read = json_reader;
  if (read == nullptr) {
    return Unavailable(path,
                       ": this program reads only binary databases; for JSON, link "
                       "@gearbox//:settings_json");
  }
  absl::StatusOr<std::string> binary = read(bytes);
  if (binary.ok()) return binary;
  // The reader's errors begin with a line and a column.
  return absl::Status(binary.status().code(), absl::StrCat(path, ":", binary.status().message()));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const CompatibilityDatabase>> CompatibilityDatabase::Load(
    const std::string& path) {
  GEARBOX_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path, kMaxDatabaseBytes));
  return Parse(path, std::move(bytes));
}

absl::StatusOr<std::shared_ptr<const CompatibilityDatabase>> CompatibilityDatabase::Parse(
    const std::string& path, std::string bytes) {
  if (bytes.empty()) return Invalid(path, ": the file is empty");
  if (!IsFlatBuffer(bytes)) {
    GEARBOX_ASSIGN_OR_RETURN(bytes, FromJson(path, bytes));
  }
  std::shared_ptr<CompatibilityDatabase> database(new CompatibilityDatabase(std::move(bytes)));
  GEARBOX_RETURN_IF_ERROR(At(path, database->CheckTree()));
  return database;
}

void CompatibilityDatabase::SetJsonReader(JsonReader reader) { json_reader = reader; }

absl::Status CompatibilityDatabase::CheckTree() {
  bytes_.reserve(64);  // Short text lies inside the string, where it may not be aligned.
  GEARBOX_RETURN_IF_ERROR(Verify(bytes_));
  for (const Node* root : *schema::GetDeviceDatabase(bytes_.data())->root()) {
    Tally tally(trees_.emplace_back());
    const absl::Status status = SurveyNode(*root, tally);
    if (!status.ok()) return Within("root", trees_.size() - 1, status);
  }
  return absl::OkStatus();
}

std::optional<std::string> CompatibilityDatabase::Derive(const std::string& variable,
                                                         const Facts& facts) const {
  std::set<absl::string_view> needed = {variable};
  const auto is_needed = [&](absl::string_view name) { return needed.count(name) > 0; };
  std::vector<size_t> relevant;
  for (size_t i = trees_.size(); i-- > 0;) {
    if (std::none_of(trees_[i].derived.begin(), trees_[i].derived.end(), is_needed)) continue;
    relevant.push_back(i);
    needed.insert(trees_[i].tested.begin(), trees_[i].tested.end());
  }
  Walk walk(facts);
  for (auto tree = relevant.rbegin(); tree != relevant.rend(); ++tree) {
    walk.Visit(*schema::GetDeviceDatabase(bytes_.data())->root()->Get(*tree));
  }
  return walk.Get(variable);
}

std::map<std::string, std::string> CompatibilityDatabase::DeriveAll(const Facts& facts) const {
  Walk walk(facts);
  for (const Node* root : *schema::GetDeviceDatabase(bytes_.data())->root()) walk.Visit(*root);
  return {walk.derived().begin(), walk.derived().end()};
}

}  // namespace gearbox
