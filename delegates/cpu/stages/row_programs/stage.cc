// Runs a row program. Its instructions hold plain addresses, which are set when buffers move. The
// few that move along a sequence are set again before each step.

#include <algorithm>
#include <climits>

#include "delegates/cpu/layers/image.h"
#include "delegates/cpu/stages/row_programs/row_programs.h"

namespace gearbox::cpu {
namespace {

using compute::RowOp;
using rows::Block;

class RowProgramStage : public Stage {
 public:
  RowProgramStage(const compute::Kernels& kernels, const rows::Program& program)
      : kernels_(kernels),
        products_(program.products.size()),
        steps_(program.steps),
        lstm_(program.integer_lstm) {
    scratch_bytes = sizeof(int16_t) * 4 * lstm_.padded_cells();
  }

  // Returns false if memory runs out.
  bool Prepare(const rows::Program& program, Workers* workers, graph::WeightStore& store,
               Buffers& buffers) {
    for (size_t index = 0; index < products_.size(); ++index) {
      rows::Product& product = products_[index];
      if (!product.Prepare(kernels_, program.products[index], workers, store)) return false;
      scratch_bytes = std::max(scratch_bytes, product.scratch_bytes());
      uses_pool = uses_pool || product.is_shared();
    }
    const std::vector<Address> blocks = PlaceBlocks(program, buffers);
    ops_.resize(program.instructions.size());
    addresses_.resize(3 * ops_.size());
    for (size_t index = 0; index < ops_.size(); ++index) {
      const rows::Instruction& instruction = program.instructions[index];
      ops_[index] = instruction.op;
      if (instruction.op.kind == RowOp::kEnd) ends_.push_back(static_cast<int>(index));
      for (int side = 0; side < 3; ++side) {
        const rows::View& view = instruction.operands[side];
        Address& address = addresses_[3 * index + side] = blocks[view.block];
        address.offset += view.offset;
        address.step = view.step;
        if (view.step != 0) moving_.push_back(static_cast<int>(3 * index + side));
      }
    }
    moving_.push_back(INT_MAX);
    return true;
  }

  absl::Status Bind() override {
    for (size_t operand = 0; operand < addresses_.size(); ++operand) Locate(operand, 0);
    return absl::OkStatus();
  }

  absl::Status Run(int /*task*/, bool /*resumes*/, char* scratch) override {
    const int* moving = moving_.data();
    const RowOp* first = ops_.data();
    for (const int end : ends_) {
      const int* const own = moving;
      const int steps = ops_[end].number;
      for (int step = 0; step < steps; ++step) {
        for (moving = own; *moving < 3 * end; ++moving) Locate(*moving, step);
        RunStep(first, step, steps, scratch);
      }
      first = &ops_[end] + 1;
    }
    return absl::OkStatus();
  }

 private:
  struct Address {
    const Buffer* buffer;
    size_t offset;
    int step;
    int period;
  };

  void Locate(size_t operand, int step) {
    const Address& address = addresses_[operand];
    ops_[operand / 3].data[operand % 3] =
        address.buffer->data + address.offset + ptrdiff_t{address.step} * (step % address.period);
  }

  std::vector<Address> PlaceBlocks(const rows::Program& program, Buffers& buffers) {
    std::vector<Address> places(program.blocks.size());
    std::vector<ArenaRequest> requests;
    for (size_t index = 0; index < places.size(); ++index) {
      const Block& block = program.blocks[index];
      Address& place = places[index] = {&constant_buffer_, 0, 0, block.period};
      if (block.life.last < 0) continue;
      const size_t bytes = AlignedWithSlack(block.life.bytes);
      if (block.kind == Block::kOwn) requests.push_back({bytes, block.life.first, block.life.last});
      if (block.kind == Block::kInput) place.buffer = buffers.Read(block.tensor);
      if (block.kind == Block::kOutput) place.buffer = buffers.Write(block.tensor);
      if (block.kind != Block::kConstant) continue;
      place.offset = constants_.size();
      constants_.resize(place.offset + bytes);
      block.tensor.ReadConstant(&constants_[place.offset]);
    }
    constant_buffer_.data = constants_.data();
    const ArenaPlan plan = PlanArena(requests);
    const Buffer* own = buffers.ForNextStage(plan.bytes);
    for (size_t index = 0, request = 0; index < places.size(); ++index) {
      const Block& block = program.blocks[index];
      if (block.life.last < 0 || block.kind != Block::kOwn) continue;
      places[index].buffer = own;
      places[index].offset = plan.offsets[request++];
    }
    return places;
  }

  template <typename T>
  static compute::Operands<T> OperandsOf(const Step& step, const RowOp& op) {
    constexpr int kBytes = sizeof(T);
    return {reinterpret_cast<const T*>(op.data[1]),
            reinterpret_cast<T*>(op.data[0]),
            op.rows,
            op.row_bytes / kBytes,
            op.row_bytes / kBytes,
            reinterpret_cast<const T*>(op.data[2]),
            op.strides[2] / kBytes,
            step.operand_is_scalar};
  }

  void Apply(const Step& step, const RowOp& op) const {
    if (step.is_on_bytes()) {
      const compute::Operands<uint8_t> block = OperandsOf<uint8_t>(step, op);
      return step.arithmetic ? kernels_.combine_bytes(*step.arithmetic, block)
                             : kernels_.look_up_bytes(step.table, block);
    }
    compute::Operands<float> block = OperandsOf<float>(step, op);
    if (!step.operand.present()) {
      block.operand = &step.scalar;
      block.operand_stride = 0;
    }
    kernels_.elementwise({step.op, block, step.limits});
  }

  void RunStep(const RowOp* op, int step, int steps, char* scratch) {
    for (;; ++op) {
      op = kernels_.run_row_ops(op);
      if (op->kind == RowOp::kEnd) return;
      if (op->kind == RowOp::kProduct) {
        rows::Product& product = products_[op->number];
        if (product.steps() > 1 && step % product.steps() != 0) continue;
        product.Run(op->data[1], op->rows * std::min(product.steps(), steps - step), op->limits,
                    op->data[0], scratch);
        continue;
      }
      if (op->kind == RowOp::kStep) {
        Apply(steps_[op->number], *op);
        continue;
      }
      for (ptrdiff_t row = 0; row < op->rows; ++row) {
        kernels_.step_integer_lstm(lstm_,
                                   reinterpret_cast<int32_t*>(op->data[1] + row * op->strides[1]),
                                   reinterpret_cast<int32_t*>(op->data[2] + row * op->strides[2]),
                                   reinterpret_cast<int16_t*>(op->data[0] + row * op->strides[0]),
                                   reinterpret_cast<int16_t*>(scratch));
      }
    }
  }

  const compute::Kernels& kernels_;
  std::vector<rows::Product> products_;
  std::vector<Step> steps_;
  compute::IntegerLstm lstm_;
  std::vector<RowOp> ops_;
  std::vector<Address> addresses_;  // Three for each instruction.
  std::vector<int> moving_;         // Positions in addresses_, in order, and then INT_MAX.
  std::vector<int> ends_;           // The positions of kEnd.
  std::vector<char> constants_;
  Buffer constant_buffer_;
};

}  // namespace

std::unique_ptr<Stage> MakeRowProgram(const compute::Kernels& kernels, const RowProgram& program,
                                      Workers* workers, graph::WeightStore& store,
                                      Buffers& buffers) {
  auto stage = std::make_unique<RowProgramStage>(kernels, program.program);
  stage->name = program.name;
  if (!stage->Prepare(program.program, workers, store, buffers)) return nullptr;
  return stage;
}

}  // namespace gearbox::cpu
