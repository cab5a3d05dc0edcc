// One side of a copy is dense, and the other is a StridedView. The view's innermost loop, if it is
// dense too, becomes one run of bytes. Tasks divide the runs, or the bytes if there is only one.
// If a run would be a single element, but some other loop is dense, the two are a transposition.

#include "delegates/cpu/stages/copies.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "base/status_macros.h"
#include "delegates/cpu/layers/copy_run.h"
#include "delegates/graph/op_requirements.h"
#include "delegates/graph/strided_view.h"

namespace gearbox::cpu {
namespace {

using graph::StridedView;

bool HasWholeBytes(graph::Value value) {
  const int bits = BitsPerElement(value.type());
  return bits > 0 && bits % 8 == 0 && value.elements() > 0;
}

class Runs {
 public:
  Runs(const StridedView& view, TfLiteType type)
      : loops_(view.loops()), bytes_(BitsPerElement(type) / 8) {
    for (StridedView::Loop& loop : loops_) loop.stride *= bytes_;
    if (!loops_.empty() && loops_.back().stride == bytes_) {
      bytes_ *= loops_.back().count;
      loops_.pop_back();
    }
    for (const StridedView::Loop loop : loops_) count_ *= loop.count;
  }

  int64_t bytes() const { return bytes_; }
  int64_t count() const { return count_; }

  // Copies some of the runs from the strided side to the dense one, or the other way.
  void Copy(int64_t first, int64_t end, const char* from, char* to, bool gathers) const {
    const StridedView::Loop inner = loops_.empty() ? StridedView::Loop{1, 0} : loops_.back();
    while (first < end) {
      const int64_t count = std::min(end - first, inner.count - first % inner.count);
      const int64_t strided = OffsetOf(first);
      const int64_t dense = first * bytes_;
      Repeat(count, from + (gathers ? strided : dense), gathers ? inner.stride : bytes_,
             to + (gathers ? dense : strided), gathers ? bytes_ : inner.stride);
      first += count;
    }
  }

 private:
  int64_t OffsetOf(int64_t run) const {
    int64_t offset = 0;
    for (auto loop = loops_.rbegin(); loop != loops_.rend(); run /= loop->count, ++loop) {
      offset += run % loop->count * loop->stride;
    }
    return offset;
  }

  void Repeat(int64_t count, const char* from, int64_t from_step, char* to, int64_t to_step) const {
    const auto bytes = static_cast<size_t>(bytes_);
    for (; count > 0; --count, from += from_step, to += to_step) CopyRun(from, to, bytes);
  }

  StridedView::Loops loops_;  // With strides in bytes.
  int64_t bytes_;
  int64_t count_ = 1;
};

class Copy : public Stage {
 public:
  Copy(graph::Value input, graph::Value output, const StridedView& view, int threads,
       Operands& operands)
      : runs_(view, output.type()),
        offset_(BytesFor(output.type(), view.offset())),
        input_(operands.Read(input)),
        output_(operands.Write(output)) {
    name = "Copy";
    if (runs_.count() * (runs_.bytes() / 16 + 1) >= kLeastSharedCycles) tasks = threads;
  }

  absl::Status Run(int task, bool /*resumes*/, char* /*scratch*/) override {
    const char* from = input_->data + offset_;
    if (runs_.count() > 1) {
      runs_.Copy(runs_.count() * task / tasks, runs_.count() * (task + 1) / tasks, from,
                 output_->data, /*gathers=*/true);
    } else if (from != output_->data) {
      const int64_t first = runs_.bytes() * task / tasks;
      std::memcpy(output_->data + first, from + first, runs_.bytes() * (task + 1) / tasks - first);
    }
    return absl::OkStatus();
  }

 private:
  Runs runs_;
  size_t offset_;
  const Buffer* input_;
  const Buffer* output_;
};

class Transposition : public Stage {
 public:
  // `dense` is the loop whose stride is 1.
  Transposition(const compute::Kernels& kernels, graph::Value input, graph::Value output,
                const StridedView& view, size_t dense, int threads, Operands& operands)
      : kernels_(kernels),
        offset_(view.offset()),
        input_(operands.Read(input)),
        output_(operands.Write(output)) {
    name = "Transposition";
    const StridedView::Loops& loops = view.loops();
    matrix_ = {BitsPerElement(output.type()) / 8,
               nullptr,
               nullptr,
               static_cast<int>(loops.back().count),
               static_cast<int>(loops[dense].count),
               static_cast<ptrdiff_t>(loops.back().stride)};
    int64_t out_stride = loops.back().count;
    for (size_t index = loops.size() - 1; index-- > 0; out_stride *= loops[index].count) {
      if (index == dense) {
        matrix_.out_stride = static_cast<ptrdiff_t>(out_stride);
      } else {
        outer_.push_back({loops[index].count, loops[index].stride, out_stride});
        matrices_ *= loops[index].count;
      }
    }
    if (outer_.empty()) outer_.push_back({1, 0, 0});
    if (output.elements() / 4 >= kLeastSharedCycles) tasks = threads;
  }

