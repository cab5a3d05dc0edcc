#pragma once

#include <initializer_list>
#include <vector>

#include "runtime/kernels/arrays/elements.h"
#include "runtime/kernels/arrays/strided_copy.h"
#include "runtime/kernels/framework/kernel.h"

namespace gearbox::kernels {

// The base of ops that only move elements. Plan describes the op as a list of strided copies, once
// for each shape, and Invoke runs them for any of kMovableTypes.
class CopyKernel : public Kernel {
 public:
  // `parameters` lists the inputs that hold shapes, axes or offsets. All other inputs, and all
  // outputs, must have one type.
  explicit CopyKernel(std::initializer_list<int> parameters = {});

  absl::Status CheckTypes(const Op& op) override;
  absl::Status Prepare(Op& op) override;
  absl::Status Invoke(Op& op) override;

 protected:
  // Sources and targets other than inputs and outputs.
  static constexpr int kZero = -1;  // One element: the first output's zero point.
  static constexpr int kScratch = -2;

  // Sets the output shapes and adds the copies. The parameters can be read.
  virtual absl::Status Plan(Op& op) = 0;
  // Called instead when they cannot be read yet. An op whose shapes do not depend on all of them
  // sets the shapes here, and is then planned on each run.
  virtual absl::Status PrepareUnplanned(Op& op) { return op.DeferShapes(); }

  // Copies run in order. Those to one output must be adjacent, and each output needs one.
  void AddCopy(StridedCopy copy, int source = 0, int target = 0);
  // Sets an output's shape, unless PrepareUnplanned has.
  absl::Status SetShape(Op& op, const Shape& shape, int output = 0) const;
  // For ops that copy a view of input 0 to the whole output.
  absl::Status CopyView(Op& op, const Shape& shape, const StridedLayout& view);

 private:
  struct Step {
    StridedCopy copy;
    int source;
    int target;
  };

  bool IsParameter(int input) const { return input < 32 && ((parameters_ >> input) & 1U) != 0; }
  absl::Status RunSteps(const Op& op) const;

  uint32_t parameters_ = 0;
  bool plans_each_run_ = false;
  std::vector<Step> steps_;
};

// What most such ops accept.
inline constexpr Signature kMovesData = Signature().Types(kMovableTypes);

}  // namespace gearbox::kernels
