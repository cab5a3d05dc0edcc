#include "bindings/litert_api/cpp/flags.h"
