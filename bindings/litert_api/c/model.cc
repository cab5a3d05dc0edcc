// The C API's versions and models.

#include "bindings/litert_api/c/model.h"

#include "bindings/litert_api/c/c_api.h"
#include "bindings/litert_api/c/reporter.h"
#include "bindings/litert_api/version.h"

namespace {

using gearbox::litert_api::Reporter;
using tflite::FlatBufferModel;

// `build` is given the reporter.
template <typename Build>
TfLiteModel* Load(const Reporter& reporter, const Build& build) {
  struct Loaded {
    Reporter reporter;
    std::unique_ptr<FlatBufferModel> model;
  };
  const auto loaded = std::make_shared<Loaded>(Loaded{reporter});
  loaded->model = build(&loaded->reporter);
  if (loaded->model == nullptr) return nullptr;
  loaded->reporter = {};  // The app may now free what its function needs.
  return new TfLiteModel{{loaded, loaded->model.get()}};
}

}  // namespace

const char* TfLiteVersion() { return TFLITE_VERSION_STRING; }

const char* TfLiteExtensionApisVersion() { return TFLITE_EXTENSION_APIS_VERSION_STRING; }

int TfLiteSchemaVersion() { return TFLITE_SCHEMA_VERSION; }

TfLiteModel* TfLiteModelCreate(const void* data, size_t size) {
  return TfLiteModelCreateWithErrorReporter(data, size, nullptr, nullptr);
}

TfLiteModel* TfLiteModelCreateWithErrorReporter(const void* data, size_t size,
                                                GearboxReportFunction report, void* user_data) {
  return Load({report, user_data}, [&](Reporter* reporter) {
    return FlatBufferModel::BuildFromBuffer(static_cast<const char*>(data), size, reporter);
  });
}

TfLiteModel* TfLiteModelCreateFromFile(const char* path) {
  return TfLiteModelCreateFromFileWithErrorReporter(path, nullptr, nullptr);
}

TfLiteModel* TfLiteModelCreateFromFileWithErrorReporter(const char* path,
                                                        GearboxReportFunction report,
                                                        void* user_data) {
  return Load({report, user_data},
              [&](Reporter* reporter) { return FlatBufferModel::BuildFromFile(path, reporter); });
}

void TfLiteModelDelete(TfLiteModel* model) { delete model; }
