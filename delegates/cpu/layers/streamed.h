// A fully connected op on floats that reads its weights where the model stores them.
//
// Nothing is packed, so the layer is ready at once and takes no memory beside the model's file,
// which all signatures and processes share. Its input is prepared instead, in a stage of its own.

#pragma once

#include <memory>
#include <vector>

#include "delegates/cpu/layers/layer.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu {

// The input of such a layer, in the form that its kernels read. A few rows are each quantised and
// split into planes. More are quantised and packed into panels.
class PreparedRows {
 public:
  PreparedRows(const compute::Kernels& kernels, int rows, int depth, compute::Encoding encoding,
               compute::Encoding weights);

  bool operator==(const PreparedRows& other) const;

  int rows() const { return rows_; }
  compute::Encoding encoding() const { return encoding_; }
  bool has_panels() const;
  bool has_wide_steps() const;  // If it has panels.
  // The input already has this form, and needs no preparing.
  bool is_input() const {
    return !has_panels() && encoding_ == compute::Encoding::kFloat32 && planes_ == 1;
  }
  size_t bytes() const;
  int panel_rows() const { return compute::UsualPanel(kernels_.lanes) * kernels_.lanes; }

  // Preparing goes by pieces, which threads can share.
  int pieces() const { return has_panels() ? padded_rows_ / kernels_.lanes : rows_; }
  size_t scratch_bytes() const { return AlignedWithSlack(kernels_.lanes * row_bytes_); }
  void Prepare(const float* input, int piece, char* scratch, char* prepared) const;

  // A row, or the panel that it begins.
  const char* At(const char* prepared, int row) const { return prepared + row * row_bytes_; }
  // Unless the encoding is floats.
  const float* Steps(const char* prepared, int row) const {
    return reinterpret_cast<const float*>(At(prepared, padded_rows_)) + row;
  }
  const float* ZeroPoints(const char* prepared, int row) const {
    return Steps(prepared, row) + padded_rows_;
  }

 private:
  const compute::Kernels& kernels_;
  int rows_;
  int depth_;
  compute::Encoding encoding_;
  int planes_;
  int padded_rows_;
  size_t row_bytes_;
};

// A job's input is the prepared rows, and its rows are all of them.
class StreamedLayer : public Layer {
 public:
  // Null if the kernels cannot take the node. It checks all that it assumes.
  static std::unique_ptr<StreamedLayer> Make(const compute::Kernels& kernels,
                                             const graph::Node& node);

  StreamedLayer(const compute::Kernels& kernels, const graph::Node& node, compute::Encoding left,
                compute::Encoding type);

  const PreparedRows& rows() const { return rows_; }

  bool Prepare(graph::WeightStore& store) override;
  void Run(const Job& job) const override;

 private:
  compute::Matrix MatrixFor(const Job& job, Range chunk) const;
  void MultiplyRows(const Job& job, Range chunk) const;
  void MultiplyPanels(const Job& job, Range rows, Range chunk) const;
  const float* WeightSums(compute::Matrix matrix, Range chunk) const;

  graph::Value filter_;  // These two are valid until Prepare returns.
  graph::Value bias_value_;
  PreparedRows rows_;
  compute::Limits limits_;
  compute::Matrix matrix_;
  std::vector<float> own_scales_;
  const float* bias_ = nullptr;

  // Beside bytes. A column's sum is made when it is first needed, by the task that has the
  // column, and is NaN until then.
  mutable std::vector<float> weight_sums_;
  std::vector<uint8_t> ones_;

  // In the scratch.
  size_t block_scales_at_ = 0;
  size_t unpacked_at_ = 0;
  size_t sums_at_ = 0;
};

}  // namespace gearbox::cpu
