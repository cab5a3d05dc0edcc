// The input is seen as matrices whose columns are reduced. Tasks divide the results, so no sum
// depends on the number of threads.

#include "delegates/cpu/stages/reduction.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "delegates/cpu/layers/image.h"

namespace gearbox::cpu {
namespace {

constexpr int kResultsAtOnce = 512;

struct Sizes {
  int64_t matrices = 1;
  int64_t rows = 1;
  int64_t columns = 1;
};

std::optional<Sizes> SizesOf(const graph::Node& node) {
  const Shape shape = node.input(0).shape();
  std::vector<int64_t> axes = {1, 2};
  if (node.code() == kTfLiteBuiltinAveragePool2d) {
    const auto& pool = node.options<TfLitePoolParams>();
    // The op's rule for ties is for the pooling layer to follow.
    if (shape.rank() != 4 || pool.filter_height != shape[1] || pool.filter_width != shape[2] ||
        pool.activation != kTfLiteActNone ||
        (node.input(0).type() != kTfLiteFloat32 && shape[1] * shape[2] <= 256)) {
      return {};
    }
  } else {
    const auto listed = node.input(1).Integers();
    if (!listed.ok()) return {};
    axes = *listed;
  }
  Sizes sizes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const auto is_this = [&](int64_t other) {
      return other == axis || other == axis - shape.rank();
    };
    if (shape[axis] == 1) continue;
    if (std::none_of(axes.begin(), axes.end(), is_this)) {
      (sizes.rows == 1 ? sizes.matrices : sizes.columns) *= shape[axis];
    } else if (sizes.columns == 1) {
      sizes.rows *= shape[axis];
    } else {
      return {};
    }
  }
  if (sizes.rows == 1 || node.output().elements() != sizes.matrices * sizes.columns) return {};
  return sizes;
}

class Reduction : public Stage {
 public:
  Reduction(const compute::Kernels& kernels, const graph::Node& node, int threads,
            Operands& operands)
      : kernels_(kernels),
        sizes_(*SizesOf(node)),
        op_(node.code() == kTfLiteBuiltinReduceMax   ? compute::Reduction::kMax
            : node.code() == kTfLiteBuiltinReduceMin ? compute::Reduction::kMin
                                                     : compute::Reduction::kSum),
        from_(FormatOf(node.input(0))),
        to_(FormatOf(node.output())),
        input_(operands.Read(node.input(0))),
        output_(operands.Write(node.output())) {
    name = "Reduction";
    const bool averages = op_ == compute::Reduction::kSum && node.code() != kTfLiteBuiltinSum;
    divisor_ = averages ? static_cast<float>(sizes_.rows) : 1;
    if (to_.encoding != compute::Encoding::kFloat32) {
      scales_.assign(kResultsAtOnce, node.input(0).scale() / node.output().scale() / divisor_);
      limits_ = QuantizedLimits({}, node.output());
      scratch_bytes = AlignedWithSlack(sizeof(float) * kResultsAtOnce);
    }
    // A task that took some columns would read memory that the other threads have written.
    if (node.input(0).elements() / 8 >= kLeastSharedCycles) {
      const int64_t most = sizes_.matrices > 1 ? sizes_.matrices : sizes_.columns / kernels.lanes;
      tasks = static_cast<int>(std::clamp<int64_t>(most, 1, threads));
    }
  }

  absl::Status Run(int task, bool /*resumes*/, char* scratch) override {
    const auto edge = [this](int64_t at) {
      if (sizes_.matrices > 1 || at == tasks) return sizes_.matrices * at / tasks * sizes_.columns;
      return sizes_.columns / kernels_.lanes * at / tasks * kernels_.lanes;
    };
    for (int64_t first = edge(task), end = edge(task + 1); first < end;) {
      const int64_t column = first % sizes_.columns;
      const int64_t most = std::min<int64_t>(end - first, kResultsAtOnce);
      const auto columns = static_cast<int>(std::min(sizes_.columns - column, most));
      const auto matrices = static_cast<int>(columns == sizes_.columns ? most / columns : 1);
      char* out = output_->data + to_.Bytes(first);
      auto* results = reinterpret_cast<float*>(scales_.empty() ? out : scratch);
      kernels_.reduce({op_, input_->data + from_.Bytes((first - column) * sizes_.rows + column),
                       from_, matrices, sizes_.rows, columns,
                       static_cast<ptrdiff_t>(sizes_.columns), results});
      const int count = matrices * columns;
      if (!scales_.empty()) {
        kernels_.requantize({results, true, 0, {scales_.data(), limits_, to_}, 1, count, out, 0});
      } else if (divisor_ != 1) {
        kernels_.elementwise(
            {compute::Elementwise::kDiv, {results, results, 1, count, 0, &divisor_, 0, true}});
      }
      first += count;
    }
    return absl::OkStatus();
  }

 private:
  const compute::Kernels& kernels_;
  Sizes sizes_;
  compute::Reduction::Op op_;
  compute::Format from_;
  compute::Format to_;
  float divisor_;
  std::vector<float> scales_;  // For bytes. All are the same.
  compute::Limits limits_;
  const Buffer* input_;
  const Buffer* output_;
};

}  // namespace

bool CanReduce(const graph::Node& node) {
  const int code = node.code();
  const bool is_extreme = code == kTfLiteBuiltinReduceMax || code == kTfLiteBuiltinReduceMin;
  if (!is_extreme && code != kTfLiteBuiltinMean && code != kTfLiteBuiltinSum &&
      code != kTfLiteBuiltinAveragePool2d) {
    return false;
  }
  const graph::Value input = node.input(0);
  const bool needs_one_scale = is_extreme || code == kTfLiteBuiltinAveragePool2d;
  return IsFloatsOrBytes(input) && IsFloatsOrBytes(node.output()) &&
         input.type() == node.output().type() &&
         (!needs_one_scale || SameTypeAndQuantization(input, node.output())) && SizesOf(node);
}

std::unique_ptr<Stage> MakeReduction(const compute::Kernels& kernels, const graph::Node& node,
                                     int threads, Operands& operands) {
  return std::make_unique<Reduction>(kernels, node, threads, operands);
}

}  // namespace gearbox::cpu
