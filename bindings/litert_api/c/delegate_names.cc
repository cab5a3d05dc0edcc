// Gives the delegates' functions LiteRT's names. delegates/link_names.h says why they have others.

#include "bindings/litert_api/delegates/external.h"
#include "bindings/litert_api/delegates/gpu.h"
#include "bindings/litert_api/delegates/nnapi.h"
#include "bindings/litert_api/delegates/xnnpack.h"
#include "runtime/c/public_names.h"

namespace gearbox::public_names {

#define GEARBOX_DELEGATE_FUNCTION(name, arity) GEARBOX_DEFINE_PUBLIC_NAME(TfLite##name, arity)
#define GEARBOX_DEFINE_PUBLIC_NAME(name, arity)                              \
  TFL_CAPI_EXPORT Signature<decltype(&(name))>::Result Public##name(         \
      GEARBOX_LIST_##arity(GEARBOX_PARAMETER, name)) GEARBOX_LINKS_AS(name); \
  Signature<decltype(&(name))>::Result Public##name(                         \
      GEARBOX_LIST_##arity(GEARBOX_PARAMETER, name)) {                       \
    return name(GEARBOX_LIST_##arity(GEARBOX_ARGUMENT, name));               \
  }
#include "bindings/litert_api/delegates/functions.inc"

}  // namespace gearbox::public_names
