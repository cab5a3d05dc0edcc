#include "runtime/kernels/register.h"

#include "runtime/c/default_delegate.h"
#include "runtime/kernels/builtin_op_kernels.h"

namespace tflite::ops::builtin {

BuiltinOpResolverWithoutDefaultDelegates::BuiltinOpResolverWithoutDefaultDelegates() {
#define GEARBOX_BUILTIN_OP(name, highest_version) \
  AddBuiltin(BuiltinOperator_##name, Register_##name(), 1, highest_version);
#define GEARBOX_CUSTOM_OP(name, model_name) AddCustom(model_name, custom::Register_##name());
#include "runtime/kernels/op_table.inc"
#undef GEARBOX_BUILTIN_OP
#undef GEARBOX_CUSTOM_OP
}

BuiltinOpResolver::BuiltinOpResolver() {
  delegate_creators_.emplace_back([](TfLiteContext* context) {
    const gearbox::DefaultDelegateFactory factory = gearbox::GetDefaultDelegateFactory();
    return factory == nullptr ? gearbox::NullDelegate() : factory(context);
  });
}

}  // namespace tflite::ops::builtin
