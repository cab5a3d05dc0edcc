// The rewrites, and what they ask of nodes. They may assume that the back end accepted each node,
// that the host worked out its shapes, and that it has a first input and outputs, none empty.

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "delegates/graph/options.h"
#include "delegates/graph/rewrites/editor.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::graph {

// constants.cc
Editor::Rule FoldConstants;
// layout.cc
Editor::Rule DropNoOp, DropQuantizePair, GatherToSlice, MergeReshapes, MergeTransposes,
    HoistReshape;
// transposes.cc
Editor::Rule SinkTranspose;
// layers.cc
Editor::Rule MatMulToFullyConnected, FoldScaleOrShift, FoldClamp, FoldPad, FoldSpaceToBatch;
// activations.cc
Editor::Rule FuseActivation, SpellOutSwish;
// layer_norm.cc
Editor::Rule FuseLayerNorm, SpellOutLayerNorm;
// attention.cc
Editor::Rule FuseAttention;
// rotary.cc
Editor::Rule FuseRotary;
// tables.cc
Editor::Rule FuseTable;
// halves.cc
Editor::Rule WidenHalfProduct;
// duplicates.cc
Editor::Rule DropDuplicate;

// ---- operands.cc ----

inline int InputOf(const Node& node, int position = 0) {
  return position < node.input_count() ? node.input_indices()[position] : kOmitted;
}
inline int OutputOf(const Node& node) { return node.output_indices()[0]; }
inline bool IsFloat(Value value) { return value.present() && value.type() == kTfLiteFloat32; }
inline bool IsFloatConstant(Value value) { return IsFloat(value) && value.is_constant(); }

// The value of a float32 constant of one element.
std::optional<float> ScalarOf(Value value);
// Whether it is a constant that varies at most along a last axis of `channels`.
bool IsPerChannel(Value value, int64_t channels);
// Empty if they are not known.
std::vector<int64_t> IntegersOf(Value value);

// These are false for null, and for a node that changes the quantisation.
bool IsReshape(const Node* node);
bool IsTranspose(const Node* node);
bool IsSlice(const Node* node);
// For each axis of a TRANSPOSE's output, the axis of its input.
std::vector<int64_t> OrderOf(const Node& transpose);
// The tensor that `tensor` is a reshape of, or else itself.
int BeforeReshapes(const Editor& editor, int tensor);

// Ops on single elements whose result has the type of their operands.
bool IsUnary(const Node& node);
bool IsBinary(const Node& node);

// Returns false for an op that cannot have one.
bool SetActivation(Editor& editor, Node& node, TfLiteFusedActivation activation);

struct Range {
  float low;
  float high;
};

// Of a fused activation that is a clamp or absent.
std::optional<Range> RangeOf(TfLiteFusedActivation activation);
// Of RELU and its kin.
std::optional<Range> ClampRange(const Node& node);

// ---- activations.cc ----

// Of a GELU or a HARD_SWISH.
double EvaluateGated(const Node& node, double x);

// ---- constants.cc ----

// Whether Evaluate() knows this node's op and activation.
bool CanEvaluate(const Node& node);
// One element of a float32 op on single elements. A unary one ignores `b`.
double Evaluate(const Node& node, double a, double b);

// These make float32 constants out of others.
int NewScalar(Editor& editor, float value);
int Reshaped(Editor& editor, int constant, const Shape& shape);
int Transposed(Editor& editor, int constant, absl::Span<const int64_t> order);
// ADD, SUB, MUL or DIV, with both operands broadcast to `shape`.
int Combined(Editor& editor, int code, int a, int b, const Shape& shape);

}  // namespace gearbox::graph
