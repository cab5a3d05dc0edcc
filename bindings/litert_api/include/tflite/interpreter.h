#include "bindings/litert_api/cpp/basics.h"
#include "runtime/interpreter.h"
#include "runtime/profiler.h"
