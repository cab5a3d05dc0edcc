#include "bindings/litert_api/cpp/delegate_provider.h"
