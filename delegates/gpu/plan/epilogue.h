// Elementwise work, fused into the kernel that produces its input.
//
// A kernel does not store its result, but hands each slice to `finish`, which is generated. That
// applies a chain of terms in registers, and stores those values that later steps read.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "delegates/gpu/plan/plan.h"

namespace gearbox::gpu {

// An expression over tensors, which broadcast. Numbers become kernel arguments, never source.
struct Term {
  Term(float value);
  Term(const Tensor& value);
  // `name` is that of a function in functions.cl, without its prefix.
  Term(std::string_view name, std::vector<Term> terms);

  // Not inline, since lowerings make very many.
  Term(const Term& other);
  Term(Term&& other) noexcept;
  Term& operator=(const Term& other);
  Term& operator=(Term&& other) noexcept;
  ~Term();

  // The tensors that it reads.
  void Collect(std::vector<Tensor>& tensors) const;

  float number = 0;
  std::optional<Tensor> tensor;
  std::string function;
  std::vector<Term> operands;
};

// Room among a kernel's arguments.
struct ArgumentRoom {
  size_t bytes = 0;
  size_t buffers = 0;
};

class Epilogue {
 public:
  // For a kernel whose own result is `result`. One that computes nothing gives it no buffer.
  explicit Epilogue(const Tensor& result) : values_{{result, 0.0F}} {}

  // Whether the epilogue can go on to compute `result`, with all its arguments within `room`. The
  // tensors that `term` reads must come from this epilogue or from earlier steps.
  bool CanAppend(const Term& term, const Tensor& result, ArgumentRoom room) const;
  void Append(Term term, const Tensor& result);

  // Adds calls and arguments to `step` for the values that are `needed`, by buffer, after it.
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
  // At most, once the value is appended.
  ArgumentRoom RoomWith(const Term& term, const Tensor& result) const;

  std::vector<Value> values_;
  ArgumentRoom taken_;
};

}  // namespace gearbox::gpu
