#include "runtime/subgraph.h"
