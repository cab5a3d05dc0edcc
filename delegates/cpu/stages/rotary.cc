// A rotary embedding in one pass, in place of seven ops and the transposes around them.

#include "delegates/cpu/stages/rotary.h"

#include "delegates/graph/fusion.h"
#include "delegates/graph/strided_view.h"

namespace gearbox::cpu {
namespace {

class Rotary : public Stage {
 public:
  Rotary(const compute::Kernels& kernels, const graph::Node& node, int threads, Operands& operands)
      : kernels_(kernels),
        options_(node.options<graph::RotaryOptions>()),
        input_(operands.Read(node.input(0))),
        cos_(operands.Read(node.input(1))),
        sin_(operands.Read(node.input(2))),
        output_(operands.Write(node.output())),
        half_(static_cast<int>(options_.shape.last() / 2)) {
    name = "Rotary";
    const Shape table = node.input(1).shape().Extended(4);
    table_ = *graph::StridedView(table.elements()).Strides(table);
    second_angles_ = static_cast<int>(table.last()) - half_;
    if (options_.shape.elements() / 4 >= kLeastSharedCycles / 2) tasks = threads;
  }

  absl::Status Run(int task, bool /*resumes*/, char* /*scratch*/) override {
    const Shape& shape = options_.shape;
    const int64_t rows = shape.Product(0, 3);
    const int64_t end = rows * (task + 1) / tasks;
    for (int64_t row = rows * task / tasks; row < end;) {
      const int64_t outer = row / shape[2];
      const int64_t at[] = {outer / shape[1], outer % shape[1]};
      for (int64_t inner = row % shape[2]; inner < shape[2] && row < end; ++inner, ++row) {
        const auto in = [&](const Buffer* buffer, const Shape& strides) {
          return reinterpret_cast<float*>(buffer->data) + at[0] * strides[0] + at[1] * strides[1] +
                 inner * strides[2];
        };
        kernels_.rotate({in(input_, options_.input) + options_.input_offset, in(cos_, table_),
                         in(sin_, table_), half_, second_angles_, in(output_, options_.output)});
      }
    }
    return absl::OkStatus();
  }

 private:
  const compute::Kernels& kernels_;
  graph::RotaryOptions options_;
  const Buffer* input_;
  const Buffer* cos_;
  const Buffer* sin_;
  const Buffer* output_;
  int half_;
  int second_angles_ = 0;
  Shape table_;  // The strides of cos and sin.
};

}  // namespace

std::unique_ptr<Stage> MakeRotary(const compute::Kernels& kernels, const graph::Node& node,
                                  int threads, Operands& operands) {
  return std::make_unique<Rotary>(kernels, node, threads, operands);
}

}  // namespace gearbox::cpu
