#pragma once

#include <string>
#include <string_view>

#include "delegates/gpu/plan/plan.h"

namespace gearbox::gpu {

// The name of the kernel in that text.
inline constexpr char kEntryPoint[] = "run";

// A variant's program in OpenCL C: its constants, `library`, its epilogue and its entry point. Only
// Gearbox's own names appear in it. Without a library, it identifies the program for every API.
std::string ProgramText(const Step& step, const Variant& variant, std::string_view library);

}  // namespace gearbox::gpu
