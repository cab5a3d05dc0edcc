#include "delegates/gpu/buffers.h"

#include "base/status_macros.h"
#include "delegates/gpu/back_end.h"

namespace gearbox {

absl::StatusOr<GpuContext> GetGpuContext(TfLiteDelegate* delegate) {
  GEARBOX_ASSIGN_OR_RETURN(const gpu::BackEnd* back_end, gpu::BackEnd::Of(delegate));
  return back_end->device().Handles();
}

absl::StatusOr<TfLiteBufferHandle> ImportGpuBuffer(TfLiteDelegate* delegate,
                                                   const GpuBuffer& buffer) {
  GEARBOX_ASSIGN_OR_RETURN(const gpu::BackEnd* back_end, gpu::BackEnd::Of(delegate));
  absl::StatusOr<TfLiteBufferHandle> handle = back_end->app_buffers().Import(buffer);
  GEARBOX_RETURN_IF_ERROR(back_end->environment().Note(handle.status()));
  return handle;
}

absl::Status ReleaseGpuBuffer(TfLiteDelegate* delegate, TfLiteBufferHandle handle) {
  GEARBOX_ASSIGN_OR_RETURN(const gpu::BackEnd* back_end, gpu::BackEnd::Of(delegate));
  return back_end->environment().Note(back_end->app_buffers().Release(handle));
}

absl::Status BeginGpuRun(TfLiteDelegate* delegate, const GpuFences& fences) {
  GEARBOX_ASSIGN_OR_RETURN(const gpu::BackEnd* back_end, gpu::BackEnd::Of(delegate));
  return back_end->environment().Note(back_end->app_buffers().BeginRun(fences));
}

absl::Status EndGpuRun(TfLiteDelegate* delegate, const GpuFences& fences) {
  GEARBOX_ASSIGN_OR_RETURN(const gpu::BackEnd* back_end, gpu::BackEnd::Of(delegate));
  return back_end->environment().Note(back_end->app_buffers().EndRun(fences));
}

}  // namespace gearbox
