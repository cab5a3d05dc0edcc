// Concatenation of tensors that need no conversion. The output is a series of rows, each made of
// one run of bytes from each input. It is written in order, a block of rows at a time, so each
// cache line is filled at once and by one thread. A pass for each input would visit every line
// several times.

#include "delegates/cpu/stages/concatenation.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "runtime/c/builtin_op_data.h"

namespace gearbox::cpu {
namespace {

// Copies `count` runs of `bytes` that lie side by side in `from` and `stride` apart in `to`.
void Spread(const char* from, size_t bytes, int64_t count, size_t stride, char* to) {
  constexpr size_t kVector = 16;
  for (; count > 0; --count, from += bytes, to += stride) {
    if (bytes < kVector || bytes > 8 * kVector) {
      std::memcpy(to, from, bytes);
      continue;
    }
    // A call would cost more than such a copy.
    for (size_t at = 0;; at = std::min(at + kVector, bytes - kVector)) {
      std::memcpy(to + at, from + at, kVector);
      if (at == bytes - kVector) break;
    }
  }
}

class Concatenation : public Stage {
 public:
  Concatenation(const graph::Node& node, int threads, Buffers& buffers) {
    const int axis = node.options<TfLiteConcatenationParams>().axis;
    const graph::Value output = node.output();
    rows_ = output.shape().Product(0, axis < 0 ? axis + output.rank() : axis);
    for (int position = 0; position < node.input_count(); ++position) {
      const graph::Value input = node.input(position);
      parts_.push_back({buffers.Read(input), BytesFor(input.type(), input.elements() / rows_)});
      row_bytes_ += parts_.back().bytes;
    }
    output_ = buffers.Write(output);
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
        Spread(buffer->data + row * bytes, bytes, std::min(block, end - row), row_bytes_, to);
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
  if (node.code() != kTfLiteBuiltinConcatenation) return false;
  const graph::Value output = node.output();
  if (node.options<TfLiteConcatenationParams>().activation != kTfLiteActNone ||
      BitsPerElement(output.type()) % 8 != 0) {
    return false;
  }
  for (int position = 0; position < node.input_count(); ++position) {
    const graph::Value input = node.input(position);
    if (input.is_constant() || input.elements() == 0 || !SameTypeAndQuantization(input, output)) {
      return false;
    }
  }
  return true;
}

std::unique_ptr<Stage> MakeConcatenation(const graph::Node& node, int threads, Buffers& buffers) {
  return std::make_unique<Concatenation>(node, threads, buffers);
}

}  // namespace gearbox::cpu
