#include "acceleration/compatibility/database_json.h"

#include <algorithm>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "acceleration/compatibility/database.h"
#include "base/status_macros.h"
#include "configuration/encoding/json_syntax.h"
#include "configuration/encoding/text.h"
#include "schema/device_database_generated.h"

namespace gearbox {
namespace {

using encoding::JsonNode;
using encoding::Quoted;
using flatbuffers::Offset;
using Edge = schema::DeviceDecisionTreeEdge;
using Node = schema::DeviceDecisionTreeNode;
using Property = schema::DerivedProperty;

// A node, its items, an edge, and its children or properties.
constexpr int kMaxJsonDepth = (4 * kMaxDatabaseDepth) + 3;

class Converter {
 public:
  explicit Converter(absl::string_view text) : text_(text) {}

  absl::StatusOr<std::string> Convert(const JsonNode& document) {
    GEARBOX_ASSIGN_OR_RETURN(const Members members, MembersOf(document, {"root"}));
    if (members[0] == nullptr) return Error(document, "a compatibility database needs \"root\"");
    GEARBOX_ASSIGN_OR_RETURN(const auto trees, ReadList(members[0], &Converter::ReadNode));
    builder_.Finish(schema::CreateDeviceDatabase(builder_, builder_.CreateVector(trees)));
    return std::string(reinterpret_cast<const char*>(builder_.GetBufferPointer()),
                       builder_.GetSize());
  }

 private:
  // Null where one is absent.
  using Members = std::vector<const JsonNode*>;
  using KeyedEdge = std::pair<absl::string_view, Offset<Edge>>;

  template <typename... Pieces>
  absl::Status Error(const JsonNode& node, const Pieces&... pieces) const {
    return encoding::InvalidAt(text_, node.offset, absl::StrCat(pieces...));
  }

  absl::StatusOr<Members> MembersOf(const JsonNode& object,
                                    const std::vector<absl::string_view>& names) const {
    if (object.kind != JsonNode::Kind::kObject) return Error(object, "expected an object, { ... }");
    Members members(names.size());
    for (size_t i = 0; i < object.children.size(); i += 2) {
      const JsonNode& key = object.children[i];
      const JsonNode& value = object.children[i + 1];
      const size_t slot = std::find_if(names.begin(), names.end(),
                                       [&](absl::string_view name) {
                                         return name == key.text || encoding::Folded(name) ==
                                                                        encoding::Folded(key.text);
                                       }) -
                          names.begin();
      if (slot == names.size()) {
        return Error(key, "a compatibility database has no field ", Quoted(key.text), " here; ",
                     encoding::Suggest(key.text, names));
      }
      if (members[slot] != nullptr) return Error(key, names[slot], ": given twice; remove one");
      if (value.kind != JsonNode::Kind::kWord || value.text != "null") members[slot] = &value;
    }
    return members;
  }

  template <typename T>
  absl::StatusOr<std::vector<T>> ReadList(const JsonNode* list,
                                          absl::StatusOr<T> (Converter::*read)(const JsonNode&)) {
    std::vector<T> elements;
    if (list == nullptr) return elements;
    if (list->kind != JsonNode::Kind::kList) return Error(*list, "expected a list, [ ... ]");
    for (const JsonNode& child : list->children) {
      GEARBOX_ASSIGN_OR_RETURN(elements.emplace_back(), (this->*read)(child));
    }
    return elements;
  }

  // A bare number is taken as it is written.
  absl::StatusOr<Offset<flatbuffers::String>> ReadText(const JsonNode& owner, const char* name,
                                                       const JsonNode* value) {
    if (value == nullptr) return Error(owner, "this object needs \"", name, "\"");
    if (value->kind == JsonNode::Kind::kObject || value->kind == JsonNode::Kind::kList) {
      return Error(*value, name, ": expected a string");
    }
    return builder_.CreateString(value->text);
  }

