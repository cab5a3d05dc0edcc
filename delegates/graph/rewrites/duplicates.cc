// Each layer of a language model may work out the same mask and the same position in its cache,
// since a converter cannot share values between composites. One copy is enough. Reshapes of floats
// are left alone: they cost nothing, and other rules need them to have one reader.

#include <cstring>

#include "delegates/graph/rewrites/rules.h"

namespace gearbox::graph {
namespace {

constexpr size_t kMostComparedBytes = 64;

bool MayBeShared(const Node& node) {
  switch (node.code()) {
    case kTfLiteBuiltinCast:
    case kTfLiteBuiltinConcatenation:
    case kTfLiteBuiltinEqual:
    case kTfLiteBuiltinLogicalNot:
    case kTfLiteBuiltinNotEqual:
    case kTfLiteBuiltinPack:
    case kTfLiteBuiltinSelectV2:
      return true;
    case kTfLiteBuiltinBroadcastTo:
    case kTfLiteBuiltinReshape:
      return node.output().type() == kTfLiteBool || node.output().type() == kTfLiteInt32;
    default:
      return false;
  }
}

bool AreAlike(Value a, Value b) { return a.shape() == b.shape() && SameTypeAndQuantization(a, b); }

bool AreEqual(Value a, Value b) {
  if (a.index() == b.index()) return true;
  if (!a.present() || !b.present() || !AreAlike(a, b)) return false;
  const size_t bytes = BytesFor(a.type(), a.elements());
  return a.stored_data() != nullptr && b.stored_data() != nullptr && bytes <= kMostComparedBytes &&
         std::memcmp(a.stored_data(), b.stored_data(), bytes) == 0;
}

bool HaveSameOptions(const Node& a, const Node& b) {
  if (a.code() == kTfLiteBuiltinPack) {
    return a.options<TfLitePackParams>().axis == b.options<TfLitePackParams>().axis;
  }
  if (a.code() != kTfLiteBuiltinConcatenation) return true;
  const auto& first = a.options<TfLiteConcatenationParams>();
  const auto& second = b.options<TfLiteConcatenationParams>();
  return first.axis == second.axis && first.activation == second.activation;
}

bool GiveSameResult(const Node& a, const Node& b) {
  if (a.code() != b.code() || a.input_count() != b.input_count() ||
      !AreAlike(a.output(), b.output()) || !HaveSameOptions(a, b)) {
    return false;
  }
  for (int position = 0; position < a.input_count(); ++position) {
    if (!AreEqual(a.input(position), b.input(position))) return false;
  }
  return true;
}

}  // namespace

void DropDuplicate(Editor& editor, Node& node) {
  if (!MayBeShared(node) || editor.IsExported(OutputOf(node))) return;
  int position = 0;
  while (position + 1 < node.input_count() && node.input(position).is_constant()) ++position;
  if (!node.input(position).present()) return;
  for (const Node* other : editor.Readers(InputOf(node, position))) {
    if (editor.IsSwept(*other) && GiveSameResult(node, *other)) {
      return editor.Bypass(node, OutputOf(*other));
    }
  }
}

}  // namespace gearbox::graph
