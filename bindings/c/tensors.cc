// A runner's inputs and outputs.

#include <cstring>

#include "acceleration/isolation/isolation.h"
#include "base/status_macros.h"
#include "bindings/c/handles.h"
#include "runtime/c/views/string_tensor.h"

struct GearboxMemory {
  std::shared_ptr<const void> owner;
};

namespace gearbox::c_api {
namespace {

// The reach of a string tensor's offsets.
constexpr size_t kMaxStringBytes = INT32_MAX;

GearboxTensor* TensorAt(std::vector<GearboxTensor>& tensors, size_t position) {
  return position < tensors.size() ? &tensors[position] : nullptr;
}

GearboxTensor* HandleOf(std::vector<GearboxTensor>& tensors, const TfLiteTensor* wanted) {
  for (GearboxTensor& tensor : tensors) {
    if (tensor.tensor == wanted) return &tensor;
  }
  return nullptr;
}

int32_t DimOf(const TfLiteIntArray* dims, size_t axis) {
  return dims != nullptr && axis < static_cast<size_t>(dims->size) ? dims->data[axis] : 0;
}

bool HoldsStrings(const GearboxTensor& tensor) { return tensor.tensor->type == kTfLiteString; }

TensorView ViewOf(const GearboxTensor& tensor) {
  return TensorView(const_cast<TfLiteTensor*>(tensor.tensor));
}

TensorStorage StorageOf(const GearboxTensor* tensor) {
  if (tensor == nullptr || tensor->entry == nullptr) return {};
  return tensor->entry->storage(tensor->tensor);
}

std::string Place(const GearboxTensor& tensor) {
  return absl::StrCat(tensor.is_input ? "input " : "output ", tensor.position, " '", tensor.name,
                      "'");
}

absl::Status CheckIsInput(const GearboxTensor& tensor) {
  return tensor.is_input ? absl::OkStatus() : Invalid(Place(tensor), " cannot be changed");
}

absl::Status CheckBytes(const GearboxTensor& tensor, size_t size) {
  if (HoldsStrings(tensor)) {
    return Invalid(Place(tensor), " holds strings, which have functions of their own");
  }
  if (size == tensor.tensor->bytes) return absl::OkStatus();
  return Invalid(Place(tensor), " is ", TfLiteTypeGetName(tensor.tensor->type), " ",
                 ViewOf(tensor).shape(), " and takes ", tensor.tensor->bytes, " bytes, not ", size);
}

absl::Status CheckStrings(const GearboxTensor& tensor, size_t count) {
  if (!HoldsStrings(tensor)) return Invalid(Place(tensor), " does not hold strings");
  const auto elements = static_cast<size_t>(ViewOf(tensor).elements());
  if (count == elements) return absl::OkStatus();
  return Invalid(Place(tensor), " has ", elements, " strings, not ", count);
}

absl::Status Write(GearboxTensor& input, const char* const* strings, const size_t* sizes,
                   size_t count) {
  GEARBOX_RETURN_IF_ERROR(CheckIsInput(input));
  GEARBOX_RETURN_IF_ERROR(CheckStrings(input, count));
  std::vector<std::string_view> values;
  values.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    if (UnlessEmpty(strings[i], sizes[i]) == nullptr) return Invalid("string ", i, " is null");
    if (sizes[i] > kMaxStringBytes) return OverLimit("string ", i, " is over the limit of 2 GiB");
    values.emplace_back(sizes[i] == 0 ? "" : strings[i], sizes[i]);
  }
  return input.entry->SetStrings(input.position, values);
}

absl::Status Read(const GearboxTensor& tensor, const char** strings, size_t* sizes, size_t count) {
  GEARBOX_RETURN_IF_ERROR(CheckStrings(tensor, count));
  GEARBOX_ASSIGN_OR_RETURN(const auto values, ReadStrings(ViewOf(tensor)));
  for (size_t i = 0; i < count; ++i) {
    strings[i] = values[i].data();
    sizes[i] = values[i].size();
  }
  return absl::OkStatus();
}

}  // namespace

