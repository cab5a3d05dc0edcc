#include "schema/configuration_generated.h"
