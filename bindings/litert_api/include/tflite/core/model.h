#include "bindings/litert_api/cpp/basics.h"
#include "runtime/interpreter_builder.h"
#include "runtime/profiler.h"
#include "schema/model_generated.h"
