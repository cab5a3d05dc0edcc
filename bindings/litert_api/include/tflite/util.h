#include "bindings/litert_api/cpp/kernel_util.h"
