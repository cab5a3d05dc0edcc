// What can be asked about a model.

#include "bindings/c/handles.h"
#include "bindings/c/json.h"

namespace gearbox::c_api {

extern "C" {

const void* GearboxModelData(const GearboxModel* model) {
  return model == nullptr ? nullptr : model->model->bytes().data();
}

size_t GearboxModelByteSize(const GearboxModel* model) {
  return model == nullptr ? 0 : model->model->bytes().size();
}

GearboxError* GearboxRunnerSignatureKeys(const GearboxRunner* runner, GearboxText** keys) {
  return Make(__func__, {{"runner", runner}}, keys,
              [&] { return GearboxText{ToJson(runner->runner->signature_keys())}; });
}

}  // extern "C"
}  // namespace gearbox::c_api