  absl::StatusOr<schema::Comparison> ReadComparison(const JsonNode* value) const {
    if (value == nullptr) return schema::Comparison_EQUAL;
    for (const schema::Comparison comparison : schema::EnumValuesComparison()) {
      if (absl::EqualsIgnoreCase(value->text, schema::EnumNameComparison(comparison)) ||
          value->text == absl::StrCat(comparison)) {
        return comparison;
      }
    }
    return Error(*value, "comparison: expected EQUAL, MINIMUM or MAXIMUM");
  }

  absl::StatusOr<Offset<Property>> ReadProperty(const JsonNode& object) {
    GEARBOX_ASSIGN_OR_RETURN(const Members members, MembersOf(object, {"variable", "value"}));
    GEARBOX_ASSIGN_OR_RETURN(const auto variable, ReadText(object, "variable", members[0]));
    GEARBOX_ASSIGN_OR_RETURN(const auto value, ReadText(object, "value", members[1]));
    return schema::CreateDerivedProperty(builder_, variable, value);
  }

  absl::StatusOr<KeyedEdge> ReadEdge(const JsonNode& object) {
    GEARBOX_ASSIGN_OR_RETURN(const Members members,
                             MembersOf(object, {"value", "children", "derived_properties"}));
    GEARBOX_ASSIGN_OR_RETURN(const auto value, ReadText(object, "value", members[0]));
    GEARBOX_ASSIGN_OR_RETURN(const auto children, ReadList(members[1], &Converter::ReadNode));
    GEARBOX_ASSIGN_OR_RETURN(const auto properties, ReadList(members[2], &Converter::ReadProperty));
    return KeyedEdge(members[0]->text, schema::CreateDeviceDecisionTreeEdge(
                                           builder_, value, builder_.CreateVector(children),
                                           builder_.CreateVector(properties)));
  }

  absl::StatusOr<Offset<Node>> ReadNode(const JsonNode& object) {
    GEARBOX_ASSIGN_OR_RETURN(const Members members,
                             MembersOf(object, {"variable", "comparison", "items"}));
    // As in LiteRT, a node without a variable is passed over.
    Offset<flatbuffers::String> variable;
    if (members[0] != nullptr) {
      GEARBOX_ASSIGN_OR_RETURN(variable, ReadText(object, "variable", members[0]));
    }
    GEARBOX_ASSIGN_OR_RETURN(const schema::Comparison comparison, ReadComparison(members[1]));
    GEARBOX_ASSIGN_OR_RETURN(auto edges, ReadList(members[2], &Converter::ReadEdge));
    // FlatBuffers' own parser sorts by the key, and so the order of a range's edges is that too.
    std::sort(edges.begin(), edges.end(), [](const KeyedEdge& a, const KeyedEdge& b) {
      return std::tie(a.first, a.second.o) < std::tie(b.first, b.second.o);
    });
    std::vector<Offset<Edge>> items;
    items.reserve(edges.size());
    for (const KeyedEdge& edge : edges) items.push_back(edge.second);
    return schema::CreateDeviceDecisionTreeNode(builder_, variable, comparison,
                                                builder_.CreateVector(items));
  }

  absl::string_view text_;
  flatbuffers::FlatBufferBuilder builder_;
};

absl::StatusOr<std::string> ReadJsonDatabase(absl::string_view bytes) {
  GEARBOX_ASSIGN_OR_RETURN(const std::string text, encoding::DecodeText(bytes));
  GEARBOX_ASSIGN_OR_RETURN(
      const JsonNode document,
      encoding::ParseJsonSyntax(text, "a compatibility database", kMaxJsonDepth));
  return Converter(text).Convert(document);
}

[[maybe_unused]] const bool kRegistered = (RegisterJsonDatabaseReader(), true);

}  // namespace

void RegisterJsonDatabaseReader() { CompatibilityDatabase::SetJsonReader(ReadJsonDatabase); }

}  // namespace gearbox
