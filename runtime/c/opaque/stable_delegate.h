// What a stable delegate's library exports. examples/stable_delegate is a whole one.

#pragma once

#include "runtime/c/opaque/types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TFL_STABLE_DELEGATE_ABI_VERSION "1.0.0"

// The delegates may be classic or opaque.
typedef struct TfLiteDelegatePlugin {
  // `settings` is a tflite::TFLiteSettings*: the root table of a flatbuffer, and not the start of
  // the buffer. It outlives the delegate. Returns null on failure.
  TfLiteDelegate* (*create)(const void* settings);
  void (*destroy)(TfLiteDelegate* delegate);
  // The back end's own code for its last failure, or 0.
  int (*get_delegate_errno)(TfLiteDelegate* delegate);
} TfLiteDelegatePlugin;

typedef TfLiteDelegatePlugin TfLiteOpaqueDelegatePlugin;

// A library exports one of these as the variable TFL_TheStableDelegate.
typedef struct TfLiteStableDelegate {
  const char* delegate_abi_version;  // TFL_STABLE_DELEGATE_ABI_VERSION.
  const char* delegate_name;
  const char* delegate_version;
  const TfLiteOpaqueDelegatePlugin* delegate_plugin;
} TfLiteStableDelegate;

#ifdef __cplusplus
}  // extern "C"
#endif
