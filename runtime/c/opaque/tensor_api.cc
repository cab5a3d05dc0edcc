// The opaque API's tensors.

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>
#include <utility>
#include <vector>

#include "runtime/c/opaque/adapter.h"
#include "runtime/c/opaque/api.h"
#include "runtime/c/views/int_array.h"
#include "runtime/c/views/string_tensor.h"

using gearbox::AsSpan;
using gearbox::opaque::Behind;

struct TfLiteOpaqueTensorBuilder {
  TfLiteTensor tensor{};
};

namespace {

// What follows from an allocation type. All are unknown unless stated.
struct Storage {
  TfLiteAllocationStrategy strategy;
  TfLiteRunStability address;
  TfLiteRunStability data;
  TfLiteRunStep data_known;
  TfLiteRunStep shape_known;
};

Storage StorageOf(const TfLiteOpaqueTensor* tensor) {
  constexpr auto kNoRun = kTfLiteRunStabilityUnstable;
  constexpr auto kOneRun = kTfLiteRunStabilitySingleRun;
  constexpr auto kAllRuns = kTfLiteRunStabilityAcrossRuns;
  constexpr auto kInit = kTfLiteRunStepInit;
  constexpr auto kPrepare = kTfLiteRunStepPrepare;
  constexpr auto kEval = kTfLiteRunStepEval;
  // By TfLiteAllocationType.
  static constexpr Storage kTable[] = {
      {kTfLiteAllocationStrategyNone, kAllRuns, kAllRuns, kInit, kInit},
      {kTfLiteAllocationStrategyMMap, kAllRuns, kAllRuns, kInit, kInit},
      {kTfLiteAllocationStrategyArena, kNoRun, kOneRun, kEval, kPrepare},
      {kTfLiteAllocationStrategyArena, kNoRun, kAllRuns, kEval, kPrepare},
      {kTfLiteAllocationStrategyMalloc, kOneRun, kOneRun, kEval, kEval},
      {kTfLiteAllocationStrategyMalloc, kOneRun, kOneRun, kPrepare, kPrepare},
      {},
      {kTfLiteAllocationStrategyNew, kAllRuns, kOneRun, kEval, kEval},
  };
  const auto type = static_cast<size_t>(Behind(tensor)->allocation_type);
  return type < std::size(kTable) ? kTable[type] : Storage{};
}

bool HasBytes(const TfLiteTensor& tensor, size_t bytes) {
  return bytes == tensor.bytes && (bytes == 0 || tensor.data.raw != nullptr);
}

// One of the integers that a string tensor begins with, or -1 past its end.
int32_t HeaderItem(const TfLiteTensor& tensor, size_t position) {
  int32_t item = -1;
  if (tensor.type == kTfLiteString && tensor.data.raw != nullptr &&
      position < tensor.bytes / sizeof(item)) {
    std::memcpy(&item, tensor.data.raw + position * sizeof(item), sizeof(item));
  }
  return item;
}

}  // namespace

TfLiteType TfLiteOpaqueTensorType(const TfLiteOpaqueTensor* tensor) { return Behind(tensor)->type; }
const char* TfLiteOpaqueTensorName(const TfLiteOpaqueTensor* tensor) {
  return Behind(tensor)->name;
}

int32_t TfLiteOpaqueTensorNumDims(const TfLiteOpaqueTensor* tensor) {
  return Behind(tensor)->dims == nullptr ? -1 : Behind(tensor)->dims->size;
}

int32_t TfLiteOpaqueTensorDim(const TfLiteOpaqueTensor* tensor, int32_t axis) {
  const absl::Span<const int> dims = AsSpan(Behind(tensor)->dims);
  return static_cast<size_t>(axis) < dims.size() ? dims[axis] : -1;
}

