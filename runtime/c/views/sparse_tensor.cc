#include "runtime/c/views/sparse_tensor.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/status/statusor.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

// One level of the tree: how many children a parent can have, and how many dense elements lie
// between neighbours.
struct Level {
  const TfLiteDimensionMetadata* metadata;
  int64_t extent;
  int64_t stride;
};

absl::Status CheckDimensionLists(const TfLiteSparsity& sparsity, int rank) {
  const absl::Span<const int> order = AsSpan(sparsity.traversal_order);
  const absl::Span<const int> blocked = AsSpan(sparsity.block_map);
  const int count = rank + static_cast<int>(blocked.size());
  if (count > 2 * rank || static_cast<int>(order.size()) != count ||
      sparsity.dim_metadata_size != count) {
    return Invalid("its sparsity does not describe each dimension and block dimension once");
  }
  for (int dimension = 0; dimension < count; ++dimension) {
    if (std::count(order.begin(), order.end(), dimension) != 1) {
      return Invalid("its sparse traversal order is not a permutation");
    }
  }
  for (const int axis : blocked) {
    if (axis < 0 || axis >= rank || std::count(blocked.begin(), blocked.end(), axis) != 1) {
      return Invalid("its sparse block map has the bad axis ", axis);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Level>> ReadLevels(TensorView sparse) {
  const TfLiteSparsity& sparsity = *sparse.raw()->sparsity;
  const Shape shape = sparse.shape();
  const int rank = shape.rank();
  GEARBOX_RETURN_IF_ERROR(CheckDimensionLists(sparsity, rank));
  const absl::Span<const int> order = AsSpan(sparsity.traversal_order);
  const absl::Span<const int> blocked = AsSpan(sparsity.block_map);

  std::array<int64_t, kMaxRank> block_size;
  block_size.fill(1);
  for (size_t level = 0; level < order.size(); ++level) {
    if (order[level] < rank) continue;
    const int axis = blocked[order[level] - rank];
    block_size[axis] = sparsity.dim_metadata[level].dense_size;
    if (block_size[axis] <= 0 || block_size[axis] > shape[axis] ||
        shape[axis] % block_size[axis] != 0) {
      return Invalid("its sparse block size ", block_size[axis], " does not divide ", shape[axis]);
    }
  }

  std::vector<Level> levels;
  for (size_t level = 0; level < order.size(); ++level) {
    const bool within_block = order[level] >= rank;
    const int axis = within_block ? blocked[order[level] - rank] : order[level];
    const int64_t stride = shape.Product(axis + 1, rank);
    levels.push_back({&sparsity.dim_metadata[level],
                      within_block ? block_size[axis] : shape[axis] / block_size[axis],
                      within_block ? stride : stride * block_size[axis]});
  }
  return levels;
}

// Returns how many children the `parents` nodes above this level have in all.
absl::StatusOr<int64_t> CountChildren(const Level& level, int64_t parents) {
  if (level.metadata->format == kTfLiteDimDense) {
    if (level.metadata->dense_size != level.extent) {
      return Invalid("a dense level has size ", level.metadata->dense_size, ", not ", level.extent);
    }
    return parents * level.extent;
  }
  const absl::Span<const int> segments = AsSpan(level.metadata->array_segments);
  const absl::Span<const int> indices = AsSpan(level.metadata->array_indices);
  if (static_cast<int64_t>(segments.size()) != parents + 1 || segments.front() != 0 ||
      !std::is_sorted(segments.begin(), segments.end()) ||
      segments.back() != static_cast<int>(indices.size()) ||
      segments.back() > parents * level.extent) {
    return Invalid("its sparse segments do not match its sparse indices");
  }
  for (const int index : indices) {
    if (index < 0 || index >= level.extent) {
      return Invalid("its sparse index ", index, " is outside [0, ", level.extent, ")");
    }
  }
  return segments.back();
}

struct Scatter {
  // Writes the subtree of stored node `parent`, whose first dense element is `offset`.
  void Visit(size_t depth, int64_t parent, int64_t offset) const {
    if (depth == levels.size()) return Copy(parent, offset);
    const Level& level = levels[depth];
    const bool is_dense = level.metadata->format == kTfLiteDimDense;
    const int* segments = is_dense ? nullptr : level.metadata->array_segments->data;
    const int* indices = is_dense ? nullptr : level.metadata->array_indices->data;
    const int64_t first = is_dense ? parent * level.extent : segments[parent];
    const int64_t end = is_dense ? first + level.extent : segments[parent + 1];
    const bool is_last = depth + 1 == levels.size();
    for (int64_t child = first; child < end; ++child) {
      const int64_t place = offset + (is_dense ? child - first : indices[child]) * level.stride;
      if (is_last) {
        Copy(child, place);
      } else {
        Visit(depth + 1, child, place);
      }
    }
  }

  // A copy of a known size is one instruction rather than a call.
  void Copy(int64_t from, int64_t to) const {
    if (width == 1) {
      dense[to] = stored[from];
    } else if (width == 2) {
      std::memcpy(dense + to * 2, stored + from * 2, 2);
    } else if (width == 4) {
      std::memcpy(dense + to * 4, stored + from * 4, 4);
    } else {
      std::memcpy(dense + to * width, stored + from * width, width);
    }
  }

  std::vector<Level> levels;
  const char* stored;
  char* dense;
  int64_t width;
};

}  // namespace

absl::Status CheckSparsity(TensorView sparse) {
  if (BitsPerElement(sparse.type()) < 8) {
    return Unsupported("sparse ", TypeName(sparse.type()), " tensors are not supported");
  }
  GEARBOX_ASSIGN_OR_RETURN(const std::vector<Level> levels, ReadLevels(sparse));
  int64_t values = 1;
  for (const Level& level : levels) {
    GEARBOX_ASSIGN_OR_RETURN(values, CountChildren(level, values));
  }
  if (sparse.bytes() < BytesFor(sparse.type(), values)) {
    return Invalid("its sparsity lists ", values, " values, but it has ", sparse.bytes(), " bytes");
  }
  return absl::OkStatus();
}

void Densify(TensorView sparse, void* dense) {
  auto* bytes = static_cast<char*>(dense);
  std::fill_n(bytes, BytesFor(sparse.type(), sparse.elements()), 0);
  const Scatter scatter{*ReadLevels(sparse), sparse.data<const char>(), bytes,
                        BitsPerElement(sparse.type()) / 8};
  scatter.Visit(0, 0, 0);
}

}  // namespace gearbox
