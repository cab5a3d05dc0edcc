#include "bindings/litert_api/cpp/string_util.h"
