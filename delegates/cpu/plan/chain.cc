// A task computes one band of rows of the chain's last layer. It works backwards to find which rows
// each earlier layer must give, and then runs the layers forwards on just those. Rows between
// layers go into rings in the thread's scratch memory. Neighbouring bands share some rows, which a
// thread that takes them in order finds still in its rings.

#include "delegates/cpu/plan/chain.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"

namespace gearbox::cpu {
namespace {

// Part `index` of `parts` nearly equal ones. Steps are counted from the top of each image, so that
// results do not depend on `parts`.
Range PartOfRows(const Layer& layer, int index, int parts) {
  const int step = layer.traits.row_step;
  const int64_t per_image = DivideUp(layer.output.height, step);
  const auto edge = [&](int at) {
    const int64_t steps = layer.output.batch * per_image * at / parts;
    return static_cast<int>(steps / per_image * layer.output.height + steps % per_image * step);
  };
  return {edge(index), edge(index + 1)};
}

class Chain : public Stage {
 public:
  Chain(Layers layers, Division division, const Buffer* input, const Buffer* output,
        const ImageRanges* ranges)
      : layers_(std::move(layers)),
        last_(static_cast<int>(layers_.size()) - 1),
        by_channels_(division.by_channels),
        input_(input),
        output_(output),
        ranges_(ranges) {
    tasks = division.tasks;
    for (const auto& layer : layers_) {
      absl::StrAppend(&name, name.empty() ? "" : " + ", layer->traits.name);
    }
  }

  bool Prepare(graph::WeightStore& store) {
    for (int link = 0; link < last_; ++link) {
      Layer& from = *layers_[link];
      Layer& to = *layers_[link + 1];
      // After an epilogue, the two differ in their zero points.
      if (from.epilogue.empty()) from.output.format = to.input.format = LinkFormat(from, to);
    }
    for (int task = 0; last_ > 0 && task < tasks; ++task) {
      const Needs needs = NeedsOf(task);
      for (int link = 0; link < last_; ++link) {
        rings_[link].rows = std::max(rings_[link].rows, needs[link].size());
      }
    }
    for (int link = 0; link < last_; ++link) {
      rings_[link].offset = rings_bytes_;
      rings_bytes_ += AlignedWithSlack(rings_[link].rows * layers_[link]->output.row_bytes());
    }
    for (const auto& layer : layers_) {
      if (!layer->Prepare(store)) return false;
      scratch_bytes = std::max(scratch_bytes, rings_bytes_ + layer->scratch_bytes);
    }
    return true;
  }

  absl::Status Run(int task, bool resumes, char* scratch) override {
    Needs rows = NeedsOf(task);
    if (resumes && last_ > 0) {
      // The rings still hold the rows that this band shares with the one before.
      const Needs done = NeedsOf(task - 1);
      for (int link = 0; link < last_; ++link)
        rows[link].begin = std::max(rows[link].begin, done[link].end);
    }
    Rows from = Whole(*input_, layers_.front()->input);
    for (int index = 0; index <= last_; ++index) {
      const Layer& layer = *layers_[index];
      const Ring& ring = rings_[index];
      const Rows to = index == last_
                          ? Whole(*output_, layer.output)
                          : Rows{scratch + ring.offset, layer.output.row_bytes(), ring.rows};
      const Range channels =
          by_channels_ ? PartOfChannels(layer, task, tasks) : Range{0, layer.output.channels};
      const Job job = {from, to, rows[index], channels, scratch + rings_bytes_};
      if (layer.quantizes_images()) {
        RunByImages(layer, job);
      } else if (job.rows.size() > 0) {
        layer.Run(job);
      }
      from = to;
    }
    return absl::OkStatus();
  }

 private:
  // The rows of each layer's output that a task depends on.
  using Needs = std::array<Range, kLongestChain>;

  struct Ring {
    size_t offset = 0;
    int rows = 1;
  };

  static Rows Whole(const Buffer& buffer, const Image& image) {
    return {buffer.data, image.row_bytes(), image.rows()};
  }

  void RunByImages(const Layer& layer, Job job) const {
    for (const int end = job.rows.end; job.rows.begin < end; job.rows.begin = job.rows.end) {
      const int image = job.rows.begin / layer.output.height;
      const compute::Quantization quantization = ranges_->QuantizationOf(image);
      job.rows.end = std::min(end, (image + 1) * layer.output.height);
      job.quantization = &quantization;
      layer.Run(job);
    }
  }

  Needs NeedsOf(int task) const {
    const Layer& end = *layers_.back();
    Needs needs = {};
    needs[last_] = by_channels_ ? Range{0, end.output.rows()} : PartOfRows(end, task, tasks);
    // A window that lies wholly in the padding needs nothing.
    for (int index = last_; index > 0 && needs[index].size() > 0; --index) {
      needs[index - 1] = layers_[index]->InputRows(needs[index]);
    }
    return needs;
  }

  Layers layers_;
  int last_;
  bool by_channels_;
  const Buffer* input_;
  const Buffer* output_;
  const ImageRanges* ranges_;
  std::array<Ring, kLongestChain> rings_;
  size_t rings_bytes_ = 0;  // They come first in the scratch, and the running layer's own follows.
};

}  // namespace

compute::Format LinkFormat(const Layer& from, const Layer& to) {
  const compute::Format stored = from.output.format;
  // Epilogues work on bytes as the model stores them.
  if (!from.output.is_bytes() || !from.epilogue.empty() || !to.traits.wanted_input) return stored;
  const bool wants_bytes = to.traits.wanted_input == compute::Encoding::kInt8;
  if (from.traits.outputs < (wants_bytes ? Layer::Outputs::kAnyBytes : Layer::Outputs::kAny))
    return stored;
  return {*to.traits.wanted_input, wants_bytes ? compute::kProductFlip : uint8_t{0},
          stored.zero_point};
}

std::unique_ptr<Stage> MakeChain(Layers layers, Division division, const Buffer* input,
                                 const Buffer* output, const ImageRanges* ranges,
                                 graph::WeightStore& store) {
  auto chain = std::make_unique<Chain>(std::move(layers), division, input, output, ranges);
  if (!chain->Prepare(store)) return nullptr;
  return chain;
}

}  // namespace gearbox::cpu
