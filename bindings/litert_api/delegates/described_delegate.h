// What LiteRT's create functions return: the description of a back end, in the form of a delegate.
// The C API turns it into a policy's candidate. An Interpreter has it make the real delegate.

#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "absl/status/status.h"
#include "configuration/delegate_registry.h"
#include "configuration/settings.h"
#include "runtime/deferred_delegate.h"

namespace gearbox::litert_api {

struct BackEndDescription {
  std::string kind;  // "xnnpack", "gpu", "nnapi" or "external".
  Settings settings;
  // For an external delegate, as in a policy.
  std::string library;
  std::string library_options;
};

class DescribedDelegate : public DeferredDelegate {
 public:
  // Null if `delegate` is of another kind.
  static DescribedDelegate* From(TfLiteDelegate* delegate) {
    return static_cast<DescribedDelegate*>(DeferredDelegate::From(delegate));
  }

  explicit DescribedDelegate(BackEndDescription description);
  virtual ~DescribedDelegate() = default;

  const BackEndDescription& description() const { return description_; }

 private:
  TfLiteDelegate* Resolve();
  absl::Status Create();

  const BackEndDescription description_;
  // Interpreters on several threads may share a delegate.
  std::once_flag created_;
  absl::Status status_;
  std::unique_ptr<PluginRegistry::Plugin> plugin_;
  tflite::TfLiteDelegatePtr real_ = NullDelegate();
};

}  // namespace gearbox::litert_api
