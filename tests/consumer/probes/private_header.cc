#include "acceleration/execution/delegated_interpreter.h"
