#include "bindings/litert_api/common.h"
