#include <cstdint>
#include <cstring>

#include "absl/base/no_destructor.h"
#include "runtime/kernels/builtin_op_kernels.h"
#include "runtime/kernels/linked_kernels.h"
#include "runtime/kernels/register.h"

namespace gearbox {
namespace {

// Whatever other sets have added is among these.
void AddAllKernels(tflite::MutableOpResolver& resolver) {
  resolver = tflite::ops::builtin::BuiltinOpResolverWithoutDefaultDelegates();
}

class TableResolver : public tflite::OpResolver {
 public:
  const TfLiteRegistration* FindOp(tflite::BuiltinOperator op, int version) const override {
    return Find(op, "", version);
  }
  const TfLiteRegistration* FindOp(const char* custom_name, int version) const override {
    return custom_name == nullptr ? nullptr
                                  : Find(tflite::BuiltinOperator_CUSTOM, custom_name, version);
  }

 private:
  struct Row {
    int16_t code;
    int16_t highest_version;
    const char* custom_name;
    TfLiteRegistration* (*kernel)();
  };

  static const TfLiteRegistration* Find(int code, const char* custom_name, int version) {
    static constexpr Row kRows[] = {
#define GEARBOX_BUILTIN_OP(name, highest_version) \
  {tflite::BuiltinOperator_##name, highest_version, nullptr, tflite::ops::builtin::Register_##name},
#define GEARBOX_CUSTOM_OP(name, model_name) \
  {tflite::BuiltinOperator_CUSTOM, 1, model_name, tflite::ops::custom::Register_##name},
#include "runtime/kernels/op_table.inc"
#undef GEARBOX_BUILTIN_OP
#undef GEARBOX_CUSTOM_OP
    };
    for (const Row& row : kRows) {
      if (row.code == code && version >= 1 && version <= row.highest_version &&
          (row.custom_name == nullptr || std::strcmp(row.custom_name, custom_name) == 0)) {
        return row.kernel();
      }
    }
    return nullptr;
  }
};

const absl::NoDestructor<TableResolver> kResolver;
const KernelSet kAllKernels(AddAllKernels, kResolver.get());

}  // namespace
}  // namespace gearbox
