#include "runtime/kernels/linear/packed_weights.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/pages.h"
#include "base/status_macros.h"
#include "runtime/c/views/sparse_tensor.h"

namespace gearbox::kernels {
namespace {

constexpr int64_t kMaxPackedBytes = int64_t{1} << 31;
constexpr int64_t kCacheLine = 64;

// Null if there is no room.
MallocPtr<char> Allocate(int64_t bytes) {
  return MallocPtr<char>(static_cast<char*>(AllocateResident(kCacheLine, bytes + 1)));
}

// Writes the panels that PackedMatrix describes. `read` gives the weight at an index of the tensor.
template <typename T, typename Reader>
void PackPanels(const WeightLayout layout, T padding, T* __restrict packed, Reader read) {
  constexpr int64_t kInterleave = sizeof(T) == 1 ? 2 : 1;
  const int64_t depth = layout.depth.size;
  const int64_t panel_size = RoundUp(depth, kInterleave) * kPanelWidth;
  for (int64_t matrix = 0; matrix < layout.matrices.size; ++matrix) {
    for (int64_t first = 0; first < layout.columns.size; first += kPanelWidth) {
      const int64_t width = std::min<int64_t>(kPanelWidth, layout.columns.size - first);
      if (width * depth != panel_size) std::fill_n(packed, panel_size, padding);
      for (int64_t k = 0; k < depth; ++k) {
        const int64_t start = matrix * layout.matrices.stride + first * layout.columns.stride +
                              k * layout.depth.stride;
        T* row = packed + (k - k % kInterleave) * kPanelWidth + k % kInterleave;
        for (int64_t column = 0; column < width; ++column) {
          row[column * kInterleave] = static_cast<T>(read(start + column * layout.columns.stride));
        }
      }
      packed += panel_size;
    }
  }
}

// The same for bytes in rows of even length that fill whole panels, as most do: a pair at a time.
bool TryToPackPairs(const WeightLayout& layout, const char* weights, uint16_t flip, char* packed) {
  if (layout.matrices.size != 1 || layout.depth.stride != 1 || layout.depth.size % 2 != 0 ||
      layout.columns.size % kPanelWidth != 0) {
    return false;
  }
  const int64_t stride = layout.columns.stride;
  for (int64_t first = 0; first < layout.columns.size; first += kPanelWidth) {
    const char* from = weights + first * stride;
    for (const char* end = from + layout.depth.size; from < end; from += 2) {
      uint16_t pairs[kPanelWidth];
      for (int column = 0; column < kPanelWidth; ++column) {
        std::memcpy(&pairs[column], from + column * stride, sizeof pairs[column]);
      }
      for (uint16_t& pair : pairs) pair ^= flip;
      std::memcpy(packed, pairs, sizeof pairs);
      packed += sizeof pairs;
    }
  }
  return true;
}

}  // namespace

int IntegerAt(TfLiteType type, const void* data, int64_t index) {
  switch (type) {
    case kTfLiteInt2:
      return (((static_cast<const uint8_t*>(data)[index / 4] >> (index % 4 * 2)) & 3) ^ 2) - 2;
    case kTfLiteInt4:
      return Int4At(data, index);
    case kTfLiteUInt8:
      return static_cast<const uint8_t*>(data)[index];
    case kTfLiteInt16:
      return static_cast<const int16_t*>(data)[index];
    default:
      return static_cast<const int8_t*>(data)[index];
  }
}

void PackedWeights::Plan(TensorView weights, Arithmetic arithmetic, const WeightLayout& layout,
                         ScratchPlan& scratch) {
  if (arithmetic != arithmetic_ || std::memcmp(&layout, &layout_, sizeof(layout)) != 0) {
    kept_.reset();
  }
  arithmetic_ = arithmetic;
  layout_ = layout;
  first_ = {nullptr, layout.depth.size, layout.columns.size, SumsIntegers(arithmetic)};
  if (arithmetic == Arithmetic::kInteger) {
    // Unsigned weights are packed as signed ones.
    first_.zero_point =
        static_cast<int16_t>(weights.zero_point() - (weights.type() == kTfLiteUInt8 ? 128 : 0));
  }
  matrix_bytes_ = first_.padded_columns() / kPanelWidth * first_.panel_bytes();
  if (weights.is_sparse()) {
    dense_ = scratch.Add<char>(static_cast<int64_t>(BytesFor(weights.type(), weights.elements())));
  }
  keep_ = NeverChanges(weights);
  if (!keep_) transient_ = scratch.Add<char>(layout.matrices.size, matrix_bytes_);
}

absl::Status PackedWeights::Pack(const Op& op, TensorView weights) {
  if (!keep_) {
    first_.data = transient_.In(op);
    PackInto(op, weights, transient_.In(op));
    return absl::OkStatus();
  }
  if (kept_ == nullptr || kept_source_ != weights.data<void>()) {
    const int64_t bytes = layout_.matrices.size * matrix_bytes_;
    if (bytes > kMaxPackedBytes) {
      return OverLimit("packed, the weights of shape ", weights.shape(), " are over the limit of ",
                       kMaxPackedBytes, " bytes");
    }
    kept_ = Allocate(bytes);
    if (kept_ == nullptr) return OverLimit("cannot make room for the packed weights");
    PackInto(op, weights, kept_.get());
    kept_source_ = weights.data<void>();
  }
  first_.data = kept_.get();
  return absl::OkStatus();
}

void PackedWeights::PackInto(const Op& op, TensorView weights, char* packed) const {
  const TfLiteType type = weights.type();
  if (weights.is_sparse()) Densify(weights, dense_.In(op));
  const void* data = weights.is_sparse() ? dense_.In(op) : weights.data<char>();
  auto* floats = reinterpret_cast<float*>(packed);
  auto* bytes = reinterpret_cast<int8_t*>(packed);
  const auto padding = static_cast<int8_t>(first_.zero_point);
  if (arithmetic_ == Arithmetic::kFloat) {
    PackPanels(layout_, 0.0F, floats,
               [data](int64_t index) { return static_cast<const float*>(data)[index]; });
  } else if (arithmetic_ == Arithmetic::kWide) {
    PackPanels(layout_, 0.0F, floats, [=, zero_point = weights.zero_point()](int64_t index) {
      return IntegerAt(type, data, index) - zero_point;
    });
  } else if (BitsPerElement(type) == 8) {
    // Old converters stored the signed weights of dynamic-range models in uint8 tensors.
    const int flip = type == kTfLiteUInt8 && arithmetic_ == Arithmetic::kInteger ? 0x80 : 0;
    if (TryToPackPairs(layout_, static_cast<const char*>(data), flip * 0x101, packed)) return;
    PackPanels(layout_, padding, bytes,
               [=](int64_t index) { return static_cast<const uint8_t*>(data)[index] ^ flip; });
  } else {
    PackPanels(layout_, padding, bytes,
               [=](int64_t index) { return IntegerAt(type, data, index); });
  }
}

}  // namespace gearbox::kernels
