#include "bindings/litert_api/cpp/basics.h"
#include "runtime/op_resolver.h"
