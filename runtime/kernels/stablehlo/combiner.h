#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/arrays/loop_nest.h"
#include "runtime/kernels/control/subgraph_call.h"
#include "runtime/kernels/framework/op.h"

namespace gearbox::kernels {

// Merges the elements of one array into those of another: target = function(target, source).
class Combiner {
 public:
  enum class Function : uint8_t { kReplace, kAdd, kMultiply, kMinimum, kMaximum, kAll, kAny };

  // The types that every function takes. kReplace takes any of kMovableTypes.
  static constexpr TypeSet kTypes =
      kFloatTypes | kIntegerTypes | TypeSet{kTfLiteFloat64, kTfLiteUInt64, kTfLiteBool};

  Combiner() = default;
  Combiner(Function function, TfLiteType type);

  // The function that a region computes, which is a subgraph from two scalars to one. A region
  // that is not one of the functions above is called for each element.
  static absl::StatusOr<Combiner> OfRegion(const Op& op, int subgraph_index, TfLiteType type);

  // The loops step through the source first, and through the target second.
  absl::Status Run(const LoopNest& loops, const char* source, char* target);

  int width() const { return width_; }

 private:
  using Row = void (*)(const char* source, char* target, const LoopNest::Loop& loop);

  absl::Status CallRegion(const char* source, char* target);

  TfLiteType type_ = kTfLiteNoType;
  int width_ = 0;
  Row row_ = nullptr;
  std::optional<Callee> region_;  // In place of `row_`.
};

}  // namespace gearbox::kernels
