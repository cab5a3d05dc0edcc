#include "acceleration/execution/io_bindings.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/status_macros.h"

namespace gearbox {
namespace {

// An input and an output of one type and shape, beside other inputs, may be a cache. Most of that
// is never written, and one of the two is dropped if the app carries it over.
std::pair<std::vector<IoTensor::Use>, std::vector<IoTensor::Use>> GuessUses(
    const DelegatedInterpreter& interpreter, const EntryPoint& entry) {
  std::vector inputs(entry.inputs.size(), IoTensor::Use::kWhole);
  std::vector outputs(entry.outputs.size(), IoTensor::Use::kWhole);
  for (size_t i = 0; inputs.size() > 1 && i < inputs.size(); ++i) {
    const TfLiteTensor& input = interpreter.input(entry, i);
    for (size_t k = 0; k < outputs.size(); ++k) {
      const TfLiteTensor& output = interpreter.output(entry, k);
      if (input.type == output.type && AsSpan(input.dims) == AsSpan(output.dims)) {
        inputs[i] = outputs[k] = IoTensor::Use::kInPart;
      }
    }
  }
  return {std::move(inputs), std::move(outputs)};
}

bool Overlap(const TfLiteTensor& a, const TfLiteTensor& b) {
  const auto start_of_a = reinterpret_cast<uintptr_t>(a.data.raw);
  const auto start_of_b = reinterpret_cast<uintptr_t>(b.data.raw);
  return std::max(start_of_a, start_of_b) < std::min(start_of_a + a.bytes, start_of_b + b.bytes);
}

}  // namespace

absl::Status IoBindings::Slot::TakeShape(absl::Span<const int> dims, bool is_dynamic_there) {
  is_dynamic = is_dynamic_there;
  const bool keeps_last_shape = is_dynamic && tensor.get().data.raw != nullptr;
  return keeps_last_shape ? absl::OkStatus() : tensor.Reshape(dims);
}

void IoBindings::Slot::LendTo(TfLiteTensor& borrower) {
  if (LendsNow() && !is_left_alone)
    displaced = std::exchange(borrower.data.raw, tensor.get().data.raw);
}

bool IoBindings::Slot::TakeBack(TfLiteTensor& borrower) const {
  if (!lends || borrower.data.raw != tensor.get().data.raw) return false;
  borrower.data.raw = displaced;
  return true;
}

IoBindings::IoBindings(const DelegatedInterpreter& interpreter, EntryPoint entry)
    : entry_(std::move(entry)) {
  const auto [input_uses, output_uses] = GuessUses(interpreter, entry_);
  for (size_t i = 0; i < entry_.inputs.size(); ++i) {
    inputs_.push_back(std::make_unique<Slot>(interpreter.input(entry_, i), input_uses[i]));
    input_tensors_.push_back(&input(i));
  }
  for (size_t i = 0; i < entry_.outputs.size(); ++i) {
    outputs_.push_back(std::make_unique<Slot>(interpreter.output(entry_, i), output_uses[i]));
    output_tensors_.push_back(&output(i));
  }
}

absl::Status IoBindings::ResizeInput(size_t position, absl::Span<const int> dims) {
  if (position >= inputs_.size()) {
    return Invalid("there is no input ", position, ": the model has ", inputs_.size());
  }
  absl::Status status = inputs_[position]->tensor.Reshape(dims);
  if (status.ok()) return status;
  return At(Describe(/*is_input=*/true, position), status);
}

std::string IoBindings::Describe(bool is_input, size_t position) const {
  return absl::StrCat(is_input ? "input " : "output ", position, " '",
                      (is_input ? entry_.inputs : entry_.outputs)[position].name, "'");
}

absl::Status IoBindings::BindBuffer(bool is_input, size_t position, void* buffer, size_t capacity) {
  const auto& slots = is_input ? inputs_ : outputs_;
  if (position >= slots.size()) {
    return Invalid("there is no ", is_input ? "input " : "output ", position, ": the model has ",
                   slots.size());
  }
  Slot& slot = *slots[position];
  const size_t bytes = slot.tensor.get().bytes;
  absl::Status status = buffer != nullptr && capacity < bytes && (is_input || !slot.is_dynamic)
                            ? Invalid("it takes ", bytes, " bytes, and the buffer has ", capacity)
                            : slot.tensor.Bind(buffer, capacity);
  has_had_buffer_ = true;
  return status.ok() ? status : At(Describe(is_input, position), status);
}

absl::Status IoBindings::CheckFitBuffers(bool of_inputs) const {
  const auto& slots = of_inputs ? inputs_ : outputs_;
  for (size_t i = 0; i < slots.size(); ++i) {
    const IoTensor& tensor = slots[i]->tensor;
    if (!tensor.has_outgrown_buffer()) continue;
    return Invalid(Describe(of_inputs, i), " has grown to ", tensor.get().bytes,
                   " bytes, and its buffer has ", tensor.buffer_capacity(), "; bind a larger one");
  }
  return absl::OkStatus();
}

absl::Status IoBindings::CheckBuffersBeforeRun() const {
  if (!has_had_buffer_) return absl::OkStatus();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const IoTensor& tensor = outputs_[i]->tensor;
    TfLiteTensor written = tensor.get();
    if (outputs_[i]->is_dynamic && tensor.is_bound()) written.bytes = tensor.buffer_capacity();
    for (const bool is_input : {true, false}) {
      const auto& others = is_input ? inputs_ : outputs_;
      for (size_t k = 0; k < others.size(); ++k) {
        const IoTensor& other = others[k]->tensor;
        if (&other == &tensor || !(tensor.is_bound() || other.is_bound())) continue;
        if (!Overlap(written, other.get())) continue;
        return Invalid(Describe(false, i), " and ", Describe(is_input, k), " overlap in memory");
      }
    }
  }
  return CheckFitBuffers(/*of_inputs=*/true);
}

