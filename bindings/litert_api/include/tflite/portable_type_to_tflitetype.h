#include "runtime/type_to_tflitetype.h"
