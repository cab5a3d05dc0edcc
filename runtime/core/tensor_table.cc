// The C ABI shows tensors as one array of TfLiteTensor, so that array is the real storage. What the
// struct has no field for, such as the owner of its name or of its memory, is in a parallel array.
// Memory that a tensor owns is charged to the interpreter's budget before it is allocated, so a
// model with huge shapes gives an error instead of exhausting the device.

#include "runtime/core/tensor_table.h"

#include <algorithm>
#include <functional>

#include "base/shape.h"
#include "base/status_macros.h"
#include "runtime/c/views/tensor_view.h"
#include "runtime/core/tensor_checks.h"

namespace gearbox::core {
namespace {

constexpr size_t kSpareTensors = 16;
// What a string is taken to cost before its text is known: its offset, and a kernel's views of it.
constexpr uint64_t kBytesPerString = 32;

bool IsOnHeap(const TfLiteTensor& tensor) {
  return tensor.allocation_type == kTfLiteDynamic || tensor.allocation_type == kTfLitePersistentRo;
}

bool IsBorrowed(const TfLiteTensor& tensor) {
  return tensor.allocation_type == kTfLiteMmapRo || tensor.allocation_type == kTfLiteCustom;
}

TfLiteTensor EmptyTensor() {
  TfLiteTensor tensor{};
  tensor.buffer_handle = kTfLiteNullBufferHandle;
  return tensor;
}

}  // namespace

TensorTable::~TensorTable() {
  for (int index = 0; index < size(); ++index) {
    FreeBufferHandle(index);
    ReleaseMemory(index);
    TfLiteTensorFree(&tensors_[index]);
  }
}

absl::Status TensorTable::CheckIndex(int index) const {
  if (contains(index)) return absl::OkStatus();
  return Invalid("tensor index ", index, " is out of range: there are ", size(), " tensors");
}

int TensorTable::IndexOf(const TfLiteTensor* tensor) const {
  const std::less<> before;
  if (before(tensor, tensors_.data()) || !before(tensor, tensors_.data() + size())) return -1;
  return static_cast<int>(tensor - tensors_.data());
}

std::string TensorTable::Describe(int index) const {
  const char* name = tensors_[index].name;
  if (name == nullptr || *name == '\0') return absl::StrCat("tensor ", index);
  return absl::StrCat("tensor ", index, " '", name, "'");
}

absl::Status TensorTable::Add(int count) {
  if (count < 0) return Invalid("cannot add ", count, " tensors");
  if (count > kMaxTensors - size()) {
    return OverLimit("a subgraph is over the limit of ", kMaxTensors, " tensors");
  }
  tensors_.resize(tensors_.size() + count, EmptyTensor());
  owned_.resize(tensors_.size());
  Publish();
  return absl::OkStatus();
}

void TensorTable::ReserveSpares() {
  if (tensors_.capacity() >= tensors_.size() + kSpareTensors) return;
  tensors_.reserve(tensors_.size() * 3 / 2 + 2 * kSpareTensors);
  Publish();
}

void TensorTable::Publish() {
  context_.tensors = tensors_.data();
  context_.tensors_size = tensors_.size();
}

absl::Status TensorTable::Define(int index, TfLiteTensor description) {
  absl::Status status = CheckIndex(index);
  if (status.ok()) status = CheckDescription(TensorView(&description));
  if (!status.ok()) {
    TfLiteTensorFree(&description);
    return status;
  }
  const bool has_encoded_data =
      description.allocation_type == kTfLiteMmapRo &&
      (description.sparsity != nullptr || description.type == kTfLiteString);
  if (!has_encoded_data) {
    description.bytes = BytesFor(description.type, TensorView(&description).elements());
  }
  auto name = std::make_unique<const std::string>(TensorView(&description).name());
  description.name = name->c_str();
  description.buffer_handle = kTfLiteNullBufferHandle;

  FreeBufferHandle(index);
  ReleaseMemory(index);
  TfLiteTensorFree(&tensors_[index]);
  tensors_[index] = description;
  owned_[index] = {std::move(name)};
  return description.allocation_type == kTfLiteMmapRo ? AlignConstant(index) : absl::OkStatus();
}

// Old converters aligned buffers to four bytes, whatever their type.
absl::Status TensorTable::AlignConstant(int index) {
  TfLiteTensor& tensor = tensors_[index];
  const size_t alignment = std::clamp(BitsPerElement(tensor.type) / 8, 1, 8);
  if (reinterpret_cast<uintptr_t>(tensor.data.raw) % alignment == 0) return absl::OkStatus();
  const char* source = tensor.data.raw;
  GEARBOX_RETURN_IF_ERROR(MoveToOwnBlock(index));
  std::copy_n(source, tensor.bytes, tensor.data.raw);
  return absl::OkStatus();
}

absl::Status TensorTable::Resize(int index, IntArrayPtr dims) {
  if (dims == nullptr) return Invalid("the new shape is null");
  TfLiteTensor& tensor = tensors_[index];
  const Shape shape(AsSpan(dims.get()));
  GEARBOX_RETURN_IF_ERROR(shape.Check());
  if (tensor.allocation_type == kTfLiteMmapRo) {
    if (TfLiteIntArrayEqual(tensor.dims, dims.get()) != 0) return absl::OkStatus();
    return Invalid("a constant cannot be resized");
  }
  GEARBOX_RETURN_IF_ERROR(CheckChannelCount(TensorView(&tensor), shape));

  const uint64_t bytes = (shape.elements() * BitsPerElement(tensor.type) + 7) / 8;
  const bool renews_state = tensor.is_variable && bytes != tensor.bytes &&
                            tensor.allocation_type == kTfLiteArenaRwPersistent;
  // Checked here too, since a tensor inside a delegate is never charged.
  GEARBOX_RETURN_IF_ERROR(budget_.CheckPossible(bytes));
  if (tensor.type == kTfLiteString) {
    GEARBOX_RETURN_IF_ERROR(
        budget_.Charge(shape.elements() * kBytesPerString, owned_[index].heap_charge));
  } else if (IsOnHeap(tensor)) {
    GEARBOX_RETURN_IF_ERROR(ResizeHeap(index, bytes));
  } else {
    if (bytes != tensor.bytes) ReleaseMemory(index);
    tensor.bytes = bytes;
  }
  TfLiteIntArrayFree(tensor.dims);
  tensor.dims = dims.release();
  if (renews_state) {
    GEARBOX_RETURN_IF_ERROR(MoveToOwnBlock(index));
    ResetVariable(index);
  }
  return absl::OkStatus();
}

absl::Status TensorTable::ResizeHeap(int index, uint64_t bytes) {
  GEARBOX_RETURN_IF_ERROR(budget_.Charge(bytes, owned_[index].heap_charge));
  if (TfLiteTensorRealloc(bytes, &tensors_[index]) != kTfLiteOk) {
    return OverLimit("the system could not provide ", bytes, " bytes of memory");
  }
  return absl::OkStatus();
}

absl::Status TensorTable::EnsureOwnMemory(int index) {
  const TfLiteTensor& tensor = tensors_[index];
  if (tensor.allocation_type == kTfLiteCustom && tensor.bytes > owned_[index].custom_bytes) {
    return Invalid(Describe(index), " needs ", tensor.bytes,
                   " bytes, but its custom allocation has ", owned_[index].custom_bytes);
  }
  if (IsBorrowed(tensor) || tensor.type == kTfLiteString) return absl::OkStatus();
  if (IsOnHeap(tensor) && tensor.data.raw != nullptr) return absl::OkStatus();
  const absl::Status status =
      IsOnHeap(tensor) ? ResizeHeap(index, tensor.bytes) : MoveToOwnBlock(index);
  return status.ok() ? status : At(Describe(index), status);
}

absl::Status TensorTable::MoveToOwnBlock(int index) {
  std::unique_ptr<MemoryBlock>& block = owned_[index].block;
  if (block == nullptr) block = std::make_unique<MemoryBlock>(budget_, /*may_go_unused=*/true);
  absl::Status status = block->Resize(tensors_[index].bytes);
  tensors_[index].data.raw = block->data();
  return status;
}

void TensorTable::ReleaseMemory(int index) {
  TfLiteTensor& tensor = tensors_[index];
  if (IsBorrowed(tensor)) return;
  TfLiteTensorDataFree(&tensor);
  if (tensor.type == kTfLiteString) tensor.bytes = 0;
  owned_[index].block.reset();
  budget_.Refund(owned_[index].heap_charge);
}

void TensorTable::SetAllocationType(int index, TfLiteAllocationType type) {
  if (tensors_[index].allocation_type == type) return;
  ReleaseMemory(index);
  tensors_[index].data.raw = nullptr;
  tensors_[index].allocation_type = type;
}

absl::Status TensorTable::SetCustomAllocation(int index, const TfLiteCustomAllocation& allocation) {
  GEARBOX_RETURN_IF_ERROR(CheckIndex(index));
  const TfLiteAllocationType type = tensors_[index].allocation_type;
  if (type != kTfLiteArenaRw && type != kTfLiteArenaRwPersistent && type != kTfLiteCustom) {
    return Invalid(Describe(index), " is constant or dynamic, and cannot use the app's memory");
  }
  if (allocation.data == nullptr ||
      reinterpret_cast<uintptr_t>(allocation.data) % kTensorAlignment != 0) {
    return Invalid("the memory for ", Describe(index), " must be aligned to ", kTensorAlignment,
                   " bytes");
  }
  SetAllocationType(index, kTfLiteCustom);
  tensors_[index].data.data = allocation.data;
  owned_[index].custom_bytes = allocation.bytes;
  return absl::OkStatus();
}

void TensorTable::ResetVariable(int index) {
  TfLiteTensor& tensor = tensors_[index];
  if (tensor.data.raw == nullptr) return;
  const bool is_byte = tensor.type == kTfLiteInt8 || tensor.type == kTfLiteUInt8;
  std::fill_n(tensor.data.uint8, tensor.bytes,
              static_cast<uint8_t>(is_byte ? tensor.params.zero_point : 0));
}

absl::Status TensorTable::CopyFromBufferHandleIfStale(int index) {
  TfLiteTensor& tensor = tensors_[index];
  if (!tensor.data_is_stale) return absl::OkStatus();
  TfLiteDelegate* delegate = tensor.delegate;
  // Only the delegate knows the size of strings, so it allocates them.
  const bool has_room = tensor.data.raw != nullptr || tensor.type == kTfLiteString;
  if (delegate == nullptr || tensor.buffer_handle == kTfLiteNullBufferHandle ||
      delegate->CopyFromBufferHandle == nullptr || !has_room ||
      delegate->CopyFromBufferHandle(&context_, delegate, tensor.buffer_handle, &tensor) !=
          kTfLiteOk) {
    return Invalid(Describe(index), " is stale, and could not be copied from a buffer handle");
  }
  tensor.data_is_stale = false;
  return absl::OkStatus();
}

absl::Status TensorTable::CopyToBufferHandle(int index) {
  TfLiteTensor& tensor = tensors_[index];
  TfLiteDelegate* delegate = tensor.delegate;
  if (delegate == nullptr || tensor.buffer_handle == kTfLiteNullBufferHandle ||
      delegate->CopyToBufferHandle == nullptr || tensor.data.raw == nullptr ||
      delegate->CopyToBufferHandle(&context_, delegate, tensor.buffer_handle, &tensor) !=
          kTfLiteOk) {
    return Invalid(Describe(index), " could not be copied to a buffer handle");
  }
  tensor.data_is_stale = false;
  return absl::OkStatus();
}

void TensorTable::FreeBufferHandle(int index) {
  TfLiteTensor& tensor = tensors_[index];
  if (tensor.buffer_handle != kTfLiteNullBufferHandle && tensor.delegate != nullptr &&
      tensor.delegate->FreeBufferHandle != nullptr) {
    tensor.delegate->FreeBufferHandle(&context_, tensor.delegate, &tensor.buffer_handle);
  }
  tensor.buffer_handle = kTfLiteNullBufferHandle;
  tensor.data_is_stale = false;
}

}  // namespace gearbox::core
