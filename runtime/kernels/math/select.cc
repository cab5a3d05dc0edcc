// Choosing between two operands, element by element.
//
// One LoopNest broadcasts the condition and both choices. Values are moved as words of their width
// and never interpreted, so five loops serve every type. SELECT differs from SELECT_V2 only in the
// shapes that it allows.

#include <cstring>

#include "runtime/kernels/arrays/elements.h"
#include "runtime/kernels/arrays/loop_nest.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"

namespace gearbox::kernels {
namespace {

// Operands are the condition, the two choices and the output, in that order.
template <typename Word>
void SelectRow(const Op& op, const LoopNest::Offsets& at, LoopNest::Loop loop) {
  const uint8_t* conditions = op.input(0).data<uint8_t>() + at[0];
  const char* if_true = op.input(1).data<char>() + at[1] * sizeof(Word);
  const char* if_false = op.input(2).data<char>() + at[2] * sizeof(Word);
  char* output = op.output().data<char>() + at[3] * sizeof(Word);
  for (int64_t i = 0; i < loop.count; ++i) {
    // Reading both leaves no branch to mispredict.
    Word a;
    Word b;
    std::memcpy(&a, if_true + i * loop.steps[1] * sizeof(Word), sizeof(Word));
    std::memcpy(&b, if_false + i * loop.steps[2] * sizeof(Word), sizeof(Word));
    const Word chosen = conditions[i * loop.steps[0]] != 0 ? a : b;
    std::memcpy(output + i * sizeof(Word), &chosen, sizeof(Word));
  }
}

class SelectV2Kernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    const TfLiteType type = op.input(1).type();
    GEARBOX_RETURN_IF_ERROR(RequireType("the condition", op.input(0), kTfLiteBool));
    GEARBOX_RETURN_IF_ERROR(RequireType("the second choice", op.input(2), type));
    return RequireOutputType(op, type);
  }

  absl::Status Prepare(Op& op) override { return Plan(op, op.input(0).shape()); }

  absl::Status Invoke(Op& op) override {
    const int width = ElementWidth(op.output().type());
    auto* row = SelectRow<AnyElement>;
    if (width == 1) row = SelectRow<uint8_t>;
    if (width == 2) row = SelectRow<uint16_t>;
    if (width == 4) row = SelectRow<uint32_t>;
    if (width == 8) row = SelectRow<uint64_t>;
    const LoopNest::Loop inner = nest_.inner();
    nest_.ForEach(1, [&](const LoopNest::Offsets& at) { row(op, at, inner); });
    return absl::OkStatus();
  }

 protected:
  absl::Status Plan(Op& op, const Shape& condition) {
    const Shape if_true = op.input(1).shape();
    const Shape if_false = op.input(2).shape();
    GEARBOX_ASSIGN_OR_RETURN(const Shape choices, BroadcastShapes(if_true, if_false));
    GEARBOX_ASSIGN_OR_RETURN(const Shape shape, BroadcastShapes(condition, choices));
    nest_ = LoopNest::Broadcasting(shape, {condition, if_true, if_false, shape});
    return op.SetOutputShape(shape);
  }

 private:
  LoopNest nest_;
};

// The choices have one shape. The condition has it too, is a scalar, or picks whole rows.
class SelectKernel : public SelectV2Kernel {
 public:
  absl::Status Prepare(Op& op) override {
    Shape condition = op.input(0).shape();
    const Shape shape = op.input(1).shape();
    if (condition.elements() == 1 && shape.elements() == 1 && op.input(2).elements() == 1) {
      return Plan(op, condition);
    }
    GEARBOX_RETURN_IF_ERROR(CheckShape("the second choice", op.input(2), shape));
    if (condition.rank() == 1 && shape.rank() > 1 && condition[0] == shape[0]) {
      while (condition.rank() < shape.rank()) condition.Append(1);
    } else if (condition.rank() != 0) {
      GEARBOX_RETURN_IF_ERROR(CheckShape("the condition", op.input(0), shape));
    }
    return Plan(op, condition);
  }
};

constexpr Signature kSelect = Signature().Inputs(3).Types(kPlainTypes, 1);

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(SELECT, kSelect, SelectKernel)
GEARBOX_KERNEL(SELECT_V2, kSelect, SelectV2Kernel)
