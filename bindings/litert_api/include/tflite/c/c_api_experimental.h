#include "bindings/litert_api/c/c_api_experimental.h"
