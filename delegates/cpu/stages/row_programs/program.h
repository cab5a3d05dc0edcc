// A row program does the work of many small ops in one stage: a recurrent op, a WHILE loop, or the
// nodes of an unrolled one. It is a list of instructions on rows of bytes, parts of which repeat.
//
// Operands are views of blocks of memory. Slices, splits and reshapes only make other views, and a
// view may move along a sequence from step to step. Results have blocks of their own, which share
// memory by their lifetimes. A product whose input is known before the loop is computed for many
// steps at once.
//
// Writing a program reads no weights and takes no buffers, so it also serves as the check of a
// node.

#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "base/arena_planner.h"
#include "compute/row_ops.h"
#include "delegates/cpu/layers/step.h"
#include "delegates/cpu/stages/row_programs/product.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu::rows {

// Rows of a block. All but `rows` count bytes.
struct View {
  bool is_dense() const { return rows == 1 || stride == width; }

  int block = 0;
  int offset = 0;
  int rows = 1;
  int width = 4;
  int stride = 0;
  int step = 0;  // How far it moves in each step of a loop.
};

struct Block {
  enum Kind : uint8_t { kOwn, kConstant, kInput, kOutput };

  Kind kind;
  graph::Value tensor;  // Unless kOwn.
  ArenaRequest life;    // In instructions. `last` is negative if none uses it.
  int period;           // Its moving views start again after so many steps.
  bool outlasts_step;
};

struct Instruction {
  compute::RowOp op;  // Without addresses. `number` is an index, or for kEnd a count of steps.
  View operands[3];
};

struct Program {
  // An estimate of the work that threads can share.
  double shared_cycles = 0;
  std::vector<Block> blocks;
  std::vector<Instruction> instructions;  // Each kEnd repeats those since the one before.
  std::vector<ProductSpec> products;
  std::vector<Step> steps;  // Elementwise ops that have no instruction of their own.
  compute::IntegerLstm integer_lstm = {};
};

// After a failed Require the calls still work, but the program is worthless.
class Writer {
 public:
  using Kind = compute::RowOp::Kind;

  explicit Writer(Program& program) : program_(program) {}

  bool ok() const { return ok_; }
  bool Require(bool condition) { return ok_ = ok_ && condition; }
  Program& program() const { return program_; }

  // The view that was bound to a tensor. Outside a loop any other tensor is an input.
  View Read(const graph::Value& tensor);
  void Bind(const graph::Value& tensor, const View& view) { views_[tensor.raw()] = view; }
  // The stage's own memory for a tensor that it writes.
  View Output(const graph::Value& tensor) { return Whole(tensor, Block::kOutput); }
  View New(int64_t rows, int64_t width);

  // The same bytes in rows of another width, which may take a copy.
  View WithWidth(const View& view, int width);
  // Positions [begin, begin + size) of an axis that has `length`, each of `inner` bytes.
  View Cut(const View& view, int length, int inner, int begin, int size);
  View Copied(const View& view);
  void Copy(const View& from, const View& to);
  View Number(int32_t bits);
  // `view` has one float in all, or one for each row.
  View Splat(const View& view, int rows, int width);

  // On floats. Each operand has all the rows, or one for all.
  View Map(Kind kind, const View& first, const View& second, compute::Limits limits = {});
  View Map(Kind kind, const View& a) { return Map(kind, a, a); }
  View Clamp(const View& view, compute::Limits limits) {
    return Map(compute::RowOp::kClamp, view, view, limits);
  }
  View Activate(const View& view, TfLiteFusedActivation activation);
  View Apply(const Step& step, const View& main, const View& operand);
  View Multiply(const View& input, const ProductSpec& filters, compute::Limits limits = {});
  // It takes its rows from `out`. An operand of one row serves them all.
  compute::RowOp& Emit(Kind kind, const View& out, const View& a, const View& b);

  void BeginLoop(int steps);
  // Ends the program too.
  void EndLoop();

 private:
  View Whole(const graph::Value& tensor, Block::Kind kind);
  View Padded(const View& view);

  Program& program_;
  std::unordered_map<const TfLiteTensor*, View> views_;
  int steps_ = 0;  // 0 outside a loop.
  bool ok_ = true;
};

}  // namespace gearbox::cpu::rows
