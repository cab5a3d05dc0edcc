// What can be asked about a model.

#include <utility>

#include "base/json.h"
#include "bindings/c/handles.h"
#include "bindings/c/json.h"
#include "configuration/policy_tables.h"
#include "schema/model_generated.h"

namespace gearbox::c_api {
namespace {

Json IndicesByName(const flatbuffers::Vector<flatbuffers::Offset<tflite::TensorMap>>* tensors) {
  Json indices = Json::Object();
  for (const tflite::TensorMap* tensor : All(tensors)) {
    indices.Set(flatbuffers::GetString(tensor->name()), tensor->tensor_index());
  }
  return indices;
}

Json Describe(const tflite::Model& model) {
  Json signatures = Json::Object();
  for (const tflite::SignatureDef* signature : All(model.signature_defs())) {
    Json fields = Json::Object();
    fields.Set("subgraph", signature->subgraph_index());
    fields.Set("inputs", IndicesByName(signature->inputs()));
    fields.Set("outputs", IndicesByName(signature->outputs()));
    signatures.Set(flatbuffers::GetString(signature->signature_key()), std::move(fields));
  }
  const tflite::SubGraph* primary =
      flatbuffers::VectorLength(model.subgraphs()) == 0 ? nullptr : model.subgraphs()->Get(0);
  Json description = Json::Object();
  description.Set("inputs", Json::ArrayOf(All(primary ? primary->inputs() : nullptr)));
  description.Set("outputs", Json::ArrayOf(All(primary ? primary->outputs() : nullptr)));
  description.Set("signatures", std::move(signatures));
  return description;
}

}  // namespace

extern "C" {

const void* GearboxModelData(const GearboxModel* model) {
  return model == nullptr ? nullptr : model->model->bytes().data();
}

size_t GearboxModelByteSize(const GearboxModel* model) {
  return model == nullptr ? 0 : model->model->bytes().size();
}

GearboxError* GearboxModelDescribe(const GearboxModel* model, GearboxText** description) {
  return Make(__func__, {{"model", model}}, description, [&] {
    return GearboxText{Describe(*model->model->GetModel()).ToString(Json::Style::kLine)};
  });
}

GearboxError* GearboxRunnerSignatureKeys(const GearboxRunner* runner, GearboxText** keys) {
  return Make(__func__, {{"runner", runner}}, keys,
              [&] { return GearboxText{ToJson(runner->runner->signature_keys())}; });
}

}  // extern "C"
}  // namespace gearbox::c_api
