#include "runtime/kernels/builtin_op_kernels.h"
