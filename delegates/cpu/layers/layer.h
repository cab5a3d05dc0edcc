// A layer computes some rows of its output from some rows of its input. Because it can work a band
// at a time, several layers can pass their rows on while those are still in the cache.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "compute/kernels.h"
#include "delegates/cpu/layers/epilogue.h"
#include "delegates/cpu/layers/image.h"
#include "delegates/graph/cache/weight_store.h"

namespace gearbox::cpu {

struct Job {
  Rows input;
  Rows output;
  Range rows;      // Of the output.
  Range channels;  // All of them, unless the layer has a channel_step.
  char* scratch;   // Aligned, and this thread's alone.
  // For a layer that quantises images. Its jobs then keep within one.
  const compute::Quantization* quantization = nullptr;
};

// How a dynamic-range convolution turns its float input into 8-bit numbers.
enum class ImageQuantizing : uint8_t { kNone, kSymmetric, kAsymmetric };

// Brings `count` numbers of a job's input, which has `format`, into the form that a kernel wants.
inline void ConvertInput(const compute::Kernels& kernels, const Job& job, compute::Format format,
                         const void* from, int64_t count, compute::Encoding to, void* out) {
  if (to == compute::Encoding::kBFloat16) {
    return kernels.bfloat16->narrow(static_cast<const float*>(from), count, out);
  }
  if (to == compute::Encoding::kFloat16) {
    return kernels.narrow_to_halves(static_cast<const float*>(from), count,
                                    static_cast<uint16_t*>(out));
  }
  if (job.quantization == nullptr) return kernels.recode(from, format, count, to, out);
  kernels.quantize(static_cast<const float*>(from), count, *job.quantization, to, out);
}

class Layer {
 public:
  // The formats in which it can write quantised numbers.
  enum class Outputs : uint8_t { kAsStored, kAnyBytes, kAny };

  // What the planner needs to know, before any weight is read.
  struct Traits {
    const char* name = "";
    int64_t cycles = 0;  // A rough estimate.
    int64_t weight_bytes = 0;
    // What suits it best, if its input is quantised and comes from another layer. Without one, it
    // takes bytes as the model stores them.
    std::optional<compute::Encoding> wanted_input;
    Outputs outputs = Outputs::kAsStored;
    int row_step = 1;          // It works best on a multiple of this many rows.
    int channel_step = 0;      // If positive, a job may start at a multiple of this.
    bool is_streamed = false;  // It is a StreamedLayer, which joins no chain.
    // If it does, it needs all of its input before it can start.
    ImageQuantizing image_quantizing = ImageQuantizing::kNone;
  };

  virtual ~Layer() = default;

  bool quantizes_images() const { return traits.image_quantizing != ImageQuantizing::kNone; }

  // The rows of the input that `rows` of the output depend on.
  virtual Range InputRows(Range rows) const { return rows; }
  // Packs weights and sets scratch_bytes, once formats are final. False if memory runs out.
  virtual bool Prepare(graph::WeightStore& /*store*/) { return true; }
  // Several threads may call it at once.
  virtual void Run(const Job& job) const = 0;

  // The planner may change the format of a quantised image that only layers see.
  Image input;
  Image output;
  Epilogue epilogue;
  Traits traits;
  size_t scratch_bytes = 0;

 protected:
  Layer(const compute::Kernels& kernels, const Image& from, const Image& to)
      : input(from), output(to), epilogue(kernels, to), kernels_(kernels) {}

  // Adds to scratch_bytes, and returns the offset of the new part.
  size_t ReserveScratch(size_t bytes) {
    const size_t offset = scratch_bytes;
    scratch_bytes += AlignedWithSlack(bytes);
    return offset;
  }

  const compute::Kernels& kernels_;
};

// Part `index` of `parts` nearly equal ones. Each is empty or has at least one whole step, unless
// the layer has none.
inline Range PartOfChannels(const Layer& layer, int index, int parts) {
  const int step = layer.traits.channel_step;
  const int64_t steps = layer.output.channels / step;
  const auto edge = [&](int at) {
    return at == parts ? layer.output.channels : static_cast<int>(steps * at / parts) * step;
  };
  return {edge(index), edge(index + 1)};
}

// For layers that treat each pixel alone: calls visit(input, output, first_pixel, pixels) for runs
// of at most `most_pixels` that are contiguous on both sides.
template <typename Visit>
void ForEachRun(const Layer& layer, const Job& job, int64_t most_pixels, const Visit& visit) {
  const int width = layer.output.width;
  for (int row = job.rows.begin; row < job.rows.end;) {
    const int rows =
        std::min({job.rows.end - row, job.input.RunFrom(row), job.output.RunFrom(row)});
    const int64_t total = int64_t{rows} * width;
    for (int64_t done = 0; done < total;) {
      const int64_t pixels = EvenShare(total - done, most_pixels);
      visit(job.input.At(row) + done * layer.input.pixel_bytes(),
            job.output.At(row) + done * layer.output.pixel_bytes(), int64_t{row} * width + done,
            static_cast<int>(pixels));
      done += pixels;
    }
    row += rows;
  }
}

}  // namespace gearbox::cpu
