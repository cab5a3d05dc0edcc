#pragma once

#include "configuration/delegate_registry.h"

namespace gearbox::cpu {

// What plugins have in common whose delegates are made from a cpu::BackEnd.
class EnginePlugin : public tflite::delegates::DelegatePluginInterface {
 public:
  bool LeavesInputsIntact() const override { return true; }
  void UseResources(TfLiteDelegate* delegate, const RunResources& given) override;
  void TrimMemory(TfLiteDelegate* delegate) override;
};

}  // namespace gearbox::cpu
