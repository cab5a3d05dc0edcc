#include "runtime/interpreter_builder.h"

#include <utility>

#include "base/status_macros.h"
#include "runtime/c/opaque/adapter.h"
#include "runtime/core/program.h"
#include "runtime/flex_search.h"
#include "runtime/loader/model_file.h"
#include "runtime/loader/program_loader.h"

namespace tflite {

InterpreterBuilder::InterpreterBuilder(const FlatBufferModel& model, const OpResolver& resolver,
                                       ErrorReporter* reporter)
    : model_(model.GetModel()),
      file_(model.bytes()),
      resolver_(resolver),
      reporter_(reporter == nullptr ? model.error_reporter() : reporter) {}

InterpreterBuilder::InterpreterBuilder(const Model* model, const OpResolver& resolver,
                                       ErrorReporter* reporter)
    : model_(model),
      resolver_(resolver),
      reporter_(reporter == nullptr ? DefaultErrorReporter() : reporter) {}

TfLiteStatus InterpreterBuilder::SetNumThreads(int num_threads) {
  if (num_threads < -1) {
    reporter_->Report("the thread count is %d, but must be -1 or more", num_threads);
    return kTfLiteError;
  }
  num_threads_ = num_threads;
  return kTfLiteOk;
}

void InterpreterBuilder::AddDelegate(TfLiteDelegate* delegate) {
  if (delegate == nullptr) {
    reporter_->Report("AddDelegate was given a null delegate");
    return;
  }
  delegates_.push_back(delegate);
}

TfLiteStatus InterpreterBuilder::operator()(std::unique_ptr<Interpreter>* interpreter,
                                            int num_threads) {
  if (interpreter != nullptr) interpreter->reset();
  TF_LITE_ENSURE_STATUS(SetNumThreads(num_threads));
  return (*this)(interpreter);
}

TfLiteStatus InterpreterBuilder::operator()(std::unique_ptr<Interpreter>* interpreter) {
  if (interpreter != nullptr) interpreter->reset();
  if (interpreter == nullptr || model_ == nullptr) {
    reporter_->Report("InterpreterBuilder was given a null %s",
                      model_ == nullptr ? "model" : "place for the interpreter");
    return kTfLiteError;
  }
  auto built = std::make_unique<Interpreter>(reporter_);
  gearbox::core::Program& program = *built->program_;
  // Kernels may read the thread count in `init`.
  TF_LITE_ENSURE_STATUS(built->SetNumThreads(num_threads_));
  program.model_file = gearbox::MappedFile::Holding(model_);
  TF_LITE_ENSURE_STATUS(program.Report(program.CheckModelFile()));
  gearbox::loader::ModelFile file(*model_, file_);
  const absl::StatusOr<bool> lacks_builtin = gearbox::loader::LoadProgram(file, resolver_, program);
  if (!lacks_builtin.ok()) return program.Report(lacks_builtin.status());

  if (program.NeedsFlex()) {
    TfLiteDelegatePtr flex = gearbox::flex::FindDelegate(program.why_no_flex);
    gearbox::opaque::Adapt(flex.get());
    if (flex != nullptr) TF_LITE_ENSURE_STATUS(program.Report(program.ApplyFlex(std::move(flex))));
  }
  for (TfLiteDelegate* delegate : delegates_) {
    TF_LITE_ENSURE_STATUS(built->ModifyGraphWithDelegate(delegate));
  }
  if (*lacks_builtin) {
    TF_LITE_ENSURE_STATUS(program.Report(program.CheckAllOpsCanRun(program.primary())));
  }
  program.SetDefaultDelegates(resolver_.GetDelegateCreators());
  *interpreter = std::move(built);
  return kTfLiteOk;
}

}  // namespace tflite
