// Rearranges weights of any type for the inner loops, once if they cannot change.

#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "base/pages.h"
#include "compute/portable.h"
#include "runtime/c/views/tensor_view.h"
#include "runtime/kernels/framework/op.h"
#include "runtime/kernels/linear/arithmetic.h"
#include "runtime/kernels/linear/scratch.h"

namespace gearbox::kernels {

using compute::Multiply;
using compute::PackedMatrix;

// How many rows to multiply at once, so that they and their sums stay in the cache.
int64_t RowsPerBlock(const PackedMatrix& weights, int64_t total_rows);

// The value at `index` of integer data of up to 16 bits.
int IntegerAt(TfLiteType type, const void* data, int64_t index);

// A tensor seen as a series of depth-by-columns matrices. With groups, each item of the series has
// one matrix for each group, and those are numbered consecutively.
struct WeightLayout {
  struct Axis {
    int64_t size;
    int64_t stride;  // In elements.
  };

  int64_t count() const { return matrices.size * groups.size; }

  Axis matrices;
  Axis columns;
  Axis depth;
  Axis groups = {1, 0};
};

class PackedWeights {
 public:
  // For Prepare. Weights that can change are packed into working memory on each run.
  void Plan(TensorView weights, Arithmetic arithmetic, const WeightLayout& layout,
            ScratchPlan& scratch);

  // For Invoke.
  absl::Status Pack(const Op& op, TensorView weights);

  // The data is there only after Pack.
  PackedMatrix matrix(int64_t index = 0) const {
    PackedMatrix result = first_;
    if (index != 0) result.data += index * first_.bytes();
    return result;
  }

 private:
  // Room for weights that must become floats or bytes before they are packed.
  int64_t ConvertedBytes(TensorView weights) const;
  absl::Status PackToKeep(const Op& op, TensorView weights);
  void PackInto(const Op& op, TensorView weights, char* converted, char* packed) const;

  Arithmetic arithmetic_ = Arithmetic::kFloat;
  WeightLayout layout_ = {};
  PackedMatrix first_;
  bool keep_ = false;
  AlignedPtr<char> kept_;
  const void* kept_source_ = nullptr;
  ScratchArray<char> transient_;
  ScratchArray<char> converted_;  // Only for weights that can change.
  ScratchArray<char> dense_;      // Sparse weights are expanded before they are packed.
};

}  // namespace gearbox::kernels
