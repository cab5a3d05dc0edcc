#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/recurrent/cell.h"

namespace gearbox::kernels {

// What a recurrent op is made of.
struct Layer {
  enum class Layout : uint8_t {
    kOneStep,     // [batches, values]
    kTimeMajor,   // [steps, batches, values]
    kBatchMajor,  // [batches, steps, values]
  };

  static Layout SequenceLayout(bool time_major) {
    return time_major ? Layout::kTimeMajor : Layout::kBatchMajor;
  }

  Layout layout = Layout::kOneStep;
  std::unique_ptr<Cell> forward;

  // The rest is for bidirectional ops.
  std::unique_ptr<Cell> backward;
  bool merge_outputs = false;
  // A second input. It goes to both cells if they have weights for it, and otherwise takes the
  // place of the first for the backward one.
  int second_input = -1;
  bool second_is_auxiliary = false;
};

// Runs cells along sequences.
class SequenceKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) final;
  absl::Status Prepare(Op& op) final;
  absl::Status Invoke(Op& op) final;

 protected:
  virtual absl::StatusOr<Layer> Describe(const Op& op) const = 0;

 private:
  TensorView SecondInput(const Op& op) const;
  TensorView InputOf(const Op& op, bool backward) const;
  TensorView AuxiliaryInput(const Op& op) const;
  absl::Status Run(const Op& op, bool backward) const;

  Layer layer_;
  int64_t batches_ = 0;
  int64_t steps_ = 0;
  std::array<int64_t, 2> widths_ = {};  // The values that each direction puts out in a step.
};

inline constexpr Signature kRecurrent =
    Signature().With(Signature::kOptions | Signature::kSideEffects).Types({kTfLiteFloat32});

}  // namespace gearbox::kernels