absl::Status IoBindings::CheckBuffersAfterRun() const {
  return has_had_buffer_ ? CheckFitBuffers(/*of_inputs=*/false) : absl::OkStatus();
}

void IoBindings::SetAllocator(IoTensor::Allocator allocator, bool replaces_memory) {
  for (const auto* slots : {&inputs_, &outputs_}) {
    for (const auto& slot : *slots) slot->tensor.SetAllocator(allocator, replaces_memory);
  }
}

InputShapes IoBindings::shapes() const {
  InputShapes shapes;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const absl::Span<const int> dims = AsSpan(input(i).dims);
    shapes[i].assign(dims.begin(), dims.end());
  }
  return shapes;
}

absl::Status IoBindings::Fit(const DelegatedInterpreter& interpreter) {
  fitted_to_ = 0;
  ++fit_count_;
  // One tensor may be several ports, and only the first can lend it memory.
  std::set<const TfLiteTensor*> borrowers;
  const auto fit = [&](Slot& slot, const TfLiteTensor& own) {
    slot.lends = interpreter.LeavesInputsIntact() && own.allocation_type == kTfLiteArenaRw &&
                 borrowers.insert(&own).second;
    return slot.TakeShape(AsSpan(own.dims), own.allocation_type == kTfLiteDynamic);
  };
  for (size_t i = 0; i < inputs_.size(); ++i) {
    GEARBOX_RETURN_IF_ERROR(fit(*inputs_[i], interpreter.input(entry_, i)));
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    GEARBOX_RETURN_IF_ERROR(fit(*outputs_[i], interpreter.output(entry_, i)));
  }
  fitted_shapes_ = shapes();
  fitted_to_ = interpreter.id();
  return absl::OkStatus();
}

absl::Status IoBindings::FitElsewhere(absl::Span<const PortShape> outputs) {
  fitted_to_ = 0;
  ++fit_count_;
  for (const std::unique_ptr<Slot>& slot : inputs_) {
    GEARBOX_RETURN_IF_ERROR(slot->tensor.Reshape(AsSpan(slot->tensor.get().dims)));
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    GEARBOX_RETURN_IF_ERROR(outputs_[i]->TakeShape(outputs[i].dims, outputs[i].is_dynamic));
  }
  fitted_shapes_ = shapes();
  return absl::OkStatus();
}

bool IoBindings::Fits(const DelegatedInterpreter& interpreter) const {
  if (fitted_to_ != interpreter.id()) return false;
  const auto fits = [](const Slot& slot, const TfLiteTensor& own, bool shape_matters) {
    if (slot.lends && own.allocation_type != kTfLiteArenaRw) return false;
    return !shape_matters || AsSpan(own.dims) == AsSpan(slot.tensor.get().dims);
  };
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!fits(*inputs_[i], interpreter.input(entry_, i), true)) return false;
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!fits(*outputs_[i], interpreter.output(entry_, i), outputs_[i]->lends)) return false;
  }
  return true;
}

absl::Status IoBindings::CopyInputsTo(const DelegatedInterpreter& interpreter) const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i]->LendsNow()) continue;
    TfLiteTensor& own = interpreter.input(entry_, i);
    if (own.allocation_type == kTfLiteMmapRo) continue;
    if (TfLiteTensorRealloc(input(i).bytes, &own) != kTfLiteOk || own.bytes != input(i).bytes ||
        own.data.raw == nullptr) {
      return OverLimit("input ", i, " could not be given ", input(i).bytes, " bytes of memory");
    }
    std::copy_n(input(i).data.raw, own.bytes, own.data.raw);
  }
  return absl::OkStatus();
}

absl::Status IoBindings::Run(DelegatedInterpreter& interpreter) {
  GEARBOX_RETURN_IF_ERROR(CopyInputsTo(interpreter));
  for (size_t i = 0; i < inputs_.size(); ++i) inputs_[i]->LendTo(interpreter.input(entry_, i));
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i]->LendTo(interpreter.output(entry_, i));
  absl::Status status = interpreter.Invoke(entry_);
  // Backwards, so that a tensor keeps its borrowed memory until all its ports have been served.
  for (size_t i = outputs_.size(); i-- > 0;) {
    if (outputs_[i]->is_left_alone) continue;
    TfLiteTensor& own = interpreter.output(entry_, i);
    if (!outputs_[i]->TakeBack(own) && status.ok()) status = outputs_[i]->tensor.CopyFrom(own);
  }
  for (size_t i = 0; i < inputs_.size(); ++i) inputs_[i]->TakeBack(interpreter.input(entry_, i));
  return status;
}

absl::Status IoBindings::KeepVariableInputs(const DelegatedInterpreter& interpreter) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (input(i).is_variable) {
      GEARBOX_RETURN_IF_ERROR(inputs_[i]->tensor.CopyFrom(interpreter.input(entry_, i)));
    }
  }
  return absl::OkStatus();
}

void IoBindings::ResetVariableInputs() {
  for (const std::unique_ptr<Slot>& slot : inputs_) {
    if (slot->tensor.get().is_variable) slot->tensor.Clear();
  }
}

}  // namespace gearbox
