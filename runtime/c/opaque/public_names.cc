#include "runtime/c/public_names.h"

#include "runtime/c/opaque/api.h"

namespace gearbox::public_names {

#include "runtime/c/opaque/functions.inc"

}  // namespace gearbox::public_names

// It needs only the context's public members, so it suits either runtime.
[[gnu::weak]] void TfLiteOpaqueContextReportError(TfLiteOpaqueContext* context, const char* format,
                                                  ...) {
  va_list arguments;
  va_start(arguments, format);
  TfLiteOpaqueContextReportErrorVa(context, format, arguments);
  va_end(arguments);
}
