#include "acceleration/execution/tensor_copy.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/status_macros.h"

namespace gearbox {
namespace {

constexpr size_t kBlock = TensorCopy::kBlock;
constexpr size_t kPeriod = TensorCopy::kPeriod;

bool Repeats(const char* data, size_t bytes) {
  return std::memcmp(data, data - kPeriod, bytes) == 0;
}

bool IsWorthPacking(std::string_view whole) {
  if (whole.size() < TensorCopy::kLeastPacked) return false;
  constexpr size_t kProbes = 32;
  const size_t stride = (whole.size() - kPeriod) / kBlock / kProbes * kBlock - kBlock;
  size_t repeats = 0;
  for (size_t i = 0; i < kProbes; ++i) repeats += Repeats(&whole[kPeriod + i * stride], kBlock);
  return repeats >= kProbes / 4;
}

void Pack(std::string_view whole, TensorCopy& copy) {
  constexpr size_t kStride = 32 * kBlock;
  const size_t end = whole.size() / kBlock * kBlock;
  size_t kept = 0;
  for (size_t at = kPeriod; at < end; kept = at) {
    while (at < end && !Repeats(&whole[at], kBlock)) at += kBlock;
    const size_t dropped = at;
    while (at + kStride <= end && Repeats(&whole[at], kStride)) at += kStride;
    while (at < end && Repeats(&whole[at], kBlock)) at += kBlock;
    copy.bytes.append(whole.substr(kept, dropped - kept));
    copy.runs.push_back(static_cast<int>((dropped - kept) / kBlock));
    copy.runs.push_back(static_cast<int>((at - dropped) / kBlock));
  }
  copy.bytes.append(whole.substr(kept));
}

void UnpackTo(const TensorCopy& copy, char* to) {
  const char* from = copy.bytes.data();
  for (size_t i = 0; i < copy.runs.size(); i += 2) {
    to = std::copy_n(from, copy.runs[i] * kBlock, to);
    from += copy.runs[i] * kBlock;
    for (size_t left = copy.runs[i + 1] * kBlock; left > 0; left -= std::min(left, kPeriod)) {
      to = std::copy_n(to - kPeriod, std::min(left, kPeriod), to);
    }
  }
  std::copy(from, copy.bytes.data() + copy.bytes.size(), to);
}

}  // namespace

TensorCopy TensorCopy::Of(TfLiteTensor& tensor) {
  TensorCopy copy;
  copy.ReadFrom(tensor);
  return copy;
}

void TensorCopy::ReadFrom(TfLiteTensor& tensor) {
  const TensorView view(&tensor);
  const absl::Span<const int> dims = AsSpan(tensor.dims);
  const bool is_float =
      TypeSet{kTfLiteFloat16, kTfLiteFloat32, kTfLiteFloat64}.contains(tensor.type);
  type = tensor.type;
  shape.assign(dims.begin(), dims.end());
  scale = is_float ? 0 : view.scale();
  zero_point = is_float ? 0 : view.zero_point();
  bytes.clear();
  runs.clear();
  if (tensor.data.raw == nullptr) return;
  const std::string_view whole(tensor.data.raw, tensor.bytes);
  if (type != kTfLiteString && IsWorthPacking(whole)) return Pack(whole, *this);
  bytes.append(whole);
}

void TensorCopy::Assign(std::string whole) {
  bytes = std::move(whole);
  runs.clear();
}

void TensorCopy::AssignPeriodic(size_t size) {
  bytes.assign(kPeriod + size % kBlock, '\0');
  runs = {kPeriod / kBlock, static_cast<int>((size - kPeriod) / kBlock)};
}

size_t TensorCopy::size() const {
  size_t size = bytes.size();
  for (size_t i = 1; i < runs.size(); i += 2) size += runs[i] * kBlock;
  return size;
}

std::string_view TensorCopy::Unpack(std::string& buffer) const {
  if (runs.empty()) return bytes;
  buffer.resize(size());
  UnpackTo(*this, buffer.data());
  return buffer;
}

bool TensorCopy::HasSoundRuns() const {
  if (runs.empty()) return true;
  uint64_t blocks[2] = {};
  for (size_t i = 0; i < runs.size(); ++i) {
    if (runs[i] < 0) return false;
    blocks[i % 2] += runs[i];
  }
  return type != kTfLiteString && runs.size() % 2 == 0 &&
         static_cast<size_t>(runs[0]) >= kPeriod / kBlock && blocks[0] <= bytes.size() / kBlock &&
         blocks[1] <= (SIZE_MAX - bytes.size()) / kBlock;
}

absl::Status TensorCopy::WriteTo(TfLiteTensor& tensor) const {
  const TensorView view(&tensor);
  if (tensor.type != type || AsSpan(tensor.dims) != absl::MakeConstSpan(shape)) {
    return Invalid("tensor '", view.name(), "' has another type or shape");
  }
  if (view.is_constant()) return absl::OkStatus();
  if (view.is_dynamic() && (type == kTfLiteString || tensor.data.raw == nullptr) &&
      TfLiteTensorRealloc(size(), &tensor) != kTfLiteOk) {
    return OverLimit("out of memory for tensor '", view.name(), "'");
  }
  if (tensor.bytes != size() || (tensor.data.raw == nullptr && !bytes.empty())) {
    return Invalid("tensor '", view.name(), "' holds ", tensor.bytes, " bytes, not ", size());
  }
  UnpackTo(*this, tensor.data.raw);
  return absl::OkStatus();
}

}  // namespace gearbox
