#include "bindings/litert_api/c/subgraph_tensors.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/status_macros.h"
#include "runtime/c/views/int_array.h"
#include "runtime/c/views/string_tensor.h"

namespace gearbox::litert_api {
namespace {

bool HoldsStrings(const TfLiteTensor& tensor) { return tensor.type == kTfLiteString; }

bool IsInArena(const TfLiteTensor& tensor) {
  return tensor.allocation_type == kTfLiteArenaRw ||
         tensor.allocation_type == kTfLiteArenaRwPersistent;
}

// Not a constant, nor a list or a resource that lives on the heap.
bool HoldsRunData(const TfLiteTensor& tensor) {
  return HoldsStrings(tensor) ? tensor.allocation_type == kTfLiteDynamic : IsInArena(tensor);
}

std::vector<int> DimsOf(const TfLiteTensor& tensor) {
  return {AsSpan(tensor.dims).begin(), AsSpan(tensor.dims).end()};
}

void CopyDims(const TfLiteTensor& from, TfLiteTensor& to) {
  if (AsSpan(to.dims) == AsSpan(from.dims)) return;
  TfLiteIntArrayFree(std::exchange(to.dims, TfLiteIntArrayCopy(from.dims)));
}

absl::Status CheckRoom(const TfLiteTensor& tensor, size_t needed, size_t room) {
  if (needed <= room) return absl::OkStatus();
  return Invalid("tensor '", tensor.name, "' needs ", needed, " bytes, but the app's memory has ",
                 room);
}

absl::Status NotAllocated() {
  return Invalid("the tensors are not allocated: call AllocateTensors first, and after a resize");
}

}  // namespace

SubgraphTensors::SubgraphTensors(std::string signature, const std::vector<TfLiteTensor*>& inputs,
                                 const std::vector<TfLiteTensor*>& outputs)
    : signature_(std::move(signature)) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (HoldsRunData(*inputs[i])) inputs_.push_back({inputs[i], i});
  }
  // A tensor may be several outputs, or an input too. It then has their value already.
  std::set<const TfLiteTensor*> linked(inputs.begin(), inputs.end());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (HoldsRunData(*outputs[i]) && linked.insert(outputs[i]).second) {
      outputs_.push_back({outputs[i], i});
    }
  }
}

std::map<size_t, std::vector<int>> SubgraphTensors::input_shapes() const {
  std::map<size_t, std::vector<int>> shapes;
  for (const Link& link : inputs_) shapes[link.position] = DimsOf(*link.tensor);
  return shapes;
}

absl::Status SubgraphTensors::Link::Follow(const TfLiteTensor& source) {
  if (is_in_app_memory()) {
    const bool is_custom = tensor->allocation_type == kTfLiteCustom;
    GEARBOX_RETURN_IF_ERROR(
        CheckRoom(*tensor, source.bytes, is_custom ? custom_bytes : tensor->bytes));
  } else {
    tensor->data.raw = source.data.raw;
  }
  entry_data = source.data.raw;
  tensor->bytes = source.bytes;
  CopyDims(source, *tensor);
  return absl::OkStatus();
}

absl::Status SubgraphTensors::Connect(Entry& entry) {
  absl::Status status = Allocate(entry);
  if (!status.ok()) Disconnect();
  return status;
}

absl::Status SubgraphTensors::Allocate(Entry& entry) {
  bool is_laid_out_anew = std::exchange(entry_, &entry) == nullptr;
  for (const Link& link : inputs_) {
    if (AsSpan(link.tensor->dims) == AsSpan(entry.input(link.position)->dims)) continue;
    is_laid_out_anew = true;
    GEARBOX_RETURN_IF_ERROR(entry.ResizeInput(link.position, DimsOf(*link.tensor)));
  }
  if (is_laid_out_anew) DropData();
  GEARBOX_RETURN_IF_ERROR(entry.Allocate());
  for (Link& link : inputs_) {
    if (HoldsStrings(*link.tensor)) continue;
    GEARBOX_RETURN_IF_ERROR(link.Follow(*entry.input(link.position)));
  }
  for (Link& link : outputs_) GEARBOX_RETURN_IF_ERROR(ReceiveOutput(link, /*has_values=*/false));
  return absl::OkStatus();
}

