// The matrix products of a row program.

#pragma once

#include <cstdint>
#include <vector>

#include "compute/kernels.h"
#include "delegates/cpu/plan/workers.h"
#include "delegates/graph/cache/weight_store.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu::rows {

// Rows times up to four filters of one shape, [columns, depth], whose results lie side by side.
struct ProductSpec {
  // What the input is, and how each row of floats is quantised if the filters are int8.
  enum Input : uint8_t {
    kFloats,      // As for the engine's fully connected ops.
    kSymmetric,   // These two are as for the plain CPU kernels.
    kAsymmetric,  //
    kBytes,       // Int8. The results are int32 sums, unless there is a node.
  };

  bool IsSupported() const;
  int depth() const { return filters[0].dim(1); }
  int columns() const { return count * filters[0].dim(0); }
  // About how long one call takes.
  int64_t Cycles() const;
  // Only for products of one filter.
  bool operator==(const ProductSpec& other) const;

  Input input;
  int count;
  graph::Value filters[4];
  graph::Value biases[4];   // Optional.
  int zero_point;           // For kBytes.
  const graph::Node* node;  // If given, a fully connected op that says how to rescale the sums.

  // A call takes `rows` from each of up to `steps` steps. The two distances are in bytes.
  int rows;
  int steps;
  int stride;
  int step;
};

class Product {
 public:
  // `workers` may be null. Returns false if memory runs out.
  bool Prepare(const compute::Kernels& kernels, const ProductSpec& spec, Workers* workers,
               graph::WeightStore& store);
  size_t scratch_bytes() const { return scratch_bytes_; }
  int steps() const { return steps_; }
  bool is_shared() const { return workers_ != nullptr; }

  // `out` is dense, and has a vector of padding.
  void Run(const char* in, int rows, compute::Limits limits, char* out, char* scratch);

 private:
  bool Pack(const ProductSpec& spec, graph::WeightStore& store);
  bool PackFilters(const ProductSpec& spec, char* packed) const;
  void ReadScaling(const ProductSpec& spec);
  void Quantize(const char* in, int rows, char* scratch) const;
  void Sum(const compute::GemmParams& gemm) const;
  void RunPiece(compute::GemmParams gemm, int piece, int thread, char* scratch) const;

  const compute::Kernels* kernels_ = nullptr;
  Workers* workers_ = nullptr;
  ProductSpec::Input input_ = ProductSpec::kFloats;
  compute::Encoding left_ = compute::Encoding::kFloat32;
  int zero_point_ = 0;
  int depth_ = 0;
  int packed_depth_ = 0;
  int columns_ = 0;
  int steps_ = 1;
  int pieces_ = 1;  // For each thread.
  bool is_dense_ = false;
  bool goes_backward_ = false;

  const char* weights_ = nullptr;
  // These are by column, and padded.
  const int32_t* weight_sums_ = nullptr;
  std::vector<int32_t> first_sums_;
  std::vector<float> bias_;
  std::vector<float> scales_;
  compute::Rescaling rescaling_;  // It has scales if the results are bytes.
  // Of the rows in the input, and then in the quantised copy, which begins the scratch.
  std::vector<int32_t> offsets_;
  size_t row_scales_at_ = 0;
  size_t sums_at_ = 0;
  size_t widened_at_ = 0;
  size_t widened_bytes_ = 0;  // For each thread.
  size_t scratch_bytes_ = 0;
};

}  // namespace gearbox::cpu::rows
