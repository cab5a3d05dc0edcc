#include "delegates/cpu/stages/row_programs/program.h"

#include <algorithm>
#include <climits>

#include "delegates/cpu/layers/weights.h"
#include "delegates/cpu/plan/stage.h"

namespace gearbox::cpu::rows {
namespace {

using compute::RowOp;

// Keeps offsets within 32 bits.
constexpr int64_t kMostBytes = 1 << 29;
// How many rows of a sequence are multiplied at once: enough to use each weight well, and few
// enough for the results to stay in the cache.
constexpr int kRowsAtOnce = 48;

}  // namespace

View Writer::New(int64_t rows, int64_t width) {
  if (!Require(rows > 0 && width > 0 && rows * width <= kMostBytes)) rows = 1, width = 4;
  const auto bytes = static_cast<uint64_t>(rows * width);
  program_.blocks.push_back({Block::kOwn, {}, {bytes, INT_MAX, -1}, INT_MAX, steps_ == 0});
  const auto row_bytes = static_cast<int>(width);
  return {static_cast<int>(program_.blocks.size()) - 1, 0, static_cast<int>(rows), row_bytes,
          row_bytes};
}

View Writer::Whole(const graph::Value& tensor, Block::Kind kind) {
  if (!Require(tensor.present())) return New(1, 4);
  const View view = New(1, static_cast<int64_t>(BytesFor(tensor.type(), tensor.elements())));
  program_.blocks.back().kind = kind;
  program_.blocks.back().tensor = tensor;
  return view;
}

View Writer::Read(const graph::Value& tensor) {
  if (const auto found = views_.find(tensor.raw()); found != views_.end()) return found->second;
  Require(steps_ == 0 || tensor.is_constant());
  const View view = Whole(tensor, tensor.is_constant() ? Block::kConstant : Block::kInput);
  Bind(tensor, view);
  return view;
}

RowOp& Writer::Emit(Kind kind, const View& out, const View& a, const View& b) {
  const auto position = static_cast<int>(program_.instructions.size());
  for (const int block : {out.block, a.block, b.block}) {
    ArenaRequest& life = program_.blocks[block].life;
    life.first = std::min(life.first, position);
    life.last = position;
  }
  program_.instructions.push_back(
      {{kind,
        0,
        out.rows,
        out.width,
        {},
        {out.stride, a.rows > 1 ? a.stride : 0, b.rows > 1 ? b.stride : 0}},
       {out, a, b}});
  return program_.instructions.back().op;
}

View Writer::WithWidth(const View& view, int width) {
  if (view.width == width || !Require(width > 0 && view.rows * view.width % width == 0))
    return view;
  View result = view.is_dense() ? view : Copied(view);
  result.rows = view.rows * view.width / width;
  result.width = result.stride = width;
  return result;
}

View Writer::Cut(const View& view, int length, int inner, int begin, int size) {
  if (!Require(begin >= 0 && size > 0 && size <= length - begin) || size == length) return view;
  View part = WithWidth(view, length * inner);
  part.offset += begin * inner;
  part.width = size * inner;
  return part;
}

View Writer::Copied(const View& view) {
  const View copy = New(view.rows, view.width);
  Copy(view, copy);
  return copy;
}

void Writer::Copy(const View& from, const View& to) {
  const int width = !to.is_dense() ? to.width : from.is_dense() ? to.rows * to.width : from.width;
  const View source = WithWidth(from, width);
  Require(from.rows * from.width == to.rows * to.width);
  Emit(RowOp::kCopy, WithWidth(to, width), source, source);
}

View Writer::Number(int32_t bits) {
  const View out = New(1, sizeof(bits));
  Emit(RowOp::kSet, out, out, out).number = bits;
  return out;
}

View Writer::Splat(const View& view, int rows, int width) {
  const View floats = WithWidth(view, sizeof(float));
  const View out = New(floats.rows == 1 ? 1 : rows, width);
  Emit(RowOp::kSplat, out, floats, floats);
  return out;
}

// The memory of other stages and of the app may end with its last element.
View Writer::Padded(const View& view) {
  const bool is_padded = program_.blocks[view.block].kind <= Block::kConstant ||
                         view.width % (compute::kMaxLanes * sizeof(float)) == 0;
  return is_padded ? view : Copied(view);
}

View Writer::Map(Kind kind, const View& first, const View& second, compute::Limits limits) {
  const View a = Padded(first);
  const View b = &second == &first ? a : Padded(second);
  const View result = New(std::max(a.rows, b.rows), a.width);
  View out = result;
  if (a.rows == b.rows && a.is_dense() && b.is_dense()) out = WithWidth(out, out.rows * out.width);
  Emit(kind, out, a, b).limits = limits;
  return result;
}

View Writer::Activate(const View& view, TfLiteFusedActivation activation) {
  Require(activation != kTfLiteActSignBit);
  if (activation == kTfLiteActNone) return view;
  if (activation == kTfLiteActTanh) return Map(RowOp::kTanh, view);
  if (activation == kTfLiteActSigmoid) return Map(RowOp::kLogistic, view);
  return Clamp(view, LimitsOf(activation));
}

View Writer::Apply(const Step& step, const View& main, const View& operand) {
  const View dense = main.is_dense() ? main : Copied(main);
  const View out = New(main.rows, main.width);
  Emit(RowOp::kStep, out, dense, operand).number = static_cast<int32_t>(program_.steps.size());
  program_.steps.push_back(step);
  return out;
}

View Writer::Multiply(const View& input, const ProductSpec& filters, compute::Limits limits) {
  if (!Require(filters.IsSupported())) return input;
  ProductSpec spec = filters;
  const View view = WithWidth(input, spec.depth() * (spec.input == ProductSpec::kBytes ? 1 : 4));
  const bool is_known = view.step != 0 && program_.blocks[view.block].kind != Block::kOwn;
  spec.rows = view.rows;
  spec.stride = view.stride;
  spec.step = view.step;
  spec.steps = is_known ? static_cast<int>(EvenShare(steps_, DivideUp(kRowsAtOnce, view.rows))) : 1;
  View out =
      New(int64_t{spec.steps} * view.rows, int64_t{spec.node != nullptr ? 1 : 4} * spec.columns());
  if (spec.steps > 1) {
    out.rows = view.rows;
    out.step = out.rows * out.width;
    program_.blocks.back().period = spec.steps;
    program_.blocks.back().outlasts_step = true;
  }
  if (spec.Cycles() >= kLeastSharedCycles) {
    program_.shared_cycles += static_cast<double>(spec.Cycles()) * std::max(steps_, 1) / spec.steps;
  }
  // The steps of an unrolled layer share one.
  std::vector<ProductSpec>& products = program_.products;
  const auto same = std::find(products.begin(), products.end(), spec);
  RowOp& op = Emit(RowOp::kProduct, out, view, view);
  op.number = static_cast<int32_t>(same - products.begin());
  op.limits = limits;
  if (same == products.end()) products.push_back(spec);
  return out;
}

void Writer::BeginLoop(int steps) {
  EndLoop();
  steps_ = steps;
}

void Writer::EndLoop() {
  const auto end = static_cast<int>(program_.instructions.size());
  program_.instructions.push_back({{RowOp::kEnd, std::max(steps_, 1)}});
  for (Block& block : program_.blocks) {
    if (steps_ > 0 && block.outlasts_step && block.life.last >= 0) {
      block.life.first = 0;
      block.life.last = end;
    }
  }
  steps_ = 0;
}

}  // namespace gearbox::cpu::rows
