#include "bindings/litert_api/cpp/basics.h"
