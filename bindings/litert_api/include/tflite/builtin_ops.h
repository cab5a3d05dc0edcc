#include "runtime/c/builtin_ops.h"
