#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "runtime/c/common.h"
#include "runtime/error_reporter.h"
#include "runtime/interpreter.h"
#include "runtime/model.h"
#include "runtime/op_resolver.h"

namespace tflite {
inline namespace gearbox_abi {

// Builds interpreters for a model:
//
//   std::unique_ptr<tflite::Interpreter> interpreter;
//   if (tflite::InterpreterBuilder(*model, resolver)(&interpreter) != kTfLiteOk) ...
//
// The model and any added delegates must outlive the interpreters; the resolver need not.
class InterpreterBuilder {
 public:
  // Without a `reporter`, the model's is used.
  InterpreterBuilder(const FlatBufferModel& model, const OpResolver& resolver,
                     ErrorReporter* reporter = nullptr);

  // `model` must lie in a buffer that has passed FlatBuffers' verifier. Since the buffer's extent
  // is unknown, a model with data stored after the flatbuffer is refused.
  InterpreterBuilder(const Model* model, const OpResolver& resolver,
                     ErrorReporter* reporter = nullptr);

  // On failure, reports why and leaves `*interpreter` null. A builtin operator that has no kernel
  // and that no added delegate takes is a failure; a custom one fails only AllocateTensors.
  TfLiteStatus operator()(std::unique_ptr<Interpreter>* interpreter);
  TfLiteStatus operator()(std::unique_ptr<Interpreter>* interpreter, int num_threads);

  // As Interpreter::SetNumThreads.
  TfLiteStatus SetNumThreads(int num_threads);

  // Delegates are applied in the order added, after the Flex delegate if the model needs it, and
  // the build fails if one does. Null is reported and ignored.
  void AddDelegate(TfLiteDelegate* delegate);

 private:
  const Model* model_;
  std::string_view file_;  // Empty for a raw Model.
  const OpResolver& resolver_;
  ErrorReporter* reporter_;
  std::vector<TfLiteDelegate*> delegates_;
  int num_threads_ = -1;
};

}  // namespace gearbox_abi
}  // namespace tflite
