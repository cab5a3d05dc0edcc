#include "bindings/litert_api/c/c_api.h"
