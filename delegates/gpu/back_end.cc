#include "delegates/gpu/back_end.h"

#include <utility>

#include "base/status_macros.h"
#include "delegates/gpu/device/driver_calls.h"
#include "delegates/gpu/lowering/lowering.h"
#include "runtime/c/views/host_link.h"

namespace gearbox::gpu {
namespace {

template <absl::Status (AppBuffers::*kCopy)(const TfLiteTensor&)>
TfLiteStatus CopyTensor(TfLiteContext* context, TfLiteDelegate* delegate,
                        TfLiteBufferHandle /*handle*/, TfLiteTensor* tensor) {
  const absl::StatusOr<BackEnd*> back_end = BackEnd::Of(delegate);
  if (!back_end.ok()) return ReportStatus(context, back_end.status());
  return ReportStatus(
      context, (*back_end)->environment().Note(((*back_end)->app_buffers().*kCopy)(*tensor)));
}

}  // namespace

// It has a copy of the back end's parts, since it may outlive the delegate.
class BackEnd::Compiler : public graph::Compiler {
 public:
  Compiler(BackEnd parts, std::shared_ptr<Queue> queue)
      : parts_(std::move(parts)), queue_(std::move(queue)) {}

  absl::Status Check(const graph::Node& node) override { return LowerAlone(node).status(); }
  int64_t Work(const graph::Node& node) override { return LowerAlone(node).work(); }

  std::unique_ptr<graph::PartitionKernel> CreateKernel(graph::Partition partition) override {
    return std::make_unique<Kernel>(parts_.environment(), parts_.device(), queue_,
                                    parts_.app_buffers(), std::move(partition));
  }

 private:
  Builder LowerAlone(const graph::Node& node) const {
    Builder builder(parts_.device().info(), parts_.environment().options);
    LowerNode(node, builder);
    return builder;
  }

  const BackEnd parts_;
  const std::shared_ptr<Queue> queue_;
};

BackEnd::BackEnd(std::shared_ptr<Environment> environment, std::shared_ptr<Device> device)
    : environment_(std::move(environment)),
      device_(std::move(device)),
      app_buffers_(std::make_shared<AppBuffers>(device_)) {}

tflite::TfLiteDelegatePtr BackEnd::IntoDelegate(std::unique_ptr<BackEnd> back_end,
                                                int max_partitions) {
  AppBuffers& buffers = back_end->app_buffers();
  graph::DelegateOptions options = {"GPU", true, back_end->environment().observer, max_partitions};
  tflite::TfLiteDelegatePtr delegate = graph::MakeDelegate(std::move(back_end), std::move(options));
  delegate->CopyFromBufferHandle = CopyTensor<&AppBuffers::CopyToHost>;
  delegate->CopyToBufferHandle = CopyTensor<&AppBuffers::CopyFromHost>;
  buffers.SetDelegate(delegate.get());
  return delegate;
}

absl::StatusOr<BackEnd*> BackEnd::Of(TfLiteDelegate* delegate) {
  if (delegate == nullptr ||
      delegate->CopyFromBufferHandle != CopyTensor<&AppBuffers::CopyToHost>) {
    return Invalid("the delegate is not one that GpuPlugin made");
  }
  GEARBOX_RETURN_IF_ERROR(EnterDriver());
  return &static_cast<BackEnd&>(graph::BackEndOf(delegate));
}

absl::StatusOr<std::unique_ptr<graph::Compiler>> BackEnd::NewCompiler(TfLiteContext* /*host*/) {
  GEARBOX_RETURN_IF_ERROR(EnterDriver());
  auto made = device_->NewQueue();
  GEARBOX_RETURN_IF_ERROR(environment_->Note(made.status()));
  std::shared_ptr<Queue> queue = *std::move(made);
  app_buffers_->Offer(queue);
  return std::make_unique<Compiler>(*this, std::move(queue));
}

}  // namespace gearbox::gpu
