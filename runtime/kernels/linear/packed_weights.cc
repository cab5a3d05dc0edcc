#include "runtime/kernels/linear/packed_weights.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/status_macros.h"
#include "runtime/c/views/sparse_tensor.h"
#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/linear/small_code.h"

namespace gearbox::kernels {
namespace {

constexpr int64_t kMaxPackedBytes = int64_t{1} << 31;
constexpr int64_t kCacheLine = 64;

// Null if there is no room.
AlignedPtr<char> Allocate(int64_t bytes) {
  return AlignedPtr<char>(static_cast<char*>(AllocateResident(kCacheLine, bytes + 1)));
}

}  // namespace

int64_t RowsPerBlock(const PackedMatrix& weights, int64_t total_rows) {
  constexpr int64_t kCacheBytes = int64_t{192} * 1024;
  constexpr int64_t kTileRows = 6;
  const int64_t row_bytes = weights.depth * (weights.integer ? 2 : 4) + weights.columns * 4 + 1;
  const int64_t tiles = std::clamp<int64_t>(kCacheBytes / row_bytes / kTileRows, 4, 16);
  return std::min(tiles * kTileRows, total_rows);
}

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

GEARBOX_SMALL_CODE void PackedWeights::Plan(TensorView weights, Arithmetic arithmetic,
                                            const WeightLayout& layout, ScratchPlan& scratch) {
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
  if (weights.is_sparse()) {
    dense_ = scratch.Add<char>(static_cast<int64_t>(BytesFor(weights.type(), weights.elements())));
  }
  keep_ = NeverChanges(weights);
  if (keep_) return;
  transient_ = scratch.Add<char>(layout.count(), first_.bytes());
  converted_ = scratch.Add<char>(ConvertedBytes(weights));
}

absl::Status PackedWeights::Pack(const Op& op, TensorView weights) {
  if (!keep_) {
    first_.data = transient_.In(op);
    PackInto(op, weights, converted_.In(op), transient_.In(op));
    return absl::OkStatus();
  }
  if (kept_ == nullptr || kept_source_ != weights.data<void>()) {
    GEARBOX_RETURN_IF_ERROR(PackToKeep(op, weights));
  }
  first_.data = kept_.get();
  return absl::OkStatus();
}

GEARBOX_SMALL_CODE absl::Status PackedWeights::PackToKeep(const Op& op, TensorView weights) {
  const int64_t bytes = layout_.count() * first_.bytes();
  if (bytes > kMaxPackedBytes) {
    return OverLimit("packed, the weights of shape ", weights.shape(), " are over the limit of ",
                     kMaxPackedBytes, " bytes");
  }
  const AlignedPtr<char> converted = Allocate(ConvertedBytes(weights));
  kept_ = converted != nullptr ? Allocate(bytes) : nullptr;
  if (kept_ == nullptr) return OverLimit("cannot make room for the packed weights");
  PackInto(op, weights, converted.get(), kept_.get());
  kept_source_ = weights.data<void>();
  return absl::OkStatus();
}

int64_t PackedWeights::ConvertedBytes(TensorView weights) const {
  if (arithmetic_ == Arithmetic::kWide || weights.type() == kTfLiteFloat16) {
    return weights.elements() * int64_t{sizeof(float)};
  }
  return first_.integer && BitsPerElement(weights.type()) != 8 ? weights.elements() : 0;
}

void PackedWeights::PackInto(const Op& op, TensorView weights, char* converted,
                             char* packed) const {
  const TfLiteType type = weights.type();
  if (weights.is_sparse()) Densify(weights, dense_.In(op));
  const char* data = weights.is_sparse() ? dense_.In(op) : weights.data<char>();
  if (type == kTfLiteFloat16) {
    Converter::Cast(type, kTfLiteFloat32).Run(data, 0, converted, 0, weights.elements());
    data = converted;
  } else if (ConvertedBytes(weights) > 0) {
    const int32_t zero_point = weights.zero_point();
    for (int64_t index = 0, count = weights.elements(); index < count; ++index) {
      const int value = IntegerAt(type, data, index);
      if (first_.integer) {
        converted[index] = static_cast<char>(value);
      } else {
        reinterpret_cast<float*>(converted)[index] = static_cast<float>(value - zero_point);
      }
    }
    data = converted;
  }
  // Old converters stored the signed weights of dynamic-range models in uint8 tensors.
  const uint8_t flip = type == kTfLiteUInt8 && arithmetic_ == Arithmetic::kInteger ? 0x80 : 0;
  for (int64_t index = 0; index < layout_.count(); ++index) {
    const int64_t start = index / layout_.groups.size * layout_.matrices.stride +
                          index % layout_.groups.size * layout_.groups.stride;
    compute::Pack(data + start * (first_.integer ? 1 : 4),
                  {layout_.columns.stride, layout_.depth.stride}, flip, first_,
                  packed + index * first_.bytes());
  }
}

}  // namespace gearbox::kernels
