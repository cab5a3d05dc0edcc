#include "bindings/litert_api/delegates/nnapi.h"
