// In C++, the delegates' functions link as gearbox_litert_..., so that libgearbox.so can have them
// and still share a program with LiteRT. libtensorflowlite_c.so has them under both names.

#pragma once

#include "bindings/litert_api/common.h"

#ifdef __cplusplus
#define GEARBOX_PRAGMA(text) _Pragma(#text)
#define GEARBOX_DELEGATE_FUNCTION(name, arity) \
  GEARBOX_PRAGMA(redefine_extname TfLite##name gearbox_litert_##name)
#include "bindings/litert_api/delegates/functions.inc"
#undef GEARBOX_DELEGATE_FUNCTION
#undef GEARBOX_PRAGMA
#endif
