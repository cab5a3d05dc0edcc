#include "bindings/litert_api/cpp/basics.h"
#include "bindings/litert_api/cpp/debug_tools.h"
