// What a partition does on the device, for one set of shapes. Plain data: making one calls no
// driver.

#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "delegates/gpu/device/info.h"
#include "delegates/gpu/plan/tensor.h"

namespace gearbox::gpu {

struct Buffer {
  enum class Role { kScratch, kConstant, kUpload, kDownload };

  Role role = Role::kScratch;
  Storage storage = Storage::kFloat;
  size_t bytes = 0;
  // For a constant. Within a partition, equal keys mean equal contents, whatever the shapes.
  std::string key;
  // Valid until the host's tensors next change.
  std::function<Numbers()> contents;
};

struct Argument {
  enum Type : uint8_t { kSource, kTarget, kInt, kFloat, kInt4 };

  bool is_written() const { return type == kTarget; }

  Type type;
  int buffer = -1;  // For the first two types.
  std::array<int32_t, 4> words = {};
};

// What an epilogue's call is given.
struct Operand {
  enum Kind : uint8_t {
    kParameter,  // Of `finish`: the kernel's value, its row, its slice, or the channels of a row.
    kArgument,   // Of the step.
    kResult,     // Of an earlier call.
    kInteger,
  };

  Kind kind;
  int index;
};

// A call of one of the kernels' functions. An epilogue is a list of these.
struct Call {
  enum Type : uint8_t { kNothing, kInt, kSlice };

  Type type;  // Of the result.
  std::string function;
  std::vector<Operand> operands;
};

// The specialisation constants.
enum class Spec : uint8_t {
#define CONSTANT(id, name, cpp_name, value) cpp_name = (id),
#include "delegates/gpu/kernels/constants.inc"
#undef CONSTANT
  kCount
};

// Those that are not left at their defaults.
using ConstantList = std::vector<std::pair<Spec, int64_t>>;
using ConstantValues = std::array<int32_t, static_cast<size_t>(Spec::kCount)>;

// A tensor that is read through the device's texture units, a slice to a texel.
struct Image {
  Storage storage;  // Float or half.
  size_t texels;
};

// One way to compile and launch a step. All give the same result, but for the order of sums.
struct Variant {
  ConstantList constants;
  // Rounded up to whole work-groups at launch; kernels check their own bounds.
  Size3 grid;
  // Work-groups worth trying, best guess first. Powers of two, which are halved to fit the device.
  std::vector<Size3> groups;
  // A kernel with the same parameters, in place of the step's. May be null.
  const char* entry = nullptr;
  // How the step's first argument is read, if not as a buffer.
  std::optional<Image> image;
};

// The one kernel that only Vulkan has a source for.
inline constexpr char kMatrixKernel[] = "multiply_matrices";

// One launch.
struct Step {
  const char* entry;
  ConstantList constants;
  // The function to call for each of the kernels' placeholders, such as `load_input`.
  std::map<std::string, std::string> replacements;
  std::vector<Call> epilogue;
  // The kernel's own come first, and end with the channels of its result. The epilogue's follow.
  std::vector<Argument> arguments;
  size_t own_arguments = 0;
  std::vector<Variant> variants;  // Best guess first.

  std::string label;  // Its shape and its ops.
  int64_t flops = 0;
};

inline const char* EntryOf(const Step& step, const Variant& variant) {
  return variant.entry != nullptr ? variant.entry : step.entry;
}

// For profiles and errors.
inline std::string LabelOf(const Step& step, const Variant& variant) {
  return EntryOf(step, variant) + step.label;
}

inline ConstantValues ConstantsOf(const Step& step, const Variant& variant) {
  ConstantValues values = {
#define CONSTANT(id, name, cpp_name, value) value,
#include "delegates/gpu/kernels/constants.inc"
#undef CONSTANT
  };
  for (const ConstantList* list : {&step.constants, &variant.constants}) {
    for (const auto& [constant, value] : *list) {
      values[static_cast<size_t>(constant)] = static_cast<int32_t>(value);
    }
  }
  return values;
}

inline std::map<std::string, std::string> ReplacementsOf(const Step& step, const Variant& variant) {
  std::map<std::string, std::string> replacements = step.replacements;
  if (variant.image) {
    const bool is_packed = replacements["load_input"] == "load_packed_halves";
    replacements["load_operand"] = is_packed ? "load_packed_texel" : "load_texel";
  }
  return replacements;
}

// A buffer that holds one of the host's tensors, as the host lays it out.
struct Transfer {
  int tensor;
  int buffer;
  size_t bytes;
};

struct Plan {
  std::vector<Buffer> buffers;  // Some may be unused.
  std::vector<Step> steps;
  std::vector<Transfer> uploads;
  std::vector<Transfer> downloads;
  // Downloaded too, if any step checks indices: the limit that one broke, or 0, and then the index.
  int fault_buffer = -1;
};

}  // namespace gearbox::gpu
