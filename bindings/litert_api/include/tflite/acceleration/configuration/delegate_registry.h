#include "configuration/delegate_registry.h"
#include "schema/configuration_generated.h"
