#include "bindings/litert_api/cpp/basics.h"
#include "runtime/interpreter_builder.h"
#include "runtime/kernels/register.h"
