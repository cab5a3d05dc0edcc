#include "schema/model_generated.h"
