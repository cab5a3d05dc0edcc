#include "runtime/kernels/framework/op.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "runtime/c/views/int_array.h"

namespace gearbox::kernels {

TensorView Op::Listed(const TfLiteIntArray* list, int position) const {
  if (position >= list->size || list->data[position] == kTfLiteOptionalTensor) return {};
  for (StandIn& stand_in : stand_ins_) {
    if (stand_in.index == list->data[position]) return TensorView(&stand_in.tensor);
  }
  return tensor(list->data[position]);
}

absl::Status Op::Resize(int tensor_index, const Shape& shape) const {
  GEARBOX_RETURN_IF_ERROR(shape.Check());
  TfLiteTensor* resized = tensor(tensor_index).raw();
  if (context_->ResizeTensor(context_, resized, MakeIntArray(shape).release()) != kTfLiteOk) {
    return OverLimit("cannot make room for shape ", shape);
  }
  for (StandIn& stand_in : stand_ins_) {
    if (stand_in.index == tensor_index) stand_in.tensor.dims = resized->dims;
  }
  return absl::OkStatus();
}

bool Op::CanRead(std::initializer_list<int> inputs) const {
  return running_ || std::all_of(inputs.begin(), inputs.end(), [this](int index) {
           return !input(index).present() || input(index).is_known_early();
         });
}

absl::Status Op::DeferShapes() {
  deferred_ = true;
  return absl::OkStatus();
}

absl::Status Op::SetOutputShape(int index, const Shape& shape) {
  return Resize(node_->outputs->data[index], shape);
}

absl::Status Op::SetStateShape(int index, const Shape& shape) const {
  return Resize(node_->inputs->data[index], shape);
}

absl::Status Op::RequestScratch(int64_t bytes) {
  if (node_->temporaries->size == scratch_slot_) {
    int index = 0;
    if (context_->AddTensors(context_, 1, &index) != kTfLiteOk) {
      return OverLimit("cannot add a tensor for working memory");
    }
    TfLiteIntArray* longer = TfLiteIntArrayCreate(scratch_slot_ + 1);
    std::copy_n(node_->temporaries->data, scratch_slot_, longer->data);
    longer->data[scratch_slot_] = index;
    TfLiteIntArrayFree(std::exchange(node_->temporaries, longer));
    // The widest type, so that the limit on elements does not bind before the one on memory.
    context_->tensors[index].type = kTfLiteComplex128;
    context_->tensors[index].name = "working memory";
    context_->tensors[index].allocation_type = kTfLiteArenaRw;
  }
  const TensorView block = Listed(node_->temporaries, scratch_slot_);
  if (running_ && !block.is_dynamic()) {
    // The arena is laid out before a run.
    TfLiteTensorDataFree(block.raw());
    block.raw()->allocation_type = kTfLiteDynamic;
  }
  return At("working memory", Resize(node_->temporaries->data[scratch_slot_],
                                     {bytes / int64_t{sizeof(TfLiteComplex128)} + 1}));
}

}  // namespace gearbox::kernels
