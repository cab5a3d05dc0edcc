#include "bindings/litert_api/cpp/basics.h"
#include "runtime/model.h"
#include "runtime/op_resolver.h"
#include "schema/model_generated.h"
