#pragma once

#include "runtime/op_resolver.h"

namespace tflite::ops::builtin {
inline namespace gearbox_abi {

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

}  // namespace gearbox_abi
}  // namespace tflite::ops::builtin
