#include "bindings/litert_api/cpp/operators.h"
