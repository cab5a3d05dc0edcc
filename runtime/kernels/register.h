#pragma once

#include "runtime/op_resolver.h"

namespace tflite::ops::builtin {

// Every CPU kernel, and no delegate unless the app applies one.
class BuiltinOpResolverWithoutDefaultDelegates : public MutableOpResolver {
 public:
  BuiltinOpResolverWithoutDefaultDelegates();
};

// The same, and XNNPACK for the nodes that other delegates leave, if @gearbox//:xnnpack_plugin is
// linked.
class BuiltinOpResolver : public BuiltinOpResolverWithoutDefaultDelegates {
 public:
  BuiltinOpResolver();
};

}  // namespace tflite::ops::builtin
