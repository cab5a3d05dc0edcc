// Concatenation of tensors that need no conversion. The output is a series of rows, each made of
// one run of bytes from each input. It is written in order, a block of rows at a time, so each
// cache line is filled at once and by one thread. A pass for each input would visit every line
// several times.

#include "delegates/cpu/stages/concatenation.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "delegates/cpu/layers/copy_run.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::cpu {
namespace {

int AxisOf(const graph::Node& node) {
  const int axis = node.code() == kTfLiteBuiltinPack
                       ? node.options<TfLitePackParams>().axis
                       : node.options<TfLiteConcatenationParams>().axis;
  return axis < 0 ? axis + node.output().rank() : axis;
}

class Concatenation : public Stage {
 public:
  Concatenation(const graph::Node& node, int threads, Operands& operands) {
    const graph::Value output = node.output();
    rows_ = output.shape().Product(0, AxisOf(node));
    for (int position = 0; position < node.input_count(); ++position) {
      const graph::Value input = node.input(position);
      parts_.push_back({operands.Read(input), BytesFor(input.type(), input.elements() / rows_)});
      row_bytes_ += parts_.back().bytes;
    }
    output_ = operands.Write(output);
    name = "Concatenation";
    const auto cycles = static_cast<int64_t>(rows_ * row_bytes_ / 16);
    if (cycles >= kLeastSharedCycles) tasks = static_cast<int>(std::min<int64_t>(threads, rows_));
  }

  absl::Status Run(int task, bool /*resumes*/, char* /*scratch*/) override {
    // As many rows as stay in the first-level cache until all their parts are there.
    const auto block = static_cast<int64_t>((8 << 10) / row_bytes_ + 1);
    const int64_t end = rows_ * (task + 1) / tasks;
    for (int64_t row = rows_ * task / tasks; row < end; row += block) {
      char* to = output_->data + row * row_bytes_;
      for (const auto& [buffer, bytes] : parts_) {
        const char* const from = buffer->data + row * bytes;
        const size_t run = bytes;
        const size_t pitch = row_bytes_;
        for (int64_t at = 0, count = std::min(block, end - row); at < count; ++at)
          CopyRun(from + at * run, to + at * pitch, run);
        to += bytes;
      }
    }
    return absl::OkStatus();
  }

 private:
  struct Part {
    const Buffer* buffer;
    size_t bytes;  // In each row.
  };

  int64_t rows_;  // One for each position in the axes before the joined one.
  size_t row_bytes_ = 0;
  std::vector<Part> parts_;
  const Buffer* output_;
};

}  // namespace

bool CanConcatenate(const graph::Node& node) {
  const graph::Value output = node.output();
  const bool only_moves = node.code() == kTfLiteBuiltinPack ||
                          (node.code() == kTfLiteBuiltinConcatenation &&
                           node.options<TfLiteConcatenationParams>().activation == kTfLiteActNone);
  const int bits = only_moves ? BitsPerElement(output.type()) : 0;
  if (bits == 0 || bits % 8 != 0) return false;
  for (int position = 0; position < node.input_count(); ++position) {
    const graph::Value input = node.input(position);
    if (input.elements() == 0 || !SameTypeAndQuantization(input, output)) {
      return false;
    }
  }
  return true;
}

std::unique_ptr<Stage> MakeConcatenation(const graph::Node& node, int threads, Operands& operands) {
  return std::make_unique<Concatenation>(node, threads, operands);
}

}  // namespace gearbox::cpu
