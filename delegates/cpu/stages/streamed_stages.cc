#include "delegates/cpu/stages/streamed_stages.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace gearbox::cpu {
namespace {

// A shorter task would lose too much at its start, where no weights are on their way yet.
constexpr int64_t kTaskCycles = 200'000;

class RowPreparation : public Stage {
 public:
  RowPreparation(const PreparedRows& rows, int threads, const Buffer* input, const Buffer* prepared)
      : rows_(rows), input_(input), prepared_(prepared) {
    name = "PrepareRows";
    scratch_bytes = rows.scratch_bytes();
    if (rows.has_panels()) tasks = std::min(threads, rows.pieces());
  }

  absl::Status Run(int task, bool /*resumes*/, char* scratch) override {
    const int64_t pieces = rows_.pieces();
    for (int64_t piece = pieces * task / tasks; piece < pieces * (task + 1) / tasks; ++piece) {
      rows_.Prepare(reinterpret_cast<const float*>(input_->data), static_cast<int>(piece), scratch,
                    prepared_->data);
    }
    return absl::OkStatus();
  }

 private:
  PreparedRows rows_;
  const Buffer* input_;
  const Buffer* prepared_;
};

class StreamedProducts : public Stage {
 public:
  StreamedProducts(std::vector<StreamedOutput> outputs, int threads, const Buffer* prepared)
      : outputs_(std::move(outputs)), prepared_(prepared) {
    int64_t cycles = 0;
    for (const auto& [layer, buffer] : outputs_) {
      absl::StrAppend(&name, name.empty() ? "" : " + ", layer->traits.name);
      scratch_bytes = std::max(scratch_bytes, layer->scratch_bytes);
      cycles += layer->traits.cycles;
    }
    if (threads == 1 || cycles < kLeastSharedCycles) return;
    // Several tasks each let a quick thread relieve a slow one.
    tasks = threads * static_cast<int>(std::clamp<int64_t>(cycles / threads / kTaskCycles, 1, 8));
  }

  absl::Status Run(int task, bool /*resumes*/, char* scratch) override {
    for (const auto& [layer, buffer] : outputs_) {
      const Image& image = layer->output;
      layer->Run({{prepared_->data, 0, 1},
                  {buffer->data, image.row_bytes(), image.rows()},
                  {0, image.rows()},
                  PartOfChannels(*layer, task, tasks),
                  scratch});
    }
    return absl::OkStatus();
  }

 private:
  std::vector<StreamedOutput> outputs_;
  const Buffer* prepared_;
};

}  // namespace

std::unique_ptr<Stage> MakeRowPreparation(const PreparedRows& rows, int threads,
                                          const Buffer* input, const Buffer* prepared) {
  return std::make_unique<RowPreparation>(rows, threads, input, prepared);
}

std::unique_ptr<Stage> MakeStreamedProducts(std::vector<StreamedOutput> outputs, int threads,
                                            const Buffer* prepared) {
  return std::make_unique<StreamedProducts>(std::move(outputs), threads, prepared);
}

}  // namespace gearbox::cpu
