// One side of a copy is dense, and the other is a StridedView. The view's innermost loop, if it is
// dense too, becomes one run of bytes. Tasks divide the runs, or the bytes if there is only one.

#include "delegates/cpu/stages/copies.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "base/status_macros.h"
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
    const auto repeat = [=](auto bytes) {
      for (int64_t at = 0; at < count; ++at) {
        std::memcpy(to + at * to_step, from + at * from_step, bytes);
      }
    };
    // A call would cost more than a copy of one element.
    if (bytes_ == 4) return repeat(std::integral_constant<size_t, 4>());
    if (bytes_ == 2) return repeat(std::integral_constant<size_t, 2>());
    if (bytes_ == 1) return repeat(std::integral_constant<size_t, 1>());
    repeat(static_cast<size_t>(bytes_));
  }

  StridedView::Loops loops_;  // With strides in bytes.
  int64_t bytes_;
  int64_t count_ = 1;
};

class Copy : public Stage {
 public:
  Copy(const graph::Node& node, const StridedView& view, int threads, Operands& operands)
      : runs_(view, node.output().type()),
        offset_(BytesFor(node.output().type(), view.offset())),
        input_(operands.Read(node.input(0))),
        output_(operands.Write(node.output())) {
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

std::optional<StridedView> ViewOf(const graph::Node& node) {
  const bool is_view = OnlyReshapes(node) || node.code() == kTfLiteBuiltinSlice ||
                       node.code() == kTfLiteBuiltinTranspose ||
                       node.code() == kTfLiteBuiltinBroadcastTo;
  if (!is_view || !HasWholeBytes(node.output()) || node.input(0).type() != node.output().type()) {
    return std::nullopt;
  }
  StridedView view(node.input(0).elements());
  if (!view.Apply(node)) return std::nullopt;
  return view;
}

}  // namespace

bool OnlyReshapes(const graph::Node& node) {
  return node.code() == kTfLiteBuiltinReshape || node.code() == kTfLiteBuiltinSqueeze ||
         node.code() == kTfLiteBuiltinExpandDims;
}

int64_t CopiedRunBytes(const graph::Node& node) {
  const std::optional<StridedView> view = ViewOf(node);
  return view ? Runs(*view, node.output().type()).bytes() : 0;
}

std::unique_ptr<Stage> MakeCopy(const graph::Node& node, int threads, Operands& operands) {
  return std::make_unique<Copy>(node, *ViewOf(node), threads, operands);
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
  return std::make_unique<Copy>(node, StridedView(node.output().elements()), threads, operands);
}

std::unique_ptr<Stage> MakeSliceUpdate(const graph::Node& node, Operands& operands) {
  return std::make_unique<SliceUpdate>(node, operands);
}

}  // namespace gearbox::cpu
