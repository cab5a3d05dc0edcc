// Turns elementwise ops on one 8-bit tensor into a table of their 256 results. Each op still rounds
// its own result, so a run of them, or two branches that join again as in swish, is one table.

#include <algorithm>
#include <cmath>

#include "delegates/graph/rewrites/rules.h"

namespace gearbox::graph {
namespace {

bool IsBytes(Value value) {
  return (value.type() == kTfLiteInt8 || value.type() == kTfLiteUInt8) && !value.is_per_channel() &&
         std::isnormal(value.scale()) && value.scale() > 0;
}

double RealOf(Value value, uint8_t stored) {
  const int number = value.type() == kTfLiteInt8 ? static_cast<int8_t>(stored) : stored;
  return (number - value.zero_point()) * double{value.scale()};
}

// A NaN becomes the lowest value.
uint8_t Stored(Value value, double real) {
  const int lowest = value.type() == kTfLiteInt8 ? -128 : 0;
  const double number = std::round(real / value.scale()) + value.zero_point();
  return static_cast<uint8_t>(static_cast<int>(std::fmin(std::fmax(number, lowest), lowest + 255)));
}

bool HasTable(const Node& node) {
  if (node.fusion() != Fusion::kNone || !IsBytes(node.output())) return false;
  const int code = node.code();
  return code == kTfLiteBuiltinQuantize || code == kTfLiteBuiltinLeakyRelu ||
         code == kTfLiteBuiltinElu || code == kTfLiteBuiltinGelu ||
         code == kTfLiteBuiltinHardSwish ||
         ((IsUnary(node) || IsBinary(node)) && CanEvaluate(node));
}

double ResultOf(const Node& node, double a, double b) {
  switch (node.code()) {
    case kTfLiteBuiltinQuantize:
      return a;
    case kTfLiteBuiltinLeakyRelu:
      return a < 0 ? a * node.options<TfLiteLeakyReluParams>().alpha : a;
    case kTfLiteBuiltinElu:
      return a < 0 ? std::expm1(a) : a;
    case kTfLiteBuiltinSqrt:
    case kTfLiteBuiltinRsqrt:
    case kTfLiteBuiltinLog:
      // Bytes cannot hold a NaN, so the plain kernels read a negative input as zero.
      return Evaluate(node, std::max(0.0, a), b);
    case kTfLiteBuiltinGelu:
    case kTfLiteBuiltinHardSwish:
      return EvaluateGated(node, a);
    default:
      return Evaluate(node, a, b);
  }
}

// An operand as a function of the bytes of `source`, which is kOmitted for a constant.
struct Operand {
  Operand(const Editor& editor, Value value) : source(value.index()) {
    const Node* table = editor.PrivateProducer(source);
    if (value.is_constant()) {
      value.ReadConstant(bytes.data());
      bytes.fill(bytes[0]);
      source = kOmitted;
    } else if (table != nullptr && table->fusion() == Fusion::kTable) {
      bytes = table->options<TableOptions>();
      source = InputOf(*table);
    } else {
      for (size_t byte = 0; byte < bytes.size(); ++byte) bytes[byte] = static_cast<uint8_t>(byte);
    }
  }

  int source;
  TableOptions bytes = {};
};

}  // namespace

void FuseTable(Editor& editor, Node& node) {
  if (!HasTable(node)) return;
  const Value first = node.input(0);
  const Value last = node.input(IsBinary(node) ? 1 : 0);
  for (const Value input : {first, last}) {
    if (!IsBytes(input) || (input.is_constant() && input.elements() != 1)) return;
  }
  const Operand a(editor, first);
  const Operand b(editor, last);
  const int source = a.source == kOmitted ? b.source : a.source;
  if (source == kOmitted || (b.source != source && b.source != kOmitted) ||
      editor.value(source).shape() != node.output().shape()) {
    return;
  }
  TableOptions table;
  for (size_t byte = 0; byte < table.size(); ++byte) {
    table[byte] = Stored(node.output(),
                         ResultOf(node, RealOf(first, a.bytes[byte]), RealOf(last, b.bytes[byte])));
  }
  editor.Become(node, Fusion::kTable, {source});
  editor.SetOptions(node, table);
}

}  // namespace gearbox::graph
