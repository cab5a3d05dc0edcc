#include "bindings/litert_api/cpp/string_util.h"
#include "bindings/litert_api/cpp/tensor_data.h"
