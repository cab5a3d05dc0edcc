#pragma once

#include <memory>

#include "delegates/gpu/execution/kernel.h"
#include "delegates/graph/back_end.h"

namespace gearbox::gpu {

class BackEnd : public graph::BackEnd {
 public:
  BackEnd(std::shared_ptr<Environment> environment, std::shared_ptr<Device> device);

  static tflite::TfLiteDelegatePtr IntoDelegate(std::unique_ptr<BackEnd> back_end,
                                                int max_partitions);
  // Fails for a delegate that is not from IntoDelegate, and where drivers cannot be used.
  static absl::StatusOr<BackEnd*> Of(TfLiteDelegate* delegate);

  absl::StatusOr<std::unique_ptr<graph::Compiler>> NewCompiler(TfLiteContext* host) override;

  Environment& environment() const { return *environment_; }
  Device& device() const { return *device_; }
  AppBuffers& app_buffers() const { return *app_buffers_; }

 private:
  class Compiler;

  std::shared_ptr<Environment> environment_;
  std::shared_ptr<Device> device_;
  std::shared_ptr<AppBuffers> app_buffers_;
};

}  // namespace gearbox::gpu
