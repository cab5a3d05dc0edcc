#include "bindings/litert_api/delegates/gpu.h"
