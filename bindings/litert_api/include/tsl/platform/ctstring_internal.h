// LiteRT's label_image takes one macro from this header of TensorFlow's. Where the program has the
// real header, that is used.

#if __has_include_next("tsl/platform/ctstring_internal.h")
#include_next "tsl/platform/ctstring_internal.h"
#elif !defined(TF_le32toh)
// NOLINTNEXTLINE(readability-identifier-naming): TensorFlow's spelling.
#define TF_le32toh(value) (value)  // Gearbox runs only on little-endian processors.
#endif
