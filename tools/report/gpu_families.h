#pragma once

#include <string>
#include <string_view>

namespace gearbox::report {

// A family is one generation of a brand's architecture, whose members tend to share the faults of
// their compiler and driver. Names do not sort that way: Mali-G72 and G76 are Bifrost, G77 and G710
// are Valhall, and G720 is of the fifth generation.
struct GpuLineage {
  std::string brand;   // Such as "Mali". Empty for no name.
  std::string family;  // Such as "Mali Bifrost". Empty unless the GPU is known.
};

// `name` is as events spell it, such as "mali_g72_mp3" or "adreno_(tm)_640".
GpuLineage LineageOf(std::string_view name);

}  // namespace gearbox::report
