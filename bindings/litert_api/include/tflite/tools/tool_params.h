#include "bindings/litert_api/cpp/tool_params.h"
