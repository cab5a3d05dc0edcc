#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "acceleration/execution/delegated_interpreter.h"
#include "acceleration/execution/io_tensor.h"

namespace gearbox {

// What an interpreter has made of an input or an output.
struct PortShape {
  std::vector<int> dims;
  bool is_dynamic = false;
};

// The inputs and outputs of one entry point, as the app sees them. They do not move when the
// interpreter is replaced. An interpreter that can be trusted with their memory borrows it for the
// length of a run; any other gets copies. So does any interpreter where the app has bound a buffer
// that does not suit kernels.
class IoBindings {
 public:
  // Any interpreter of the model will do; it is not kept.
  IoBindings(const DelegatedInterpreter& interpreter, EntryPoint entry);

  const EntryPoint& entry() const { return entry_; }
  TfLiteTensor& input(size_t position) const { return inputs_[position]->tensor.get(); }
  TfLiteTensor& output(size_t position) const { return outputs_[position]->tensor.get(); }
  absl::Span<TfLiteTensor* const> inputs() const { return input_tensors_; }
  absl::Span<TfLiteTensor* const> outputs() const { return output_tensors_; }
  IoTensor& input_memory(size_t position) const { return inputs_[position]->tensor; }
  IoTensor& output_memory(size_t position) const { return outputs_[position]->tensor; }

  absl::Status ResizeInput(size_t position, absl::Span<const int> dims);
  // As IoTensor::Bind. It must be large enough, unless the tensor's size is known only in a run.
  absl::Status BindBuffer(bool is_input, size_t position, void* buffer, size_t capacity);
  // Fails if an input has outgrown its buffer, or if an output shares memory through one.
  absl::Status CheckBuffersBeforeRun() const;
  // Fails if an output has outgrown its buffer.
  absl::Status CheckBuffersAfterRun() const;
  // After Fit: whether the output's shape depends on the inputs' values.
  bool is_dynamic(size_t output) const { return outputs_[output]->is_dynamic; }
  // As IoTensor::SetAllocator, for them all.
  void SetAllocator(IoTensor::Allocator allocator, bool replaces_memory);
  // Of every input.
  InputShapes shapes() const;
  // What shapes() was at the last Fit, if there has been one.
  const std::optional<InputShapes>& fitted_shapes() const { return fitted_shapes_; }

  // Sizes the tensors for an interpreter that has just been allocated for shapes().
  absl::Status Fit(const DelegatedInterpreter& interpreter);
  // The same, for one in another process. It has a shape for each output.
  absl::Status FitElsewhere(absl::Span<const PortShape> outputs);
  // False for another interpreter, and if another entry point has resized the same subgraph.
  bool Fits(const DelegatedInterpreter& interpreter) const;
  // How often Fit has been called.
  uint64_t fit_count() const { return fit_count_; }
  // After Fit: whether the interpreter works in the very memory of these two.
  bool Lends(size_t input, size_t output) const {
    return inputs_[input]->lends && outputs_[output]->lends;
  }
  // While this is set, a run leaves that output in the interpreter's own tensor.
  void SetLeftAlone(size_t output, bool value) { outputs_[output]->is_left_alone = value; }
  // Needs Fits. Allocates nothing unless a dynamic tensor changes shape.
  absl::Status Run(DelegatedInterpreter& interpreter);

  // An input may be a variable tensor. These two take on the values that a run gave such inputs,
  // once the run is accepted, and put them back to those of a new model.
  absl::Status KeepVariableInputs(const DelegatedInterpreter& interpreter);
  void ResetVariableInputs();

 private:
  struct Slot {
    Slot(const TfLiteTensor& like, IoTensor::Use use) : tensor(like, use) {}
    bool LendsNow() const { return lends && tensor.suits_kernels(); }
    absl::Status TakeShape(absl::Span<const int> dims, bool is_dynamic_there);
    void LendTo(TfLiteTensor& borrower);
    // False if the borrower has not got the memory, and so holds values of its own.
    bool TakeBack(TfLiteTensor& borrower) const;

    IoTensor tensor;
    bool lends = false;
    bool is_left_alone = false;
    bool is_dynamic = false;
    char* displaced = nullptr;  // The borrower's own memory, during a run.
  };

  std::string Describe(bool is_input, size_t position) const;
  absl::Status CheckFitBuffers(bool of_inputs) const;
  absl::Status CopyInputsTo(const DelegatedInterpreter& interpreter) const;

  EntryPoint entry_;
  std::vector<std::unique_ptr<Slot>> inputs_;
  std::vector<std::unique_ptr<Slot>> outputs_;
  std::vector<TfLiteTensor*> input_tensors_;
  std::vector<TfLiteTensor*> output_tensors_;
  std::optional<InputShapes> fitted_shapes_;
  uint64_t fitted_to_ = 0;  // An interpreter's id.
  uint64_t fit_count_ = 0;
  bool has_had_buffer_ = false;
};

}  // namespace gearbox
