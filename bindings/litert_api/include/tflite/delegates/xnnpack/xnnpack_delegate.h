#include "bindings/litert_api/delegates/xnnpack.h"
