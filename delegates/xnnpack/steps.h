// Small steps from which several ops are lowered. Each writes `output` and returns it.

#pragma once

#include <limits>

#include "absl/functional/function_ref.h"
#include "delegates/xnnpack/subgraph_builder.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::xnnpack {

// Limits on real values.
struct Bounds {
  bool is_open() const { return min == Bounds().min && max == Bounds().max; }

  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();
};

Bounds ActivationBounds(SubgraphBuilder& builder, TfLiteFusedActivation activation);

// Checks a window of `height` by `width` taps that slides over images.
void CheckWindow(SubgraphBuilder& builder, const Operand& input, const Operand& output,
                 int64_t height, int64_t width);

struct WindowSteps {
  int64_t taps;
  int64_t stride;
  int64_t dilation = 1;
};

// XNNPACK's arguments for a window's padding: amounts, or a flag that has it work them out.
struct Padding {
  uint32_t top = 0;
  uint32_t right = 0;
  uint32_t bottom = 0;
  uint32_t left = 0;
  uint32_t flags = 0;
};

Padding PadWindow(SubgraphBuilder& builder, TfLitePadding padding, const Operand& input,
                  const Operand& output, WindowSteps rows, WindowSteps columns);

// Maps an axis in [-rank, rank) to [0, rank).
int ResolveAxis(SubgraphBuilder& builder, int64_t axis, int rank);

bool SameQuantization(const Operand& a, const Operand& b);

// What XNNPACK's float32 kernel for a function without parameters makes of one number.
float Evaluate(xnn_unary_operator op, float x);
Operand Unary(SubgraphBuilder& builder, xnn_unary_operator op, const Operand& input,
              const Operand& output, const xnn_unary_params* params = nullptr);
Operand Binary(SubgraphBuilder& builder, xnn_binary_operator op, const Operand& a, const Operand& b,
               const Operand& output, Bounds bounds = {});
Operand Clamp(SubgraphBuilder& builder, Bounds bounds, const Operand& input, const Operand& output);
// Between any two of the movable types and quantisations, keeping real values.
Operand Convert(SubgraphBuilder& builder, const Operand& input, const Operand& output);
// `free_axis` of the output takes up whatever a later resize adds.
Operand Reshape(SubgraphBuilder& builder, const Operand& input, const Operand& output,
                int free_axis = 0);
void Copy(SubgraphBuilder& builder, const Operand& input, const Operand& output);
Operand Transpose(SubgraphBuilder& builder, const Operand& input, const std::vector<size_t>& order,
                  const Operand& output);

// For ops that XNNPACK has only in float32. The first converts unless the input is float32 already.
// The second has `compute` write a float32 value that is, or is converted to, `output`.
Operand AsFloat(SubgraphBuilder& builder, const Operand& input);
void ComputeInFloat(SubgraphBuilder& builder, const Operand& output,
                    absl::FunctionRef<void(const Operand& result)> compute);

}  // namespace gearbox::xnnpack