extern "C" {

size_t GearboxRunnerInputCount(const GearboxRunner* runner) {
  return runner == nullptr ? 0 : runner->inputs.size();
}

size_t GearboxRunnerOutputCount(const GearboxRunner* runner) {
  return runner == nullptr ? 0 : runner->outputs.size();
}

GearboxTensor* GearboxRunnerInput(GearboxRunner* runner, size_t position) {
  return runner == nullptr ? nullptr : TensorAt(runner->inputs, position);
}

GearboxTensor* GearboxRunnerOutput(GearboxRunner* runner, size_t position) {
  return runner == nullptr ? nullptr : TensorAt(runner->outputs, position);
}

GearboxTensor* GearboxRunnerFindInput(GearboxRunner* runner, const char* name) {
  if (runner == nullptr || name == nullptr) return nullptr;
  return HandleOf(runner->inputs, runner->entry->input(name));
}

GearboxTensor* GearboxRunnerFindOutput(GearboxRunner* runner, const char* name) {
  if (runner == nullptr || name == nullptr) return nullptr;
  return HandleOf(runner->outputs, runner->entry->output(name));
}

const char* GearboxTensorName(const GearboxTensor* tensor) {
  return tensor == nullptr ? nullptr : tensor->name.c_str();
}

int32_t GearboxTensorType(const GearboxTensor* tensor) {
  return tensor == nullptr ? kTfLiteNoType : tensor->tensor->type;
}

size_t GearboxTensorRank(const GearboxTensor* tensor) {
  return tensor == nullptr ? 0 : tensor->tensor->dims->size;
}

int32_t GearboxTensorDim(const GearboxTensor* tensor, size_t axis) {
  return tensor == nullptr ? 0 : DimOf(tensor->tensor->dims, axis);
}

int32_t GearboxTensorDeclaredDim(const GearboxTensor* tensor, size_t axis) {
  return tensor == nullptr ? 0 : DimOf(TfLiteTensorGetDimsSignature(tensor->tensor), axis);
}

float GearboxTensorScale(const GearboxTensor* tensor) {
  return tensor == nullptr ? 0 : tensor->tensor->params.scale;
}

int32_t GearboxTensorZeroPoint(const GearboxTensor* tensor) {
  return tensor == nullptr ? 0 : tensor->tensor->params.zero_point;
}

void* GearboxTensorData(GearboxTensor* tensor) {
  return tensor == nullptr || HoldsStrings(*tensor) ? nullptr : tensor->tensor->data.data;
}

size_t GearboxTensorByteSize(const GearboxTensor* tensor) {
  return tensor == nullptr || HoldsStrings(*tensor) ? 0 : tensor->tensor->bytes;
}

GearboxMemory* GearboxTensorHoldData(const GearboxTensor* tensor) {
  TensorStorage storage = StorageOf(tensor);
  return storage.owner == nullptr ? nullptr : new GearboxMemory{std::move(storage.owner)};
}

GearboxError* GearboxMemoryCreate(size_t size, void** buffer, size_t* capacity,
                                  GearboxMemory** memory) {
  return Make(__func__, {{"buffer", buffer}, {"capacity", capacity}}, memory,
              [&]() -> absl::StatusOr<GearboxMemory> {
                GEARBOX_ASSIGN_OR_RETURN(const SharedBuffer shared, SharedBuffer::Create(size));
                *buffer = shared.data();
                *capacity = shared.capacity();
                return GearboxMemory{std::make_shared<SharedBuffer>(shared)};
              });
}

void GearboxMemoryDelete(GearboxMemory* memory) { delete memory; }

int32_t GearboxTensorIsCarried(const GearboxTensor* tensor) {
  return StorageOf(tensor).is_carried ? 1 : 0;
}

int32_t GearboxTensorIsDynamic(const GearboxTensor* tensor) {
  return StorageOf(tensor).is_dynamic ? 1 : 0;
}

static_assert(kGearboxBufferAlignment == kBufferAlignment &&
              kGearboxBufferPadding == kBufferPadding);

GearboxError* GearboxTensorBindBuffer(GearboxTensor* tensor, void* buffer, size_t capacity) {
  return Call(__func__, {{"tensor", tensor}}, [&] {
    return tensor->is_input ? tensor->entry->BindInput(tensor->position, buffer, capacity)
                            : tensor->entry->BindOutput(tensor->position, buffer, capacity);
  });
}

GearboxError* GearboxTensorWrite(GearboxTensor* input, const void* data, size_t size) {
  return Call(__func__, {{"input", input}, {"data", UnlessEmpty(data, size)}}, [&] {
    GEARBOX_RETURN_IF_ERROR(CheckIsInput(*input));
    GEARBOX_RETURN_IF_ERROR(CheckBytes(*input, size));
    if (size > 0) std::memmove(input->tensor->data.data, data, size);
    return absl::OkStatus();
  });
}

GearboxError* GearboxTensorRead(const GearboxTensor* tensor, void* data, size_t size) {
  return Call(__func__, {{"tensor", tensor}, {"data", UnlessEmpty(data, size)}}, [&] {
    GEARBOX_RETURN_IF_ERROR(CheckBytes(*tensor, size));
    if (size > 0) std::memmove(data, tensor->tensor->data.data, size);
    return absl::OkStatus();
  });
}

GearboxError* GearboxTensorResize(GearboxTensor* input, const int32_t* dims, size_t rank) {
  return Call(__func__, {{"input", input}, {"dims", UnlessEmpty(dims, rank)}}, [&] {
    GEARBOX_RETURN_IF_ERROR(CheckIsInput(*input));
    const absl::StatusOr<std::vector<int>> shape = ReadDims(dims, rank);
    if (!shape.ok()) return At(Place(*input), shape.status());
    return input->entry->ResizeInput(input->position, *shape);
  });
}

GearboxError* GearboxTensorCarryOver(GearboxTensor* output, GearboxTensor* input) {
  return Call(__func__, {{"output", output}, {"input", input}}, [&] {
    if (output->is_input || !input->is_input) {
      return Invalid(Place(*output), " cannot be carried over to ", Place(*input));
    }
    return output->entry->CarryOver(output->position, *input->entry, input->position);
  });
}

GearboxError* GearboxTensorWriteStrings(GearboxTensor* input, const char* const* strings,
                                        const size_t* sizes, size_t count) {
  return Call(__func__,
              {{"input", input},
               {"strings", UnlessEmpty(strings, count)},
               {"sizes", UnlessEmpty(sizes, count)}},
              [&] { return Write(*input, strings, sizes, count); });
}

GearboxError* GearboxTensorReadStrings(const GearboxTensor* tensor, const char** strings,
                                       size_t* sizes, size_t count) {
  return Call(__func__,
              {{"tensor", tensor},
               {"strings", UnlessEmpty(strings, count)},
               {"sizes", UnlessEmpty(sizes, count)}},
              [&] { return Read(*tensor, strings, sizes, count); });
}

}  // extern "C"
}  // namespace gearbox::c_api
