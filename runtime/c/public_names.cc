#include "runtime/c/public_names.h"

namespace gearbox::public_names {

#include "runtime/c/functions.inc"

}  // namespace gearbox::public_names
