#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "runtime/c/common.h"
#include "runtime/c/delegate_ptr.h"
#include "schema/enums_generated.h"

namespace tflite {
inline namespace gearbox_abi {

// Finds the kernel for each operator of a model. It is needed only while an interpreter is built.
class OpResolver {
 public:
  // May return null, for "none".
  using TfLiteDelegateCreator = std::function<TfLiteDelegatePtr(TfLiteContext*)>;
  using TfLiteDelegateCreators = std::vector<TfLiteDelegateCreator>;

  virtual ~OpResolver() = default;

  // Null if there is no kernel for that version.
  virtual const TfLiteRegistration* FindOp(BuiltinOperator op, int version) const = 0;
  virtual const TfLiteRegistration* FindOp(const char* custom_name, int version) const = 0;

  // The default delegates. An interpreter tries each once, when it first allocates.
  virtual TfLiteDelegateCreators GetDelegateCreators() const { return {}; }
};

// A resolver filled by the app. It copies registrations and names; a later entry replaces an
// earlier one for the same operator and version.
class MutableOpResolver : public OpResolver {
 public:
  const TfLiteRegistration* FindOp(BuiltinOperator op, int version) const override;
  const TfLiteRegistration* FindOp(const char* custom_name, int version) const override;
  TfLiteDelegateCreators GetDelegateCreators() const override { return delegate_creators_; }

  void AddBuiltin(BuiltinOperator op, const TfLiteRegistration* registration, int version = 1);
  void AddBuiltin(BuiltinOperator op, const TfLiteRegistration* registration, int min_version,
                  int max_version);
  void AddCustom(const char* name, const TfLiteRegistration* registration, int version = 1);
  void AddCustom(const char* name, const TfLiteRegistration* registration, int min_version,
                 int max_version);
  // Adds the kernels of `other`, but not its default delegates.
  void AddAll(const MutableOpResolver& other);

 protected:
  TfLiteDelegateCreators delegate_creators_;

 private:
  // Holds the name that the registration points at, through copies too.
  struct CustomOp {
    std::shared_ptr<const std::string> name;
    TfLiteRegistration registration;
  };

  std::map<std::pair<BuiltinOperator, int>, TfLiteRegistration> builtin_ops_;
  std::map<std::pair<std::string, int>, CustomOp> custom_ops_;
};

}  // namespace gearbox_abi
}  // namespace tflite
