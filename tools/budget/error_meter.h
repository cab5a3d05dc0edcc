#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/execution/delegated_interpreter.h"
#include "acceleration/execution/tensor_copy.h"

namespace gearbox::budget {

// Of the output that is furthest off, as L2Error gives it.
struct Errors {
  double largest = 0;    // On the samples.
  double predicted = 0;  // With the margin for other inputs.
};

// By sample: the outputs, and then the tensors from which integer outputs are decided.
using Results = std::vector<TensorCopies>;

// Runs candidates on samples, in this process, and compares them with the plain CPU kernels as
// validation on a device will. Each starts from a fresh interpreter and takes the samples in order.
class ErrorMeter {
 public:
  // Borrows what `parts` points at, and the samples, of which there must be at least one.
  static absl::StatusOr<ErrorMeter> Create(InterpreterParts parts, const std::string& signature,
                                           const std::vector<TensorCopies>& samples);

  size_t samples() const { return samples_->size(); }
  // Why no margin can be worked out for this model. Empty if one can.
  const std::string& obstacle() const { return obstacle_; }

  // An interpreter that is ready for the first sample.
  absl::StatusOr<std::unique_ptr<DelegatedInterpreter>> Open(
      const Candidate& candidate, std::shared_ptr<DelegateObserver> observer = nullptr) const;
  // On the first `count` samples.
  absl::StatusOr<Results> Run(DelegatedInterpreter& interpreter, size_t count) const;
  absl::StatusOr<Results> Run(const Candidate& candidate, size_t count) const;

  Errors ErrorsOf(const Results& results) const;
  absl::StatusOr<Errors> Measure(const Candidate& candidate) const;

 private:
  ErrorMeter(InterpreterParts parts, const std::vector<TensorCopies>& samples)
      : parts_(std::move(parts)), samples_(&samples) {}

  absl::Status AddProbes();

  InterpreterParts parts_;
  const std::vector<TensorCopies>* samples_;
  EntryPoint entry_;  // Its outputs end with the probes.
  std::vector<int> probes_;
  std::string obstacle_;
  Results reference_;
};

// The mean, over the samples that `results` has, of the square of the largest error in real
// numbers.
double MeanSquareError(const Results& results, const Results& baseline);

}  // namespace gearbox::budget
