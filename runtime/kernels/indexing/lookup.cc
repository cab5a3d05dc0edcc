// Lookups by key, and weighted sums of embeddings.

#include <algorithm>
#include <cmath>
#include <vector>

#include "runtime/kernels/arrays/elements.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"

namespace gearbox::kernels {
namespace {

// Finds each query among sorted keys, and gives that row of the values, or zeros. A second output
// says which were found.
class HashtableLookup final : public Kernel {
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(RequireType("the list of queries", op.input(0), kTfLiteInt32));
    GEARBOX_RETURN_IF_ERROR(RequireType("the list of keys", op.input(1), kTfLiteInt32));
    GEARBOX_RETURN_IF_ERROR(RequireType("the output of hits", op.output(1), kTfLiteUInt8));
    return RequireOutputType(op, op.input(2).type());
  }

  absl::Status Prepare(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckRank("the list of queries", op.input(0), 1));
    GEARBOX_RETURN_IF_ERROR(CheckRank("the table", op.input(2), 1, kMaxRank));
    Shape shape = op.input(2).shape();
    GEARBOX_RETURN_IF_ERROR(CheckShape("the list of keys", op.input(1), {shape[0]}));
    shape[0] = op.input(0).dim(0);
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(1, {shape[0]}));
    return op.SetOutputShape(shape);
  }

  absl::Status Invoke(Op& op) override {
    const int32_t* keys = op.input(1).data<int32_t>();
    const int32_t* end = keys + op.input(1).elements();
    if (!are_sorted_) {
      const int32_t* fault = std::is_sorted_until(keys, end);
      if (fault != end) return Invalid("the keys are not sorted, at position ", fault - keys);
      are_sorted_ = NeverChanges(op.input(1));
    }
    ElementReader table;
    ElementWriter rows;
    GEARBOX_RETURN_IF_ERROR(table.Open(op.input(2)));
    GEARBOX_RETURN_IF_ERROR(rows.Open(op.output()));
    const Shape shape = op.output().shape();
    const int64_t bytes = shape.Product(1, shape.rank()) * ElementWidth(op.output().type());
    for (int64_t i = 0; i < shape[0]; ++i) {
      const int32_t query = op.input(0).data<int32_t>()[i];
      const int32_t* found = std::lower_bound(keys, end, query);
      const bool is_hit = found != end && *found == query;
      op.output(1).data<uint8_t>()[i] = is_hit ? 1 : 0;
      if (is_hit) {
        std::copy_n(table.data() + (found - keys) * bytes, bytes, rows.data() + i * bytes);
      } else {
        std::fill_n(rows.data() + i * bytes, bytes, 0);
      }
    }
    return rows.Close();
  }

  bool are_sorted_ = false;
};

// The ids and weights are the values of a sparse tensor. Its last axis is summed away: each entry
// adds its weighted row of the table to the bag that its other coordinates name.
class EmbeddingLookupSparse final : public Kernel {
  enum Input : uint8_t { kIds, kIndices, kDenseShape, kWeights, kTable };

  // What a bag is divided by, for a mean or before its square root.
  struct Divisor {
    float sum;
    bool is_used;
  };

  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckIndexInputs(op, {kIds, kIndices, kDenseShape}));
    GEARBOX_RETURN_IF_ERROR(RequireType("the list of weights", op.input(kWeights), kTfLiteFloat32));
    return RequireOutputType(op, kTfLiteFloat32);
  }

  absl::Status Prepare(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckRank("the list of ids", op.input(kIds), 1));
    GEARBOX_RETURN_IF_ERROR(CheckRank("the dense shape", op.input(kDenseShape), 1));
    GEARBOX_RETURN_IF_ERROR(CheckRank("the table", op.input(kTable), 2, kMaxRank));
    const int64_t entries = op.input(kIds).dim(0);
    const int64_t rank = op.input(kDenseShape).dim(0);
    if (rank == 0) return Invalid("the dense shape is empty");
    GEARBOX_RETURN_IF_ERROR(CheckShape("the list of weights", op.input(kWeights), {entries}));
    GEARBOX_RETURN_IF_ERROR(
        CheckShape("the tensor of indices", op.input(kIndices), {entries, rank}));
    if (!op.CanRead({kDenseShape})) return op.DeferShapes();
    const std::vector<int64_t> dense = op.input(kDenseShape).ReadIntegers();
    bags_ = Shape(absl::MakeConstSpan(dense).first(dense.size() - 1));
    Shape shape = bags_;
    AppendDims(op.input(kTable).shape(), 1, op.input(kTable).rank(), shape);
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(shape));
    return op.RequestScratch(bags_.elements() * int64_t{sizeof(Divisor)});
  }

  absl::Status Invoke(Op& op) override {
    const TfLiteCombinerType combiner = op.options<TfLiteEmbeddingLookupSparseParams>().combiner;
    const TensorView table = op.input(kTable);
    GEARBOX_RETURN_IF_ERROR(At("the ids", CheckIndices(op.input(kIds), table.dim(0))));
    const int64_t length = table.shape().Product(1, table.rank());
    const IndexReader ids(op.input(kIds));
    const IndexReader indices(op.input(kIndices));
    auto* output = op.output().data<float>();
    auto* divisors = op.scratch<Divisor>();
    std::fill_n(output, op.output().elements(), 0.0F);
    std::fill_n(divisors, bags_.elements(), Divisor{0, false});
    for (int64_t entry = 0; entry < op.input(kIds).dim(0); ++entry) {
      GEARBOX_ASSIGN_OR_RETURN(const int64_t bag, FlattenIndex(indices, entry * (bags_.rank() + 1),
                                                               bags_.rank(), bags_));
      const float weight = op.input(kWeights).data<float>()[entry];
      const float* row = table.data<float>() + ids[entry] * length;
      for (int64_t i = 0; i < length; ++i) output[bag * length + i] += weight * row[i];
      divisors[bag].sum += combiner == kTfLiteCombinerTypeMean ? weight : weight * weight;
      divisors[bag].is_used = combiner != kTfLiteCombinerTypeSum;
    }
    for (int64_t bag = 0; bag < bags_.elements(); ++bag) {
      const auto [sum, is_used] = divisors[bag];
      const float divisor = combiner == kTfLiteCombinerTypeMean ? sum : std::sqrt(sum);
      for (int64_t i = 0; is_used && i < length; ++i) output[bag * length + i] /= divisor;
    }
    return absl::OkStatus();
  }

  Shape bags_;
};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(HASHTABLE_LOOKUP, Signature().Inputs(3).Outputs(2).Types(kMovableTypes, 2),
               HashtableLookup)
GEARBOX_KERNEL(EMBEDDING_LOOKUP_SPARSE,
               Signature().Inputs(5).Types({kTfLiteFloat32}, 4).With(Signature::kOptions),
               EmbeddingLookupSparse)
