#include "bindings/litert_api/cpp/tensor_data.h"
