// Conveniences for reading a policy's tables, in which any string or list may be absent.

#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "flatbuffers/flatbuffers.h"

namespace gearbox {

// Tells a flatbuffer from JSON. It starts with the small 32-bit offset of its root, and text in
// UTF-8 or UTF-16 has a character where that has its upper half.
inline bool IsFlatBuffer(absl::string_view bytes) {
  return bytes.size() >= 4 && bytes[2] == 0 && bytes[3] == 0;
}
namespace schema {
struct Candidate;
struct Condition;
struct Experiment;
struct ModelRule;
struct Policy;
struct Rule;
}  // namespace schema

using TextList = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;
using ConditionList = flatbuffers::Vector<flatbuffers::Offset<schema::Condition>>;

// The built-in candidate.
inline constexpr char kCpuCandidate[] = "cpu";

inline absl::string_view View(const flatbuffers::String* text) {
  return text == nullptr ? absl::string_view() : absl::string_view(text->data(), text->size());
}

// The list, or an empty one.
template <typename T>
const flatbuffers::Vector<T>& All(const flatbuffers::Vector<T>* list) {
  static constexpr flatbuffers::uoffset_t kNoElements = 0;
  return list != nullptr ? *list : reinterpret_cast<const flatbuffers::Vector<T>&>(kNoElements);
}

// Whether this version knows all that a part of a policy says. A rule's conditions are not counted
// in the rule, nor a candidate's tflite_settings in the candidate.
bool IsUnderstood(const schema::Candidate& candidate);
bool IsUnderstood(const schema::Condition& condition);
bool IsUnderstood(const schema::Experiment& experiment);
bool IsUnderstood(const schema::ModelRule& rule);
bool IsUnderstood(const schema::Rule& rule);

// Whether any of its arms names candidates or a model.
bool MakesChoices(const schema::Experiment& experiment);

// Whether the rule or one of its keep_off has a field from a newer format.
bool HasUnknownActions(const schema::Rule& rule);

// The first candidate, rule or experiment with a field that is unknown, as in "rules[2]", or "".
std::string FirstUnknownRestriction(const schema::Policy& policy);

}  // namespace gearbox
