// The plugins that settings can ask for without naming them.

#pragma once

#include "schema/configuration_generated.h"

namespace gearbox {

struct KnownPlugin {
  const char* name;
  tflite::Delegate delegate;  // NONE if no value selects it.
  const char* target;         // Null if Gearbox does not provide it.
};

inline constexpr KnownPlugin kKnownPlugins[] = {
    {"XNNPackPlugin", tflite::Delegate_XNNPACK, "@gearbox//:xnnpack_plugin"},
    {"GpuPlugin", tflite::Delegate_GPU, "@gearbox//:gpu_plugin"},
    {"NnapiPlugin", tflite::Delegate_NNAPI, nullptr},
    {"HexagonPlugin", tflite::Delegate_HEXAGON, nullptr},
    {"EdgeTpuPlugin", tflite::Delegate_EDGETPU, nullptr},
    {"EdgeTpuCoralPlugin", tflite::Delegate_EDGETPU_CORAL, nullptr},
    {"CoreMLPlugin", tflite::Delegate_CORE_ML, nullptr},
    {"CpuPlugin", tflite::Delegate_NONE, "@gearbox//:cpu_plugin"},
    {"ExternalDelegatePlugin", tflite::Delegate_NONE, "@gearbox//:external_plugin"},
    {"StableDelegatePlugin", tflite::Delegate_NONE, "@gearbox//:stable_plugin"},
    {"GpuModulePlugin", tflite::Delegate_NONE, "@gearbox//:stable_plugin"},
};

}  // namespace gearbox
