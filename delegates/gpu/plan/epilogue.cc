// Generates the function `finish`. An epilogue is a list of values: v0 is the kernel's own result,
// and each later one is a term over earlier values and over tensors in memory. Emit marks the
// values that are stored, and those that they depend on, and writes one line for each.
//
// Numbers, buffers and the sizes for broadcasting become parameters, named by position. Layers with
// the same chain of functions therefore get the same text and share one program, which matters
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

void Term::Collect(std::vector<Tensor>& tensors) const {
  if (tensor) tensors.push_back(*tensor);
  for (const Term& operand : operands) operand.Collect(tensors);
}

// Turns terms into code, and what they read into parameters and arguments.
class Epilogue::Writer {
 public:
  Writer(const Epilogue& epilogue, Step& step) : epilogue_(epilogue), step_(step) {
    Add("int", {-1, false, {static_cast<int32_t>(epilogue.values_[0].tensor.channels())}, 1},
        "channels");
  }

  std::string Expression(const Term& term, const Tensor& result) {
    if (term.tensor) {
      const int position = epilogue_.Find(*term.tensor);
      return position >= 0 ? absl::StrCat("v", position) : Load(*term.tensor, result);
    }
    if (term.function.empty()) {
      Argument argument = {-1, false, {}, 1};
      std::memcpy(argument.words.data(), &term.number, sizeof(float));
      return absl::StrCat("(float4)(", Add("float", argument), ")");
    }
    std::string code = absl::StrCat("op_", term.function, "(");
    for (const Term& operand : term.operands) {
      absl::StrAppend(&code, &operand == term.operands.data() ? "" : ", ",
                      Expression(operand, result));
    }
    return code + ")";
  }

  std::string Store(size_t position, const Tensor& tensor) {
    const char* type = NameOf(tensor.storage);
    return absl::StrCat("  store_", type, "(pad_lanes(v", position, ", slice, channels, 0.0f), ",
                        Add(absl::StrCat("__global ", type, "* unshared"), {tensor.buffer, true}),
                        ", index);\n");
  }

  std::string Function(const std::string& body) const {
    return absl::StrCat("#define EPILOGUE_LIST(unshared) ", parameters_,
                        "\n#define EPILOGUE_ARGUMENTS ", names_,
                        "\nINLINE void finish(float4 v0, int row, int slice, EPILOGUE_OPERANDS) {\n"
                        "  const int index = row * slices_of(channels) + slice;\n",
                        body, "}\n");
  }

 private:
  std::string Add(const std::string& type, const Argument& argument, std::string name = "") {
    if (name.empty()) name = absl::StrCat("p", count_++);
    const char* comma = names_.empty() ? "" : ", ";
    absl::StrAppend(&parameters_, comma, type, " ", name);
    absl::StrAppend(&names_, comma, name);
    step_.arguments.push_back(argument);
    return name;
  }

  std::string Load(const Tensor& operand, const Tensor& result) {
    const char* type = NameOf(operand.storage);
    const std::string name =
        Add(absl::StrCat("__global const ", type, "* unshared"), {operand.buffer});
    if (operand.shape.elements() == result.shape.elements()) {
      return absl::StrCat("load_", type, "(", name, ", index)");
    }
    const std::string row = BroadcastRow(operand, result);
    if (operand.channels() == result.channels()) {
      return absl::StrCat("load_", type, "(", name, ", ", row, " + slice)");
    }
    return absl::StrCat("(float4)(load_one_", type, "(", name, ", (", row, ") * 4))");
  }

  // The index of the first slice of the operand's row, from the result's `row`.
  std::string BroadcastRow(const Tensor& operand, const Tensor& result) {
    if (operand.rows() == 1) return "0";
    if (operand.rows() == result.rows()) return "row";  // So it has one channel.
    const Shape& whole = result.shape;
    const Shape own = operand.shape.Extended(whole.rank());
    const int last = whole.rank() - 1;
    std::string code = "0";
    for (int begin = 0; begin < last; ++begin) {
      int end = begin;
      while (end < last && own[end] == whole[end]) ++end;
      if (whole.Product(begin, end) > 1) {
        const Argument axes = {-1,
                               false,
                               {static_cast<int32_t>(whole.Product(end, last)),
                                static_cast<int32_t>(whole.Product(begin, end)),
                                static_cast<int32_t>(own.Product(end, last) * operand.slices())},
                               4};
        absl::StrAppend(&code, " + broadcast_part(row, ", Add("int4", axes), ")");
      }
      begin = end;
    }
    return code;
  }

  const Epilogue& epilogue_;
  Step& step_;
  std::string parameters_;
  std::string names_;
  int count_ = 0;
};

int Epilogue::Find(const Tensor& tensor) const {
  for (size_t position = 0; position < values_.size(); ++position) {
    if (values_[position].tensor.buffer == tensor.buffer) return static_cast<int>(position);
  }
  return -1;
}

bool Epilogue::CanAppend(const Term& term, const Tensor& result, size_t max_parameter_bytes) const {
  const Tensor& own = values_[0].tensor;
  if (values_.size() >= kMaxValues || result.shape.elements() != own.shape.elements() ||
      parameter_bytes_ + ParameterBytes(term, result) + kPointerBytes > max_parameter_bytes) {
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
  parameter_bytes_ += ParameterBytes(term, result) + kPointerBytes;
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
  std::string body;
  for (size_t position = 0; position < values_.size(); ++position) {
    if (!is_stored(position) && !is_used[position]) continue;
    const auto& [tensor, term] = values_[position];
    if (position > 0) {
      absl::StrAppend(&body, "  float4 v", position, " = ", writer.Expression(term, tensor), ";\n");
    }
    if (is_stored(position)) body += writer.Store(position, tensor);
    // A result must not depend on whether its input went through memory.
    if (is_used[position] && tensor.storage == Storage::kHalf) {
      absl::StrAppend(&body, "  v", position, " = round_to_half(v", position, ");\n");
    }
  }
  step.epilogue = writer.Function(body);
  return true;
}

}  // namespace gearbox::gpu
