#include "bindings/litert_api/version.h"