void SubgraphTensors::Disconnect() {
  DropData();
  entry_ = nullptr;
}

void SubgraphTensors::DropData() {
  for (std::vector<Link>* links : {&inputs_, &outputs_}) {
    for (Link& link : *links) {
      if (IsInArena(*link.tensor)) link.tensor->data.raw = nullptr;
      link.entry_data = nullptr;
    }
  }
}

absl::Status SubgraphTensors::Run(bool is_cancellable) {
  if (entry_ == nullptr) return NotAllocated();
  for (const Link& link : inputs_) GEARBOX_RETURN_IF_ERROR(SendInput(link));
  absl::Status status = is_cancellable ? entry_->Run(RunOptions()) : entry_->Run();
  // Even a failed run may have moved the outputs.
  const bool has_values = status.ok();
  for (Link& link : outputs_) status.Update(ReceiveOutput(link, has_values));
  return status;
}

absl::Status SubgraphTensors::SendInput(const Link& link) {
  const TfLiteTensor& tensor = *link.tensor;
  const bool has_its_shape = AsSpan(tensor.dims) == AsSpan(entry_->input(link.position)->dims);
  if (HoldsStrings(tensor)) {
    GEARBOX_ASSIGN_OR_RETURN(const auto strings, ReadStrings(TensorView(link.tensor)));
    if (!has_its_shape) GEARBOX_RETURN_IF_ERROR(entry_->ResizeInput(link.position, DimsOf(tensor)));
    return entry_->SetStrings(link.position, strings);
  }
  if (!has_its_shape || tensor.data.raw == nullptr) return NotAllocated();
  if (!link.is_in_app_memory()) return absl::OkStatus();
  const size_t bytes = entry_->input(link.position)->bytes;
  if (tensor.allocation_type == kTfLiteCustom) {
    GEARBOX_RETURN_IF_ERROR(CheckRoom(tensor, bytes, link.custom_bytes));
  }
  std::copy_n(tensor.data.raw, bytes, link.entry_data);
  return absl::OkStatus();
}

absl::Status SubgraphTensors::ReceiveOutput(Link& link, bool has_values) {
  const TfLiteTensor& source = *entry_->output(link.position);
  TfLiteTensor& tensor = *link.tensor;
  if (HoldsStrings(tensor)) {
    if (TfLiteTensorRealloc(source.bytes, &tensor) != kTfLiteOk) {
      return OverLimit("out of memory for string tensor '", tensor.name, "'");
    }
    CopyDims(source, tensor);
  } else {
    GEARBOX_RETURN_IF_ERROR(link.Follow(source));
    if (!has_values || !link.is_in_app_memory()) return absl::OkStatus();
  }
  std::copy_n(source.data.raw, source.bytes, tensor.data.raw);
  return absl::OkStatus();
}

absl::Status SubgraphTensors::SetCustomAllocation(const TfLiteTensor* tensor,
                                                  const TfLiteCustomAllocation& allocation) {
  bool is_linked = false;
  for (std::vector<Link>* links : {&inputs_, &outputs_}) {
    for (Link& link : *links) {
      if (link.tensor != tensor || HoldsStrings(*tensor) || tensor->is_variable) continue;
      link.tensor->allocation_type = kTfLiteCustom;
      link.tensor->data.data = allocation.data;
      link.custom_bytes = allocation.bytes;
      is_linked = true;
    }
  }
  if (is_linked) return absl::OkStatus();
  return Invalid(
      "only inputs and outputs can be in the app's memory, and not strings or variables");
}

}  // namespace gearbox::litert_api
