#include "bindings/litert/back_end.h"

#include <map>
#include <utility>

#include "base/status_macros.h"
#include "runtime/c/builtin_ops.h"

namespace gearbox::litert {
namespace {

// Only the members that every version of the struct has.
TfLiteRegistration Trusted(const TfLiteRegistration& given) {
  return {given.init,        given.free,   given.prepare,
          given.invoke,      nullptr,      kTfLiteBuiltinDelegate,
          given.custom_name, given.version};
}

}  // namespace

absl::StatusOr<std::shared_ptr<BackEnd>> BackEnd::Create(LaunchContext& launch,
                                                         const Candidate& candidate) {
  if (candidate.needs_isolation) return Unavailable(kCannotIsolate);
  auto self = std::make_shared<BackEnd>();
  self->marker = launch.Mark(candidate);
  const CrashMarker::Scope scope = self->marker->Enter(Stage::kSetUp);
  GEARBOX_ASSIGN_OR_RETURN(
      self->delegate,
      CandidateDelegate::Create(candidate, *launch.options().registry, launch.ContextFor({})));
  if (self->delegate->own()->Prepare == nullptr) {
    return Invalid("the delegate has no Prepare function");
  }
  return self;
}

BackEnd::~BackEnd() {
  const CrashMarker::Scope scope = marker->Enter(Stage::kTeardown);
  delegate.reset();
}

BackEndKernel::BackEndKernel(TfLiteContext* context, std::shared_ptr<BackEnd> back_end,
                             const TfLiteRegistration& registration,
                             const TfLiteDelegateParams& partition)
    : context_(context),
      back_end_(std::move(back_end)),
      nodes_(TfLiteIntArrayCopy(partition.nodes_to_replace)),
      loose_(-1, {partition.input_tensors, partition.output_tensors}, Trusted(registration)),
      params_{partition.delegate, nodes_.get(), loose_.node.inputs, loose_.node.outputs} {
  loose_.node.builtin_data = &params_;
  loose_.node.delegate = params_.delegate;
}

std::unique_ptr<BackEndKernel> BackEndKernel::Create(TfLiteContext* context,
                                                     std::shared_ptr<BackEnd> back_end,
                                                     const TfLiteRegistration& registration,
                                                     const TfLiteDelegateParams& partition) {
  std::unique_ptr<BackEndKernel> self(
      new BackEndKernel(context, std::move(back_end), registration, partition));
  if (registration.init == nullptr) return self;
  void* state = registration.init(context, reinterpret_cast<const char*>(&self->params_), 0);
  if (state == TfLiteKernelInitFailed()) return nullptr;
  self->loose_.node.user_data = state;
  return self;
}

BackEndKernel::~BackEndKernel() {
  if (loose_.registration.free == nullptr || loose_.node.user_data == nullptr) return;
  const CrashMarker::Scope scope = back_end_->marker->Enter(Stage::kTeardown);
  loose_.registration.free(context_, loose_.node.user_data);
}

// The host's kernels have just sized the outputs. Other sizes would be wrong, and once the host has
// planned its memory for them, nothing else could take the nodes over.
absl::Status BackEndKernel::Prepare(Host& host) {
  std::map<int, IntArrayPtr> shapes;
  for (const int index : AsSpan(loose_.node.outputs)) {
    shapes[index].reset(TfLiteIntArrayCopy(host.tensor(index).dims));
  }
  const CrashMarker::Scope scope = back_end_->marker->Enter(Stage::kSetUp);
  absl::Status status = loose_.Prepare(host);
  for (auto& [index, shape] : shapes) {
    TfLiteTensor& output = host.tensor(index);
    if (shape == nullptr || TfLiteIntArrayEqual(output.dims, shape.get())) continue;
    status.Update(Invalid("it gives tensor ", index, " another shape than LiteRT's kernels do"));
    context_->ResizeTensor(context_, &output, shape.release());
  }
  return status;
}

absl::Status BackEndKernel::Invoke(Host& host) {
  absl::Status status = temporaries_.Lend(host, loose_.node.temporaries);
  if (status.ok()) {
    const CrashMarker::Scope scope = back_end_->marker->Enter(Stage::kRun);
    status = loose_.Invoke(host);
    status.Update(FetchStaleOutputs(host));
  }
  temporaries_.TakeBack(host);
  return status;
}

// The host would ask the plug-in for them, and not the back end.
absl::Status BackEndKernel::FetchStaleOutputs(Host& host) const {
  absl::Status status;
  TfLiteDelegate* delegate = params_.delegate;
  for (const int index : AsSpan(loose_.node.outputs)) {
    TfLiteTensor& tensor = host.tensor(index);
    if (!tensor.data_is_stale) continue;
    status.Update(host.Call([&] {
      if (delegate->CopyFromBufferHandle == nullptr) return kTfLiteError;
      return delegate->CopyFromBufferHandle(context_, delegate, tensor.buffer_handle, &tensor);
    }));
    tensor.data_is_stale = false;
  }
  return status;
}

}  // namespace gearbox::litert
