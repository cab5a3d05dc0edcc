#include "acceleration/engine.h"
