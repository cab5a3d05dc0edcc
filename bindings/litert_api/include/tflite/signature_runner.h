#include "runtime/signature_runner.h"
