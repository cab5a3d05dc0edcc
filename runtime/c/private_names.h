// Inside Gearbox, each function of the C ABI links as gearbox_TfLite..., so that Gearbox never
// calls LiteRT's function of the same name, and never defines it a second time. bazel/cc.bzl turns
// this on. Apps and delegates link against the usual names, which public_names.h supplies.

#pragma once

#define GEARBOX_PRAGMA(text) _Pragma(#text)
#define GEARBOX_C_FUNCTION(name, arity) GEARBOX_PRAGMA(redefine_extname name gearbox_##name)
#include "runtime/c/functions.inc"
#include "runtime/c/opaque/functions.inc"
#undef GEARBOX_C_FUNCTION
#undef GEARBOX_PRAGMA
