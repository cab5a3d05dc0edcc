#include "bindings/litert_api/cpp/arrays.h"
