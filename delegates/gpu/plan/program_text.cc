#include "delegates/gpu/plan/program_text.h"

#include "absl/strings/str_cat.h"

namespace gearbox::gpu {
namespace {

constexpr const char* kConstantNames[] = {
#define CONSTANT(id, name, cpp_name, value) #name,
#include "delegates/gpu/kernels/constants.inc"
#undef CONSTANT
};

// By Argument::Type, and by Call::Type.
constexpr const char* kArgumentTypes[] = {"Source", "Target", "int", "float", "int4"};
constexpr const char* kResultTypes[] = {"", "int", "float4"};

std::string NameOf(const Operand& operand) {
  constexpr const char* kParameters[] = {"value", "row", "slice", "channels"};
  switch (operand.kind) {
    case Operand::kParameter:
      return kParameters[operand.index];
    case Operand::kArgument:
      return absl::StrCat("p", operand.index);
    case Operand::kResult:
      return absl::StrCat("v", operand.index);
    default:
      return absl::StrCat(operand.index);
  }
}

std::string EpilogueText(const Step& step) {
  std::string text = "INLINE void finish(float4 value, int row, int slice, COMMON_PARAMETERS) {\n";
  for (size_t position = 0; position < step.epilogue.size(); ++position) {
    const Call& call = step.epilogue[position];
    if (call.type != Call::kNothing) {
      absl::StrAppend(&text, kResultTypes[call.type], " v", position, " = ");
    }
    text += call.function;
    for (const Operand& operand : call.operands) {
      absl::StrAppend(&text, &operand == call.operands.data() ? "(" : ", ", NameOf(operand));
    }
    text += ");\n";
  }
  return text + "}\n";
}

}  // namespace

std::string ProgramText(const Step& step, const Variant& variant, std::string_view library) {
  std::string text;
  const ConstantValues values = ConstantsOf(step, variant);
  for (size_t id = 0; id < values.size(); ++id) {
    absl::StrAppend(&text, "#define ", kConstantNames[id], " ", values[id], "\n");
  }
  for (const auto& [placeholder, function] : ReplacementsOf(step, variant)) {
    absl::StrAppend(&text, "#define ", placeholder, " ", function, "\n");
  }
  // Only the entry point says `restrict`, which Oclgrind cannot follow through an inlined function.
  std::string parameters;
  std::string own;
  std::string common_parameters = "int channels, __local float4* scratch";
  std::string common_arguments = "channels, scratch";
  for (size_t position = 0; position < step.arguments.size(); ++position) {
    const Argument& argument = step.arguments[position];
    const bool is_image = position == 0 && variant.image;
    const char* type = is_image ? "Operand" : kArgumentTypes[argument.type];
    const bool is_channels = position + 1 == step.own_arguments;
    const std::string name = is_channels ? "channels" : absl::StrCat("p", position);
    absl::StrAppend(&parameters, position == 0 ? "" : ", ", type,
                    argument.buffer >= 0 && !is_image ? " restrict " : " ", name);
    if (position >= step.own_arguments) {
      absl::StrAppend(&common_parameters, ", ", type, " ", name);
      absl::StrAppend(&common_arguments, ", ", name);
    } else if (!is_channels) {
      absl::StrAppend(&own, name, ", ");
    }
  }
  absl::StrAppend(&text, "#define COMMON_PARAMETERS ", common_parameters,
                  "\n#define COMMON_ARGUMENTS ", common_arguments, "\n");
  text.append(library).append(EpilogueText(step));
  absl::StrAppend(&text, "__kernel void ", kEntryPoint, "(", parameters,
                  ") {\n__local float4 scratch[SCRATCH];\n", EntryOf(step, variant), "(", own,
                  "COMMON_ARGUMENTS);\n}\n");
  return text;
}

}  // namespace gearbox::gpu
