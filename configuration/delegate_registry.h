// Finds delegates by name, so that code which reads settings need not know which are linked.
//
// TFLiteSettings is only declared here: include schema/configuration_generated.h to read or build
// it.

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "configuration/driver.h"
#include "configuration/plugin_context.h"
#include "configuration/run_resources.h"
#include "runtime/c/common.h"
#include "runtime/c/delegate_ptr.h"

namespace tflite {

inline namespace gearbox_abi {
struct TFLiteSettings;
}  // namespace gearbox_abi

namespace delegates {
inline namespace gearbox_abi {

using TfLiteDelegatePtr = ::tflite::TfLiteDelegatePtr;

// Makes delegates of one kind under one set of settings. The settings that its factory was given
// may die when the factory returns: keep what is needed, or all of it with
// gearbox::Settings::CopyOf.
class DelegatePluginInterface {
 public:
  // A new delegate, or null. Keep the plugin alive for as long as its delegates.
  virtual TfLiteDelegatePtr Create() = 0;

  // The back end's own code for the last failure of one of this plugin's delegates, or 0.
  virtual int GetDelegateErrno(TfLiteDelegate* from_delegate) = 0;

  virtual ~DelegatePluginInterface() = default;

  // Why the last Create() gave null. A plugin that cannot tell need not override this.
  virtual absl::Status CreateStatus() const { return absl::OkStatus(); }

  // A promise that its delegates never write to their nodes' inputs, even when they fail, and look
  // up tensors' data afresh in each run. A runner then lends them its memory in place of copies.
  virtual bool LeavesInputsIntact() const { return false; }

  // A runner calls this for each delegate, before it applies it.
  virtual void UseResources(TfLiteDelegate* /*delegate*/, const gearbox::RunResources& /*given*/) {}

  // Called between two runs. Frees what the next run can quickly make again.
  virtual void TrimMemory(TfLiteDelegate* /*delegate*/) {}
};

// The process-wide gearbox::PluginRegistry under LiteRT's names.
class DelegatePluginRegistry {
 public:
  using CreatorFunction =
      std::function<std::unique_ptr<DelegatePluginInterface>(const TFLiteSettings&)>;
  using ContextCreatorFunction = std::function<std::unique_ptr<DelegatePluginInterface>(
      const TFLiteSettings&, const gearbox::PluginContext&)>;

  // Null if no plugin has this name, or if its factory gives null.
  static std::unique_ptr<DelegatePluginInterface> CreateByName(const std::string& name,
                                                               const TFLiteSettings& settings);

  // Registers for the rest of the process. A name that is taken is reported on stderr and replaced.
  struct Register {
    Register(const std::string& name, CreatorFunction creator_function);
    Register(const std::string& name, ContextCreatorFunction creator_function);
  };
};

}  // namespace gearbox_abi
}  // namespace delegates
}  // namespace tflite

namespace gearbox {

// What the service may assume of a plugin. The defaults suit any plugin. Fields may be added.
struct PluginTraits {
  // Its delegates are CPU code that ships and is tested with Gearbox, with no driver behind them.
  // They start at once, survive a fork, and need no validation in full precision.
  bool is_built_in_cpu = false;
  // Its delegates may be given one memory for the first input and the output of a
  // DYNAMIC_UPDATE_SLICE or STABLEHLO_SCATTER, or of reshapes around one, if nothing else reads
  // that input. They then change only the part that the op replaces, even when they fail. This
  // counts only together with LeavesInputsIntact.
  bool updates_in_place = false;
};

// Plugin factories by name. Thread-safe. Factories run outside the lock, so they may use it too.
class PluginRegistry {
 public:
  using Plugin = tflite::delegates::DelegatePluginInterface;
  using Factory = tflite::delegates::DelegatePluginRegistry::CreatorFunction;
  using ContextFactory = tflite::delegates::DelegatePluginRegistry::ContextCreatorFunction;

  // The registry that linked plugins join. Usable during static initialisation and destruction.
  static PluginRegistry& Global();

  // The newest factory of a name wins, as in LiteRT. Returns false if it replaced another.
  bool Register(const std::string& name, Factory factory);
  bool Register(const std::string& name, ContextFactory factory, PluginTraits traits = {});

  // Null if no plugin has this name.
  std::optional<PluginTraits> TraitsOf(const std::string& name) const;

  // Never null. For a name that is not registered the error is kUnavailable, and says which Bazel
  // target provides it, if any does.
  absl::StatusOr<std::unique_ptr<Plugin>> Create(const std::string& name,
                                                 const tflite::TFLiteSettings& settings,
                                                 const PluginContext& context = {}) const;

  // Says how to learn of the driver behind the plugin `name`. The newest wins.
  void RegisterDriver(const std::string& name, Driver driver);
  // By plugin name.
  std::map<std::string, Driver> Drivers() const;

  // Sorted.
  std::vector<std::string> Names() const;

 private:
  mutable std::mutex mutex_;
  // Shared, so that a factory survives being replaced while it runs.
  std::map<std::string, std::shared_ptr<const ContextFactory>> factories_;
  std::map<std::string, PluginTraits> traits_;
  std::map<std::string, Driver> drivers_;
};

// The name of the plugin that `settings` ask for, or "" if they leave it to the default delegate.
// stable_delegate_loader_settings, if they name anything, beat `delegate`.
absl::StatusOr<std::string> PluginNameFor(const tflite::TFLiteSettings& settings);

// plugin.Create(), with null turned into the plugin's reason for it.
absl::StatusOr<tflite::TfLiteDelegatePtr> CreateDelegate(PluginRegistry::Plugin& plugin);

}  // namespace gearbox

// Registers the factory `f`, of either form, before main(). Its library needs `alwayslink = True`.
#define TFLITE_REGISTER_DELEGATE_FACTORY_FUNCTION(name, f) \
  TFLITE_REGISTER_DELEGATE_FACTORY_FUNCTION_VNAME(name, f)

// The same, but `name` is taken as written even if it is a macro.
#define TFLITE_REGISTER_DELEGATE_FACTORY_FUNCTION_VNAME(name, f) \
  static const ::tflite::delegates::DelegatePluginRegistry::Register kRegistered##name(#name, f);
