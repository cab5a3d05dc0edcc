// Ops that read the slices that a tensor of indices names.
//
// Each sees its table as a list of equal, contiguous slices, and appends the chosen ones to the
// output as bytes, so the type matters only through its width. Indices are data, so each run checks
// them before it reads through them. A quantised embedding table is dequantised only in the rows
// that are looked up, since the whole table may be very large.

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/short_copy.h"
#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/arrays/elements.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/arrays/scale_runs.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"

namespace gearbox::kernels {
namespace {

// Appends slices of a table, all of one length, to an output of the same type.
class SliceCopier {
 public:
  absl::Status Open(TensorView table, int64_t length, TensorView output) {
    table_ = table;
    length_ = length;
    bytes_ = length * ElementWidth(table.type());
    // A packed table may be large, so only the slices that are read get unpacked.
    packed_ = kPackedTypes.contains(table.type());
    if (!packed_) GEARBOX_RETURN_IF_ERROR(reader_.Open(table));
    GEARBOX_RETURN_IF_ERROR(writer_.Open(output));
    next_ = writer_.data();
    return absl::OkStatus();
  }

  void Append(int64_t slice) {
    if (packed_) {
      UnpackIntegers(table_.type(), table_.data<void>(), slice * length_, length_, next_);
    } else {
      ShortCopy(reader_.data() + slice * bytes_, next_, bytes_);
    }
    next_ += bytes_;
  }

  // Appends slice `base + positions[i]` for each of `count` from `first` on.
  void Append(int64_t base, IndexReader positions, int64_t first, int64_t count) {
    if (!packed_ && bytes_ == 1) return AppendShort<1>(base, positions, first, count);
    if (!packed_ && bytes_ == 4) return AppendShort<4>(base, positions, first, count);
    for (int64_t i = first; i < first + count; ++i) Append(base + positions[i]);
  }

  absl::Status Close() { return writer_.Close(); }

 private:
  template <int kBytes>
  void AppendShort(int64_t base, IndexReader positions, int64_t first, int64_t count) {
    const char* from = reader_.data() + base * kBytes;
    char* to = std::exchange(next_, next_ + count * kBytes);
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(to + i * kBytes, from + positions[first + i] * kBytes, kBytes);
    }
  }

  TensorView table_;
  int64_t length_ = 0;
  int64_t bytes_ = 0;
  bool packed_ = false;
  ElementReader reader_;
  ElementWriter writer_;
  char* next_ = nullptr;
};

// The first `batch_axes` axes are shared between the table and the indices.
absl::Status Gather(TensorView table, TensorView indices, int batch_axes, int axis,
                    TensorView output) {
  const Shape shape = table.shape();
  GEARBOX_RETURN_IF_ERROR(CheckIndices(indices, shape[axis]));
  SliceCopier copier;
  GEARBOX_RETURN_IF_ERROR(copier.Open(table, shape.Product(axis + 1, shape.rank()), output));
  const IndexReader positions(indices);
  const int64_t planes = output.elements() == 0 ? 0 : shape.Product(0, axis);
  const int64_t planes_per_batch = shape.Product(batch_axes, axis);
  const int64_t count = indices.shape().Product(batch_axes, indices.rank());
  for (int64_t plane = 0; plane < planes; ++plane) {
    copier.Append(plane * shape[axis], positions, plane / planes_per_batch * count, count);
  }
  return copier.Close();
}

struct GatheringKernel : Kernel {
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckIndexInputs(op, {1}));
    return RequireOutputType(op, op.input(0).type());
  }
};

class GatherKernel : public GatheringKernel {
 public:
  absl::Status Prepare(Op& op) override {
    const auto& options = op.options<TfLiteGatherParams>();
    const Shape table = op.input(0).shape();
    const Shape indices = op.input(1).shape();
    GEARBOX_ASSIGN_OR_RETURN(axis_, ResolveAxis(options.axis, table.rank()));
    batch_axes_ = options.batch_dims + (options.batch_dims < 0 ? indices.rank() : 0);
    if (batch_axes_ < 0 || batch_axes_ > std::min(axis_, indices.rank()) ||
        !std::equal(indices.begin(), indices.begin() + batch_axes_, table.begin())) {
      return Invalid("shapes ", table, " and ", indices, " do not share ", options.batch_dims,
                     " batch dimensions before axis ", axis_);
    }
    Shape shape;
    AppendDims(table, 0, axis_, shape);
    AppendDims(indices, batch_axes_, indices.rank(), shape);
    AppendDims(table, axis_ + 1, table.rank(), shape);
    return op.SetOutputShape(shape);
  }

