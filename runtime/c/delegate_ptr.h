#pragma once

#include <memory>

#include "runtime/c/common.h"

namespace tflite {

// Owns a delegate. It must outlive every interpreter that it is applied to.
using TfLiteDelegatePtr = std::unique_ptr<TfLiteDelegate, void (*)(TfLiteDelegate*)>;

}  // namespace tflite

namespace gearbox {

// What a plugin's Create() gives when it fails.
inline tflite::TfLiteDelegatePtr NullDelegate() {
  return {nullptr, [](TfLiteDelegate*) {}};
}

}  // namespace gearbox