TfLiteStatus TfLiteOpaqueTensorGetNumDimsSignature(const TfLiteOpaqueTensor* tensor,
                                                   int32_t* rank) {
  const TfLiteIntArray* signature = Behind(tensor)->dims_signature;
  *rank = signature == nullptr ? -1 : signature->size;
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueTensorGetDimSignature(const TfLiteOpaqueTensor* tensor, int32_t axis,
                                               int32_t* size) {
  const absl::Span<const int> dims = AsSpan(TfLiteTensorGetDimsSignature(Behind(tensor)));
  if (static_cast<size_t>(axis) >= dims.size()) return kTfLiteError;
  *size = dims[axis];
  return kTfLiteOk;
}

int TfLiteOpaqueTensorIsVariable(const TfLiteOpaqueTensor* tensor) {
  return static_cast<int>(Behind(tensor)->is_variable);
}

size_t TfLiteOpaqueTensorByteSize(const TfLiteOpaqueTensor* tensor) {
  return Behind(tensor)->bytes;
}

void* TfLiteOpaqueTensorData(const TfLiteOpaqueTensor* tensor) {
  return tensor == nullptr ? nullptr : Behind(tensor)->data.data;
}

TfLiteQuantization TfLiteOpaqueTensorGetQuantization(const TfLiteOpaqueTensor* tensor) {
  return Behind(tensor)->quantization;
}

TfLiteQuantizationParams TfLiteOpaqueTensorGetQuantizationParams(const TfLiteOpaqueTensor* tensor) {
  return Behind(tensor)->params;
}

TfLiteAllocationType TfLiteOpaqueTensorGetAllocationType(const TfLiteOpaqueTensor* tensor) {
  return Behind(tensor)->allocation_type;
}

TfLiteAllocationStrategy TfLiteOpaqueTensorGetAllocationStrategy(const TfLiteOpaqueTensor* tensor) {
  return StorageOf(tensor).strategy;
}

TfLiteRunStability TfLiteOpaqueTensorGetBufferAddressStability(const TfLiteOpaqueTensor* tensor) {
  return StorageOf(tensor).address;
}

TfLiteRunStability TfLiteOpaqueTensorGetDataStability(const TfLiteOpaqueTensor* tensor) {
  return StorageOf(tensor).data;
}

TfLiteRunStep TfLiteOpaqueTensorGetDataKnownStep(const TfLiteOpaqueTensor* tensor) {
  return StorageOf(tensor).data_known;
}

TfLiteRunStep TfLiteOpaqueTensorGetShapeKnownStep(const TfLiteOpaqueTensor* tensor) {
  return StorageOf(tensor).shape_known;
}

void TfLiteOpaqueTensorSetAllocationTypeToDynamic(TfLiteOpaqueTensor* tensor) {
  if (Behind(tensor)->allocation_type == kTfLiteDynamic) return;
  TfLiteTensorDataFree(Behind(tensor));
  Behind(tensor)->allocation_type = kTfLiteDynamic;
}

void TfLiteOpaqueTensorSetNonCpuAllocation(TfLiteOpaqueTensor* tensor) {
  TfLiteTensorDataFree(Behind(tensor));
  Behind(tensor)->allocation_type = kTfLiteNonCpu;
}

TfLiteStatus TfLiteOpaqueTensorCopyFromBuffer(TfLiteOpaqueTensor* tensor, const void* source,
                                              size_t bytes) {
  if (!HasBytes(*Behind(tensor), bytes) || Behind(tensor)->allocation_type == kTfLiteMmapRo) {
    return kTfLiteError;
  }
  std::copy_n(static_cast<const char*>(source), bytes, Behind(tensor)->data.raw);
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueTensorCopyToBuffer(const TfLiteOpaqueTensor* tensor, void* destination,
                                            size_t bytes) {
  if (!HasBytes(*Behind(tensor), bytes)) return kTfLiteError;
  std::copy_n(Behind(tensor)->data.raw, bytes, static_cast<char*>(destination));
  return kTfLiteOk;
}

int TfLiteOpaqueTensorGetStringCount(const TfLiteOpaqueTensor* tensor) {
  return std::max(HeaderItem(*Behind(tensor), 0), 0);
}

TfLiteStatus TfLiteOpaqueTensorGetString(const TfLiteOpaqueTensor* tensor, int index,
                                         const char** text, int* length) {
  if (index < 0 || index >= TfLiteOpaqueTensorGetStringCount(tensor)) return kTfLiteError;
  const int32_t start = HeaderItem(*Behind(tensor), size_t{1} + index);
  const int32_t end = HeaderItem(*Behind(tensor), size_t{2} + index);
  if (start < 0 || end < start || static_cast<size_t>(end) > Behind(tensor)->bytes) {
    return kTfLiteError;
  }
  *text = Behind(tensor)->data.raw + start;
  *length = end - start;
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueTensorWriteStrings(TfLiteOpaqueTensor* tensor, const char* const* texts,
                                            int count, const int* lengths) {
  TfLiteTensor* target = Behind(tensor);
  if (count < 0 || target->type != kTfLiteString || target->allocation_type != kTfLiteDynamic) {
    return kTfLiteError;
  }
  std::vector<absl::string_view> strings(count);
  for (int index = 0; index < count; ++index) {
    if (lengths[index] < 0) return kTfLiteError;
    strings[index] = {texts[index], static_cast<size_t>(lengths[index])};
  }
  if (!gearbox::WriteStrings(strings, gearbox::TensorView(target)).ok()) return kTfLiteError;
  TfLiteIntArrayFree(
      std::exchange(target->dims, gearbox::MakeIntArray(std::array{count}).release()));
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueTensorWriteString(TfLiteOpaqueTensor* tensor, const char* text,
                                           int length) {
  return TfLiteOpaqueTensorWriteStrings(tensor, &text, 1, &length);
}

TfLiteOpaqueTensorBuilder* TfLiteOpaqueTensorBuilderCreate() {
  return new TfLiteOpaqueTensorBuilder;
}

void TfLiteOpaqueTensorBuilderDelete(TfLiteOpaqueTensorBuilder* builder) { delete builder; }

TfLiteOpaqueTensorBuilder* TfLiteOpaqueTensorBuilderSetType(TfLiteOpaqueTensorBuilder* builder,
                                                            TfLiteType type) {
  builder->tensor.type = type;
  return builder;
}

TfLiteOpaqueTensorBuilder* TfLiteOpaqueTensorBuilderSetData(TfLiteOpaqueTensorBuilder* builder,
                                                            void* data) {
  builder->tensor.data.data = data;
  return builder;
}

TfLiteOpaqueTensorBuilder* TfLiteOpaqueTensorBuilderSetAllocationType(
    TfLiteOpaqueTensorBuilder* builder, TfLiteAllocationType type) {
  builder->tensor.allocation_type = type;
  return builder;
}

TfLiteOpaqueTensorBuilder* TfLiteOpaqueTensorBuilderSetQuantizationParams(
    TfLiteOpaqueTensorBuilder* builder, TfLiteQuantizationParams params) {
  builder->tensor.params = params;
  return builder;
}

TfLiteOpaqueTensorBuilder* TfLiteOpaqueTensorBuilderSetQuantization(
    TfLiteOpaqueTensorBuilder* builder, TfLiteQuantization quantization) {
  builder->tensor.quantization = quantization;
  return builder;
}

TfLiteStatus TfLiteOpaqueContextAddTensor(TfLiteOpaqueContext* context,
                                          TfLiteOpaqueTensorBuilder* builder, int* tensor_index) {
  TfLiteContext* host = Behind(context);
  const TfLiteAllocationType type = builder->tensor.allocation_type;
  const bool in_arena = type == kTfLiteArenaRw || type == kTfLiteArenaRwPersistent;
  if (builder->tensor.data.data == nullptr ? !in_arena : type != kTfLiteDynamic) {
    host->ReportError(host, "a new tensor must be dynamic with data, or in the arena without");
    return kTfLiteError;
  }
  int added = 0;
  TF_LITE_ENSURE_STATUS(host->AddTensors(host, 1, &added));
  host->tensors[added] = builder->tensor;
  host->tensors[added].buffer_handle = kTfLiteNullBufferHandle;
  if (tensor_index != nullptr) *tensor_index = added;
  return kTfLiteOk;
}
