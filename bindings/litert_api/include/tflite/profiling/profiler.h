#include "bindings/litert_api/cpp/buffered_profiler.h"