  absl::Status Invoke(Op& op) override {
    return Gather(op.input(0), op.input(1), batch_axes_, axis_, op.output());
  }

 private:
  int axis_ = 0;
  int batch_axes_ = 0;
};

class GatherNdKernel : public GatheringKernel {
 public:
  absl::Status Prepare(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckRank("the tensor of indices", op.input(1), 1, kMaxRank));
    const Shape table = op.input(0).shape();
    const Shape indices = op.input(1).shape();
    if (indices.last() > table.rank()) {
      return Invalid("indices of ", indices.last(), " coordinates do not fit shape ", table);
    }
    Shape shape = RemoveDim(indices, indices.rank() - 1);
    count_ = shape.elements();
    depth_ = static_cast<int>(indices.last());
    AppendDims(table, depth_, table.rank(), shape);
    return op.SetOutputShape(shape);
  }

  absl::Status Invoke(Op& op) override {
    const Shape table = op.input(0).shape();
    const IndexReader indices(op.input(1));
    const int64_t length = table.Product(depth_, table.rank());
    SliceCopier copier;
    GEARBOX_RETURN_IF_ERROR(copier.Open(op.input(0), length, op.output()));
    for (int64_t i = 0; i < count_ && length > 0; ++i) {
      GEARBOX_ASSIGN_OR_RETURN(const int64_t slice,
                               FlattenIndex(indices, i * depth_, depth_, table));
      copier.Append(slice);
    }
    return copier.Close();
  }

 private:
  int64_t count_ = 0;
  int depth_ = 0;
};

// Gathers rows, and dequantises them if the table is quantised and the output is not.
class EmbeddingLookupKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckIndexInputs(op, {0}));
    const TensorView table = op.input(1);
    dequantizes_ = kFloatTypes.contains(op.output().type()) &&
                   kQuantizedTypes.contains(UnpackedType(table.type()));
    if (dequantizes_) return absl::OkStatus();
    if (table.has_scale_tensor()) {
      return Unsupported("a table quantised in blocks needs a float output");
    }
    return RequireOutputType(op, table.type());
  }

  absl::Status Prepare(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckRank("the list of ids", op.input(0), 1));
    GEARBOX_RETURN_IF_ERROR(CheckRank("the table", op.input(1), 2, kMaxRank));
    if (dequantizes_) GEARBOX_RETURN_IF_ERROR(ScaleRuns::Check(op, "the table", op.input(1)));
    Shape shape = op.input(1).shape();
    shape[0] = op.input(0).dim(0);
    return op.SetOutputShape(shape);
  }

  absl::Status Invoke(Op& op) override {
    const TensorView table = op.input(1);
    if (!dequantizes_) return Gather(table, op.input(0), 0, 0, op.output());
    GEARBOX_RETURN_IF_ERROR(CheckIndices(op.input(0), table.dim(0)));
    // Old converters label symmetric int8 tables as uint8.
    const bool mislabelled =
        table.type() == kTfLiteUInt8 && table.zero_point() == 0 && !table.has_scale_tensor();
    const TfLiteType type = mislabelled ? kTfLiteInt8 : table.type();
    const ScaleRuns runs(op, table);
    const Converter writer = Converter::Cast(kTfLiteFloat32, op.output().type());
    const IndexReader ids(op.input(0));
    const int64_t length = table.shape().Product(1, table.rank());
    for (int64_t row = 0; row < op.output().dim(0); ++row) {
      ForEachChunk(length, [&](int64_t first, int64_t count) {
        writer.Write(op.output().data<void>(), row * length + first, count, [&](void* real) {
          runs.Dequantize(type, table.data<void>(), ids[row] * length + first, count,
                          static_cast<float*>(real));
        });
      });
    }
    return absl::OkStatus();
  }

 private:
  bool dequantizes_ = false;
};

constexpr Signature kGathers = Signature().Inputs(2).Types(kMovableTypes);

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(GATHER, kGathers.With(Signature::kOptions), GatherKernel)
GEARBOX_KERNEL(GATHER_ND, kGathers, GatherNdKernel)
GEARBOX_KERNEL(EMBEDDING_LOOKUP, kGathers.Types(kMovableTypes, 1).With(Signature::kBlockwiseInputs),
               EmbeddingLookupKernel)
