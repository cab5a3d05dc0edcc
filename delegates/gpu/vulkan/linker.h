// Makes each step's SPIR-V out of the one module that the build compiles.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "delegates/gpu/plan/plan.h"

namespace gearbox::gpu::vulkan {

using Words = std::vector<uint32_t>;

// Thread-safe.
class Linker {
 public:
  // From what `codegen spirv` wrote. kUnavailable if the build had no compiler.
  static absl::StatusOr<Linker> Unpack(absl::Span<const unsigned char> compressed);

  bool Has(std::string_view function) const { return functions_.count(function) != 0; }

  // Its buffers are bound in the order of the step's arguments, the sources apart from the targets.
  // With `keeps_special_values` it asks for that, which the device must offer.
  absl::StatusOr<Words> Link(const Step& step, const Variant& variant,
                             bool keeps_special_values) const;

 private:
  class Job;

  // Where some instructions lie in the module.
  struct Range {
    uint32_t begin = 0;
    uint32_t end = 0;
  };

  explicit Linker(Words words);

  Words words_;
  Range preamble_;  // The imports and the memory model.
  std::vector<uint32_t> decorations_;
  // The types, constants and variables, and then the functions, by id and in order.
  std::vector<uint32_t> definition_order_;
  std::vector<Range> definitions_;  // By id.
  std::map<std::string, uint32_t, std::less<>> functions_;
  uint32_t group_size_ = 0;  // The constant that sets it, which nothing need refer to.
};

}  // namespace gearbox::gpu::vulkan
