#pragma once

#include "runtime/op_resolver.h"

// Adds the custom op "Triple", for float32 tensors whose shapes the model states.
void AddAppOps(tflite::MutableOpResolver& resolver);
