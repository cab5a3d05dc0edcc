#include "bindings/litert_api/common.h"
#include "runtime/c/builtin_op_data.h"
