#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "acceleration/engine.h"
#include "acceleration/running/port_tensor.h"

namespace gearbox {

// The inputs and outputs of one entry point, as the app sees them. They do not move when the engine
// is replaced. An engine that can be trusted with their memory borrows it for the length of a run;
// any other gets copies.
class Ports {
 public:
  // Any engine of the model will do; it is not kept.
  Ports(const Engine& engine, EntryPoint entry);

  const EntryPoint& entry() const { return entry_; }
  TfLiteTensor& input(size_t position) const { return inputs_[position]->tensor.get(); }
  TfLiteTensor& output(size_t position) const { return outputs_[position]->tensor.get(); }

  absl::Status ResizeInput(size_t position, absl::Span<const int> dims);
  // Of every input.
  InputShapes shapes() const;
  // What shapes() was at the last Fit, if there has been one.
  const std::optional<InputShapes>& fitted_shapes() const { return fitted_shapes_; }

  // Sizes the tensors for an engine that has just been allocated for shapes().
  absl::Status Fit(const Engine& engine);
  // The engine is being replaced.
  void Unfit() { fitted_ = false; }
  // Another entry point may have resized the same subgraph since Fit.
  bool Fits(const Engine& engine) const;
  // Needs Fits. Allocates nothing unless a dynamic tensor changes shape.
  absl::Status Run(Engine& engine);

  // An input may be a variable tensor. These two take on the values that a run gave such inputs,
  // once the run is accepted, and put them back to those of a new model.
  absl::Status KeepVariableInputs(const Engine& engine);
  void ResetVariableInputs();

 private:
  struct Slot {
    explicit Slot(const TfLiteTensor& like) : tensor(like) {}
    void LendTo(TfLiteTensor& borrower);
    // False if the borrower has not got the memory, and so holds values of its own.
    bool TakeBack(TfLiteTensor& borrower) const;

    PortTensor tensor;
    bool lends = false;
    char* displaced = nullptr;  // The borrower's own memory, during a run.
  };

  absl::Status CopyInputsTo(const Engine& engine) const;

  EntryPoint entry_;
  std::vector<std::unique_ptr<Slot>> inputs_;
  std::vector<std::unique_ptr<Slot>> outputs_;
  std::optional<InputShapes> fitted_shapes_;
  bool fitted_ = false;
};

}  // namespace gearbox
