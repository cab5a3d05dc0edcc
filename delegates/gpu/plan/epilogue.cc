// Generates the function `finish`. An epilogue is a list of values: v0 is the kernel's own result,
// and each later one is a term over earlier values and over tensors in memory. Emit marks the
// values that are stored, and those that they depend on, and turns each into calls. OpenCL
// gets those as text, and Vulkan as SPIR-V.
//
// Numbers, buffers and the sizes for broadcasting become parameters, named by position. Layers with
// the same chain of functions therefore get the same calls and share one program, which matters
// because compiling is a large part of set-up.

#include "delegates/gpu/plan/epilogue.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace gearbox::gpu {
namespace {

// Longer chains would cost the producer registers, and rarely recur in another layer.
constexpr size_t kMaxValues = 10;
constexpr size_t kPointerBytes = 8;

// At most, with alignment.
size_t ParameterBytes(const Term& term, const Tensor& result) {
  if (term.tensor) {
    const bool broadcasts = term.tensor->shape.elements() != result.shape.elements();
    return 2 * kPointerBytes + (broadcasts ? result.shape.rank() / 2 * 16 : 0);
  }
  size_t bytes = term.function.empty() ? sizeof(float) : 0;
  for (const Term& operand : term.operands) bytes += ParameterBytes(operand, result);
  return bytes;
}

}  // namespace

Term::Term(float value) : number(value) {}
Term::Term(const Tensor& value) : tensor(value) {}
Term::Term(std::string_view name, std::vector<Term> terms)
    : function(name), operands(std::move(terms)) {}
Term::Term(const Term& other) = default;
Term::Term(Term&& other) noexcept = default;
Term& Term::operator=(const Term& other) = default;
Term& Term::operator=(Term&& other) noexcept = default;
Term::~Term() = default;

void Term::Collect(std::vector<Tensor>& tensors) const {
  if (tensor) tensors.push_back(*tensor);
  for (const Term& operand : operands) operand.Collect(tensors);
}

// Turns terms into calls, and what they read into arguments.
class Epilogue::Writer {
 public:
  Writer(const Epilogue& epilogue, Step& step)
      : epilogue_(epilogue), step_(step), values_(epilogue.values_.size(), kValue) {
    index_ = Add(Call::kInt, "slice_index", {kRow, kSlice, kChannels});
  }

  void Compute(size_t position) {
    const auto& [tensor, term] = epilogue_.values_[position];
    values_[position] = Evaluate(term, tensor);
  }

  void Store(size_t position) {
    const Tensor& tensor = epilogue_.values_[position].tensor;
    const Operand padded = Add(Call::kSlice, "pad_slice", {values_[position], kSlice, kChannels});
    Add(Call::kNothing, absl::StrCat("store_", NameOf(tensor.storage)),
        {padded, Pass({Argument::kTarget, tensor.buffer}), index_});
  }

  void RoundToHalf(size_t position) {
    values_[position] = Add(Call::kSlice, "round_to_half", {values_[position]});
  }

 private:
  static constexpr Operand kValue = {Operand::kParameter, 0};
  static constexpr Operand kRow = {Operand::kParameter, 1};
  static constexpr Operand kSlice = {Operand::kParameter, 2};
  static constexpr Operand kChannels = {Operand::kParameter, 3};

  Operand Add(Call::Type type, std::string function, std::vector<Operand> operands) {
    step_.epilogue.push_back({type, std::move(function), std::move(operands)});
    return {Operand::kResult, static_cast<int>(step_.epilogue.size()) - 1};
  }

  Operand Pass(const Argument& argument) {
    step_.arguments.push_back(argument);
    return {Operand::kArgument, static_cast<int>(step_.arguments.size()) - 1};
  }

  Operand Evaluate(const Term& term, const Tensor& result) {
    if (term.tensor) {
      const int position = epilogue_.Find(*term.tensor);
      return position >= 0 ? values_[position] : Load(*term.tensor, result);
    }
    if (term.function.empty()) {
      Argument argument = {Argument::kFloat};
      std::memcpy(argument.words.data(), &term.number, sizeof(float));
      return Add(Call::kSlice, "splat", {Pass(argument)});
    }
    std::vector<Operand> operands;
    operands.reserve(term.operands.size());
    for (const Term& operand : term.operands) operands.push_back(Evaluate(operand, result));
    return Add(Call::kSlice, absl::StrCat("op_", term.function), std::move(operands));
  }

