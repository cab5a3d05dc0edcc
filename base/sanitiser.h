// Defines GEARBOX_ADDRESS_SANITISER under AddressSanitizer. Abseil's macro for that is fixed when
// the common headers are precompiled, which is without it.

#pragma once

#if defined(__SANITIZE_ADDRESS__)
#define GEARBOX_ADDRESS_SANITISER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define GEARBOX_ADDRESS_SANITISER
#endif
#endif
