#include "bindings/litert_api/cpp/checks.h"
