// Converters write a region for every scatter and window, but nearly all are a single op on the two
// parameters. Those are recognised, and become a loop over whole rows. Any other region runs as the
// subgraph that it is, an element at a time, which is slow but needs no rules of its own.

#include "runtime/kernels/stablehlo/combiner.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "base/extremes.h"
#include "base/half.h"
#include "base/short_copy.h"
#include "base/status_macros.h"
#include "runtime/c/builtin_op_data.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/core/program.h"
#include "runtime/kernels/arrays/elements.h"
#include "runtime/kernels/framework/checks.h"

namespace gearbox::kernels {
namespace {

using Function = Combiner::Function;
using Loop = LoopNest::Loop;
using Row = void (*)(const char* source, char* target, const Loop& loop);

// Integers wrap, and a NaN on either side wins.
template <Function kFunction, typename T>
T Apply(T a, T b) {
  if constexpr (std::is_same_v<T, TfLiteFloat16>) {
    return {FloatToHalf(Apply<kFunction>(HalfToFloat(a.data), HalfToFloat(b.data)))};
  } else if constexpr (std::is_same_v<T, TfLiteBFloat16>) {
    return {FloatToBFloat16(Apply<kFunction>(BFloat16ToFloat(a.data), BFloat16ToFloat(b.data)))};
  } else if constexpr (kFunction == Function::kMinimum) {
    return Minimum(a, b);
  } else if constexpr (kFunction == Function::kMaximum) {
    return Maximum(a, b);
  } else if constexpr (kFunction == Function::kAll) {
    return static_cast<T>(a != 0 && b != 0);
  } else if constexpr (kFunction == Function::kAny) {
    return static_cast<T>(a != 0 || b != 0);
  } else {
    // Narrow integers would be promoted to int, which may overflow.
    const std::common_type_t<T, unsigned> wide = a;
    return static_cast<T>(kFunction == Function::kAdd ? wide + b : wide * b);
  }
}

template <Function kFunction, typename T>
void CombineRow(const char* source, char* target, const Loop& loop) {
  const auto* __restrict from = reinterpret_cast<const T*>(source);
  auto* __restrict to = reinterpret_cast<T*>(target);
  const int64_t count = loop.count;
  const int64_t from_step = loop.steps[0];
  const int64_t to_step = loop.steps[1];
  if (from_step == 1 && to_step == 1) {
    for (int64_t i = 0; i < count; ++i) to[i] = Apply<kFunction>(to[i], from[i]);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    to[i * to_step] = Apply<kFunction>(to[i * to_step], from[i * from_step]);
  }
}

template <int kWidth>
void ReplaceRow(const char* source, char* target, const Loop& loop) {
  if (loop.steps[0] == 1 && loop.steps[1] == 1) {
    return ShortCopy(source, target, static_cast<size_t>(loop.count) * kWidth);
  }
  for (int64_t i = 0; i < loop.count; ++i) {
    std::memcpy(target + i * loop.steps[1] * kWidth, source + i * loop.steps[0] * kWidth, kWidth);
  }
}

// `Bits` is T without its sign, on which only the order depends.
template <typename T, typename Bits = T>
Row RowOf(Function function) {
  switch (function) {
    case Function::kAdd:
      return CombineRow<Function::kAdd, Bits>;
    case Function::kMultiply:
      return CombineRow<Function::kMultiply, Bits>;
    case Function::kMinimum:
      return CombineRow<Function::kMinimum, T>;
    case Function::kMaximum:
      return CombineRow<Function::kMaximum, T>;
    case Function::kAll:
      return CombineRow<Function::kAll, Bits>;
    default:
      return CombineRow<Function::kAny, Bits>;
  }
}

Row ReplacingRow(int width) {
  switch (width) {
    case 1:
      return ReplaceRow<1>;
    case 2:
      return ReplaceRow<2>;
    case 4:
      return ReplaceRow<4>;
    case 8:
      return ReplaceRow<8>;
    default:
      return ReplaceRow<16>;
  }
}

Row RowFor(Function function, TfLiteType type) {
  if (function == Function::kReplace) return ReplacingRow(ElementWidth(type));
  switch (type) {
    case kTfLiteBool: {
      const bool needs_all = function == Function::kMultiply || function == Function::kMinimum ||
                             function == Function::kAll;
      return RowOf<uint8_t>(needs_all ? Function::kAll : Function::kAny);
    }
    case kTfLiteFloat16:
      return RowOf<TfLiteFloat16>(function);
    case kTfLiteBFloat16:
      return RowOf<TfLiteBFloat16>(function);
    case kTfLiteFloat64:
      return RowOf<double>(function);
    case kTfLiteInt8:
      return RowOf<int8_t, uint8_t>(function);
    case kTfLiteInt16:
      return RowOf<int16_t, uint16_t>(function);
    case kTfLiteInt32:
      return RowOf<int32_t, uint32_t>(function);
    case kTfLiteInt64:
      return RowOf<int64_t, uint64_t>(function);
    case kTfLiteUInt8:
      return RowOf<uint8_t>(function);
    case kTfLiteUInt16:
      return RowOf<uint16_t>(function);
    case kTfLiteUInt32:
      return RowOf<uint32_t>(function);
    case kTfLiteUInt64:
      return RowOf<uint64_t>(function);
    default:
      return RowOf<float>(function);
  }
}

template <typename Params>
bool HasActivation(const TfLiteNode& node) {
  return node.builtin_data != nullptr &&
         static_cast<const Params*>(node.builtin_data)->activation != kTfLiteActNone;
}

std::optional<Function> FunctionOfNode(const core::Node& node, TensorView result) {
  const auto only_if = [](bool holds, Function function) {
    return holds ? std::optional(function) : std::nullopt;
  };
  const bool is_plain = !result.is_quantized();
  switch (node.second.builtin_code) {
    case kTfLiteBuiltinAdd:
      return only_if(is_plain && !HasActivation<TfLiteAddParams>(node.first), Function::kAdd);
    case kTfLiteBuiltinMul:
      return only_if(is_plain && !HasActivation<TfLiteMulParams>(node.first), Function::kMultiply);
    case kTfLiteBuiltinStablehloAdd:
      return only_if(is_plain, Function::kAdd);
    case kTfLiteBuiltinStablehloMultiply:
      return only_if(is_plain, Function::kMultiply);
    case kTfLiteBuiltinMinimum:
    case kTfLiteBuiltinStablehloMinimum:
      return Function::kMinimum;
    case kTfLiteBuiltinMaximum:
    case kTfLiteBuiltinStablehloMaximum:
      return Function::kMaximum;
    case kTfLiteBuiltinLogicalAnd:
    case kTfLiteBuiltinStablehloAnd:
      return only_if(result.type() == kTfLiteBool, Function::kAll);
    case kTfLiteBuiltinLogicalOr:
    case kTfLiteBuiltinStablehloOr:
      return only_if(result.type() == kTfLiteBool, Function::kAny);
    default:
      return std::nullopt;
  }
}

std::optional<Function> FunctionOfRegion(core::Graph& region) {
  // The nodes of delegates come after the model's own.
  const auto nodes =
      std::count_if(region.nodes.begin(), region.nodes.end(),
                    [](const core::Node& node) { return node.first.delegate == nullptr; });
  const std::vector<int>& parameters = region.inputs;
  if (nodes == 0 && region.outputs.empty()) return Function::kReplace;
  if (parameters.size() != 2 || region.outputs.size() != 1) return std::nullopt;
  if (region.outputs[0] == parameters[1]) return Function::kReplace;
  if (nodes != 1) return std::nullopt;
  const core::Node& node = region.nodes.front();
  const absl::Span<const int> operands = AsSpan(node.first.inputs);
  if (AsSpan(node.first.outputs) != absl::MakeConstSpan(region.outputs) ||
      !std::is_permutation(operands.begin(), operands.end(), parameters.begin(),
                           parameters.end())) {
    return std::nullopt;
  }
  return FunctionOfNode(node, TensorView(&region.tensors[region.outputs[0]]));
}

// Two scalars to pass to a region.
class Arguments {
 public:
  Arguments(TfLiteType type, const char* first, const char* second)
      : first_(Scalar(type, first)), second_(Scalar(type, second)) {}

