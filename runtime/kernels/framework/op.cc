#include "runtime/kernels/framework/op.h"

#include <algorithm>

#include "base/status_macros.h"
#include "runtime/c/views/int_array.h"

namespace gearbox::kernels {
namespace {

absl::Status Resize(TfLiteContext* context, TensorView tensor, const Shape& shape) {
  GEARBOX_RETURN_IF_ERROR(shape.Check());
  if (context->ResizeTensor(context, tensor.raw(), MakeIntArray(shape).release()) != kTfLiteOk) {
    return OverLimit("cannot make room for shape ", shape);
  }
  return absl::OkStatus();
}

}  // namespace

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
  return Resize(context_, output(index), shape);
}

absl::Status Op::RequestScratch(int64_t bytes) {
  if (node_->temporaries->size == 0) {
    int index = 0;
    if (context_->AddTensors(context_, 1, &index) != kTfLiteOk) {
      return OverLimit("cannot add a tensor for working memory");
    }
    TfLiteIntArrayFree(node_->temporaries);
    node_->temporaries = MakeIntArray(std::initializer_list<int>{index}).release();
    // The widest type, so that the limit on elements does not bind before the one on memory.
    context_->tensors[index].type = kTfLiteComplex128;
    context_->tensors[index].name = "working memory";
    context_->tensors[index].allocation_type = kTfLiteArenaRw;
  }
  const TensorView block = Listed(node_->temporaries, 0);
  if (running_ && !block.is_dynamic()) {
    // The arena is laid out before a run.
    TfLiteTensorDataFree(block.raw());
    block.raw()->allocation_type = kTfLiteDynamic;
  }
  return At("working memory",
            Resize(context_, block, {bytes / int64_t{sizeof(TfLiteComplex128)} + 1}));
}

}  // namespace gearbox::kernels
