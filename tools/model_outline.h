#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "acceleration/execution/delegated_interpreter.h"
#include "runtime/c/views/tensor_view.h"
#include "tools/model_argument.h"

namespace gearbox::tools {

// A model's nodes and one entry point's tensors as its file states them, before any back end.
class ModelOutline {
 public:
  // Errors begin with the path.
  static absl::StatusOr<std::unique_ptr<ModelOutline>> Open(const ModelArgument& model,
                                                            const std::string& signature);

  const EntryPoint& entry_point() const { return entry_; }
  TensorView input(size_t position) const { return TensorView(&cpu_->input(entry_, position)); }
  const tflite::Interpreter& interpreter() const { return cpu_->interpreter(); }
  // The model with the built-in kernels, for other interpreters.
  const InterpreterParts& parts() const { return parts_; }

 private:
  std::shared_ptr<const tflite::FlatBufferModel> model_;
  InterpreterParts parts_;
  std::unique_ptr<DelegatedInterpreter> cpu_;
  EntryPoint entry_;
};

}  // namespace gearbox::tools