  Operand Load(const Tensor& operand, const Tensor& result) {
    const bool is_whole = operand.shape.elements() == result.shape.elements();
    const Operand index = is_whole ? index_ : BroadcastIndex(operand, result);
    const Operand slice = Add(Call::kSlice, absl::StrCat("load_", NameOf(operand.storage)),
                              {Pass({Argument::kSource, operand.buffer}), index});
    if (is_whole || operand.channels() == result.channels()) return slice;
    return Add(Call::kSlice, "first_lane", {slice});
  }

  // The index of the operand's slice, from the result's row and slice.
  Operand BroadcastIndex(const Tensor& operand, const Tensor& result) {
    Operand index =
        operand.channels() == result.channels() ? kSlice : Operand{Operand::kInteger, 0};
    if (operand.rows() == 1) return index;
    if (operand.rows() == result.rows()) return kRow;  // So it has one channel.
    const Shape& whole = result.shape;
    const Shape own = operand.shape.Extended(whole.rank());
    const int last = whole.rank() - 1;
    for (int begin = 0; begin < last; ++begin) {
      int end = begin;
      while (end < last && own[end] == whole[end]) ++end;
      if (whole.Product(begin, end) > 1) {
        const Argument axes = {Argument::kInt4,
                               -1,
                               {static_cast<int32_t>(whole.Product(end, last)),
                                static_cast<int32_t>(whole.Product(begin, end)),
                                static_cast<int32_t>(own.Product(end, last) * operand.slices())}};
        index = Add(Call::kInt, "broadcast_part", {index, kRow, Pass(axes)});
      }
      begin = end;
    }
    return index;
  }

  const Epilogue& epilogue_;
  Step& step_;
  std::vector<Operand> values_;
  Operand index_;
};

int Epilogue::Find(const Tensor& tensor) const {
  for (size_t position = 0; position < values_.size(); ++position) {
    if (values_[position].tensor.buffer == tensor.buffer) return static_cast<int>(position);
  }
  return -1;
}

ArgumentRoom Epilogue::RoomWith(const Term& term, const Tensor& result) const {
  std::vector<Tensor> operands;
  term.Collect(operands);
  const auto is_loaded = [this](const Tensor& operand) { return Find(operand) < 0; };
  return {taken_.bytes + ParameterBytes(term, result) + kPointerBytes,
          taken_.buffers + std::count_if(operands.begin(), operands.end(), is_loaded) + 1};
}

bool Epilogue::CanAppend(const Term& term, const Tensor& result, ArgumentRoom room) const {
  const Tensor& own = values_[0].tensor;
  const ArgumentRoom needed = RoomWith(term, result);
  if (values_.size() >= kMaxValues || result.shape.elements() != own.shape.elements() ||
      needed.bytes > room.bytes || needed.buffers > room.buffers) {
    return false;
  }
  // After a reshape the slices may still be the same, but rows and channels no longer are.
  const bool same_rows = result.channels() == own.channels();
  if (!same_rows && (result.is_padded() || own.is_padded())) return false;
  std::vector<Tensor> operands;
  term.Collect(operands);
  return std::all_of(operands.begin(), operands.end(), [&](const Tensor& operand) {
    return operand.shape.elements() == result.shape.elements() || (same_rows && Find(operand) < 0);
  });
}

void Epilogue::Append(Term term, const Tensor& result) {
  taken_ = RoomWith(term, result);
  values_.push_back({result, std::move(term)});
}

bool Epilogue::Emit(const std::vector<bool>& needed, Step& step) const {
  const auto is_stored = [&](size_t position) {
    return values_[position].tensor.buffer >= 0 && needed[values_[position].tensor.buffer];
  };
  std::vector<bool> is_used(values_.size());
  bool any_stored = false;
  for (size_t position = values_.size(); position-- > 0;) {
    if (!is_stored(position) && !is_used[position]) continue;
    any_stored = true;
    std::vector<Tensor> operands;
    values_[position].term.Collect(operands);
    for (const Tensor& operand : operands) {
      if (const int source = Find(operand); source >= 0) is_used[source] = true;
    }
  }
  if (!any_stored) return false;

  Writer writer(*this, step);
  for (size_t position = 0; position < values_.size(); ++position) {
    if (!is_stored(position) && !is_used[position]) continue;
    if (position > 0) writer.Compute(position);
    if (is_stored(position)) writer.Store(position);
    // A result must not depend on whether its input went through memory.
    if (is_used[position] && values_[position].tensor.storage == Storage::kHalf) {
      writer.RoundToHalf(position);
    }
  }
  return true;
}

}  // namespace gearbox::gpu