  absl::Status Run(int task, bool /*resumes*/, char* /*scratch*/) override {
    const bool divides_matrices = matrices_ >= tasks;
    const auto edge = [&](int64_t count, bool is_divided, int past) {
      return is_divided ? count * (task + past) / tasks : count * past;
    };
    compute::Transposition part = matrix_;
    const int64_t column = edge(matrix_.columns, !divides_matrices, 0);
    part.columns = static_cast<int>(edge(matrix_.columns, !divides_matrices, 1) - column);
    part.in_step = static_cast<ptrdiff_t>(outer_[0].in_stride);
    part.out_step = static_cast<ptrdiff_t>(outer_[0].out_stride);
    const int64_t end = edge(matrices_, divides_matrices, 1);
    for (int64_t first = edge(matrices_, divides_matrices, 0); first < end;
         first += part.matrices) {
      int64_t from = offset_ + column;
      int64_t to = column * part.out_stride;
      int64_t rest = first;
      for (const Loop& loop : outer_) {
        from += rest % loop.count * loop.in_stride;
        to += rest % loop.count * loop.out_stride;
        rest /= loop.count;
      }
      part.in = input_->data + from * part.element_bytes;
      part.out = output_->data + to * part.element_bytes;
      part.matrices =
          static_cast<int>(std::min(end - first, outer_[0].count - first % outer_[0].count));
      kernels_.transpose(part);
    }
    return absl::OkStatus();
  }

 private:
  struct Loop {
    int64_t count;
    int64_t in_stride;
    int64_t out_stride;
  };

  const compute::Kernels& kernels_;
  compute::Transposition matrix_;
  std::vector<Loop> outer_;  // Innermost first.
  int64_t matrices_ = 1;
  int64_t offset_;
  const Buffer* input_;
  const Buffer* output_;
};

StridedView BoxAtOrigin(const Shape& whole, const Shape& box) {
  StridedView view(whole.elements());
  view.Slice(whole, std::vector<int64_t>(whole.rank()), box);
  return view;
}

class SliceUpdate : public Stage {
 public:
  SliceUpdate(const graph::Node& node, Operands& operands)
      : whole_(node.output().shape()),
        box_(node.input(1).shape()),
        runs_(BoxAtOrigin(whole_, box_), node.output().type()),
        element_bytes_(BitsPerElement(node.output().type()) / 8),
        has_wide_start_(node.input(2).type() == kTfLiteInt64),
        update_(operands.Read(node.input(1))),
        start_(operands.Read(node.input(2))),
        output_(operands.Read(node.output())) {
    name = "SliceUpdate";
  }

  absl::Status Run(int /*task*/, bool /*resumes*/, char* /*scratch*/) override {
    int64_t offset = 0;
    for (int axis = 0; axis < whole_.rank(); ++axis) {
      const int64_t start = has_wide_start_ ? StartAt<int64_t>(axis) : StartAt<int32_t>(axis);
      offset = offset * whole_[axis] + std::clamp<int64_t>(start, 0, whole_[axis] - box_[axis]);
    }
    runs_.Copy(0, runs_.count(), update_->data, output_->data + offset * element_bytes_,
               /*gathers=*/false);
    return absl::OkStatus();
  }

 private:
  template <typename T>
  T StartAt(int axis) const {
    T start;
    std::memcpy(&start, start_->data + axis * sizeof(T), sizeof(T));
    return start;
  }

  Shape whole_;
  Shape box_;
  Runs runs_;
  int element_bytes_;
  bool has_wide_start_;
  const Buffer* update_;
  const Buffer* start_;
  const Buffer* output_;
};

}  // namespace

bool CanCopy(const graph::Node& node) {
  for (int position = 0; position < node.output_count(); ++position) {
    if (!ViewOf(node, position) ||
        (!OnlyReshapes(node) &&
         !SameTypeAndQuantization(graph::MainOperand(node), node.output(position))))
      return false;
  }
  return true;
}

int64_t CopiedRunBytes(const graph::Node& node) {
  return CanCopy(node) ? Runs(*ViewOf(node), node.output().type()).bytes() : 0;
}

std::unique_ptr<Stage> MakeCopy(const compute::Kernels* kernels, const graph::Node& node,
                                int position, int threads, Operands& operands) {
  const graph::Value input = graph::MainOperand(node);
  const graph::Value output = node.output(position);
  const StridedView view = *ViewOf(node, position);
  const int bits = BitsPerElement(output.type());
  const StridedView::Loops& loops = view.loops();
  for (size_t index = 0; index + 1 < loops.size() && kernels != nullptr; ++index) {
    if (loops[index].stride != 1 || (bits != 8 && bits != 32)) continue;
    return std::make_unique<Transposition>(*kernels, input, output, view, index, threads, operands);
  }
  return std::make_unique<Copy>(input, output, view, threads, operands);
}

absl::Status CheckSliceUpdate(const graph::Node& node) {
  GEARBOX_RETURN_IF_ERROR(graph::CheckOperands(node));
  const graph::Value operand = node.input(0);
  const graph::Value update = node.input(1);
  const graph::Value start = node.input(2);
  const Shape whole = operand.shape();
  const Shape box = update.shape();
  if (!HasWholeBytes(update) || update.type() != operand.type() ||
      node.output().type() != operand.type()) {
    return Unsupported("its update is empty, or its types differ or do not fill whole bytes");
  }
  if (!std::equal(box.begin(), box.end(), whole.begin(), whole.end(), std::less_equal<>()) ||
      node.output().shape() != whole || start.elements() != whole.rank() ||
      (start.type() != kTfLiteInt32 && start.type() != kTfLiteInt64)) {
    return Unsupported("its update or its start does not match its operand");
  }
  return absl::OkStatus();
}

std::unique_ptr<Stage> MakeOperandCopy(const graph::Node& node, int threads, Operands& operands) {
  return std::make_unique<Copy>(node.input(0), node.output(), StridedView(node.output().elements()),
                                threads, operands);
}

std::unique_ptr<Stage> MakeSliceUpdate(const graph::Node& node, Operands& operands) {
  return std::make_unique<SliceUpdate>(node, operands);
}

}  // namespace gearbox::cpu
