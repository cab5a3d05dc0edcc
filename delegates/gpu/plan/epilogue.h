// Elementwise work, fused into the kernel that produces its input.
//
// A kernel does not store its result, but hands each slice to `finish`, which is generated. That
// applies a chain of terms in registers, and stores those values that later steps read.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "delegates/gpu/plan/plan.h"

namespace gearbox::gpu {

// An expression over tensors, which broadcast. Numbers become kernel arguments, never source.
struct Term {
  Term(float value) : number(value) {}
  Term(const Tensor& value) : tensor(value) {}
  // `name` is that of a function in functions.cl, without its prefix.
  Term(std::string name, std::vector<Term> terms)
      : function(std::move(name)), operands(std::move(terms)) {}

  // The tensors that it reads.
  void Collect(std::vector<Tensor>& tensors) const;

  float number = 0;
  std::optional<Tensor> tensor;
  std::string function;
  std::vector<Term> operands;
};

class Epilogue {
 public:
  // For a kernel whose own result is `result`. One that computes nothing gives it no buffer.
  explicit Epilogue(const Tensor& result) : values_{{result, 0.0F}} {}

  // Whether the epilogue can go on to compute `result`, with at most `max_parameter_bytes` of
  // arguments. The tensors that `term` reads must come from this epilogue or from earlier steps.
  bool CanAppend(const Term& term, const Tensor& result, size_t max_parameter_bytes) const;
  void Append(Term term, const Tensor& result);

  // Adds code and arguments to `step` for the values that are `needed`, by buffer, after it.
  // Returns false if there are none.
  bool Emit(const std::vector<bool>& needed, Step& step) const;

 private:
  struct Value {
    Tensor tensor;
    Term term;
  };
  class Writer;

  // The position of the value that `tensor` is, or -1.
  int Find(const Tensor& tensor) const;

  std::vector<Value> values_;
  size_t parameter_bytes_ = 0;
};

}  // namespace gearbox::gpu