  Tensors views() { return {TensorView(&first_), TensorView(&second_)}; }

 private:
  static TfLiteTensor Scalar(TfLiteType type, const char* value) {
    TfLiteTensor tensor{};
    tensor.type = type;
    tensor.data.raw_const = value;
    tensor.bytes = BytesFor(type, 1);
    return tensor;
  }

  TfLiteTensor first_;
  TfLiteTensor second_;
};

}  // namespace

Combiner::Combiner(Function function, TfLiteType type)
    : type_(type), width_(ElementWidth(type)), row_(RowFor(function, type)) {}

absl::StatusOr<Combiner> Combiner::OfRegion(const Op& op, int subgraph_index, TfLiteType type) {
  GEARBOX_ASSIGN_OR_RETURN(Callee region, Callee::Find(op, subgraph_index));
  const std::optional<Function> function = FunctionOfRegion(
      core::Subgraph::Of(op.context()).program().subgraph(subgraph_index)->graph());
  if (function && (function == Function::kReplace || kTypes.contains(type))) {
    return Combiner(*function, type);
  }
  const Tensors results = region.results();
  if (results.size() != 1 || results[0].type() != type) {
    return Invalid("its region must have one result, of type ", TypeName(type));
  }
  GEARBOX_RETURN_IF_ERROR(
      At("its region", region.Prepare(Arguments(type, nullptr, nullptr).views())));
  Combiner combiner(Function::kReplace, type);
  combiner.region_ = region;
  return combiner;
}

absl::Status Combiner::Run(const LoopNest& loops, const char* source, char* target) {
  absl::Status status;
  const Loop row = loops.inner();
  loops.ForEach(region_ ? 0 : 1, [&](const LoopNest::Offsets& at) {
    if (!region_) return row_(source + at[0] * width_, target + at[1] * width_, row);
    if (status.ok()) status = CallRegion(source + at[0] * width_, target + at[1] * width_);
  });
  return status;
}

absl::Status Combiner::CallRegion(const char* source, char* target) {
  GEARBOX_RETURN_IF_ERROR(region_->Call(Arguments(type_, target, source).views()));
  const TensorView result = region_->results()[0];
  GEARBOX_RETURN_IF_ERROR(CheckElements("the result of its region", result, 1));
  std::copy_n(result.data<const char>(), width_, target);
  return absl::OkStatus();
}

}  // namespace gearbox::kernels
