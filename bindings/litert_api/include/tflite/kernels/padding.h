#include "bindings/litert_api/cpp/padding.h"
