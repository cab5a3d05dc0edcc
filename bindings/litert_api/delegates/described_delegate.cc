#include "bindings/litert_api/delegates/described_delegate.h"

#include <utility>

#include "base/status_macros.h"

namespace gearbox::litert_api {

DescribedDelegate::DescribedDelegate(BackEndDescription description)
    : DeferredDelegate{}, description_(std::move(description)) {
  flags = kFlags;
  resolve = [](DeferredDelegate& self) { return static_cast<DescribedDelegate&>(self).Resolve(); };
  Prepare = [](TfLiteContext* context, TfLiteDelegate* self) {
    const absl::Status& status = From(self)->status_;
    const std::string reason(status.ok() ? "this delegate works only in Gearbox's runtime"
                                         : status.message());
    context->ReportError(context, "%s", reason.c_str());
    return kTfLiteError;
  };
}

TfLiteDelegate* DescribedDelegate::Resolve() {
  std::call_once(created_, [this] { status_ = Create(); });
  return status_.ok() ? real_.get() : this;
}

absl::Status DescribedDelegate::Create() {
  const tflite::TFLiteSettings& settings = description_.settings.tflite_settings();
  std::string name = "ExternalDelegatePlugin";
  PluginContext context;
  if (description_.library.empty()) {
    GEARBOX_ASSIGN_OR_RETURN(name, PluginNameFor(settings));
  } else {
    context.options["path"] = description_.library;
    context.options["options"] = description_.library_options;
  }
  GEARBOX_ASSIGN_OR_RETURN(plugin_, PluginRegistry::Global().Create(name, settings, context));
  GEARBOX_ASSIGN_OR_RETURN(real_, CreateDelegate(*plugin_));
  return absl::OkStatus();
}

}  // namespace gearbox::litert_api
