#include "runtime/flex_search.h"

#include <vector>

#include "base/shared_library.h"
#include "runtime/flex_delegate.h"

#ifndef _WIN32
// Null unless something in the program defines it. A default definition here would compete with
// LiteRT's.
namespace tflite {
[[gnu::weak]] TfLiteDelegatePtr AcquireFlexDelegate();  // NOLINT(readability-redundant-declaration)
}
#endif

namespace gearbox::flex {
namespace {

constexpr char kSymbol[] = "TF_AcquireFlexDelegate";
[[maybe_unused]] constexpr char kHookSymbol[] = "_ZN6tflite19AcquireFlexDelegateEv";
constexpr char kVariable[] = "GEARBOX_FLEX_LIBRARY";

// It has a C name, but returns a C++ object.
using Provider = tflite::TfLiteDelegatePtr();

// The libraries of TensorFlow's Python package that hold the delegate.
std::vector<std::string> DefaultLibraries() {
#if defined(_WIN32)
  return {"_pywrap_tensorflow_internal.pyd", "_pywrap_tensorflow_interpreter_wrapper.pyd"};
#elif defined(__ANDROID__)
  return {};
#elif defined(__APPLE__)
  return {"python/_pywrap_tensorflow_internal.so"};
#else
  return {"_pywrap_tensorflow_internal.so"};
#endif
}

tflite::TfLiteDelegatePtr FromLibrary(const std::string& path, std::string& fault) {
  const auto library = SharedLibrary::Open(path, fault);
  if (library == nullptr) return NullDelegate();
  Provider* provider = library->Find<Provider>(kSymbol);
  tflite::TfLiteDelegatePtr delegate = provider == nullptr ? NullDelegate() : provider();
  if (delegate == nullptr) {
    fault =
        path + (provider == nullptr ? " does not export " : " gave no delegate from ") + kSymbol;
  }
  return delegate;
}

}  // namespace

tflite::TfLiteDelegatePtr FindDelegate(std::string& why_not) {
#ifndef _WIN32
  Provider* hook = &tflite::AcquireFlexDelegate;
  // A library that was loaded after the program started may have it too.
  if (hook == nullptr) hook = SharedLibrary::FindInProcess<Provider>(kHookSymbol);
  if (auto delegate = hook == nullptr ? NullDelegate() : hook()) return delegate;
#endif
  Provider* in_process = SharedLibrary::FindInProcess<Provider>(kSymbol);
  if (auto delegate = in_process == nullptr ? NullDelegate() : in_process()) return delegate;

  const std::string named = SharedLibrary::PathFromEnvironment(kVariable);
  std::string faults;
  for (const std::string& path : named.empty() ? DefaultLibraries() : std::vector{named}) {
    std::string fault;
    if (auto delegate = FromLibrary(path, fault)) return delegate;
    faults.append("\n  ").append(fault);
  }
  if (in_process != nullptr)
    faults.append("\n  the program's ").append(kSymbol).append(" gave null");
  why_not = std::string("No Flex delegate was found. Set ") + kVariable +
            " to a library that exports " + kSymbol +
            ", such as libtensorflow_cc 2.19, or link one into the program" +
            (faults.empty() ? "." : ". Tried:") + faults;
  return NullDelegate();
}

}  // namespace gearbox::flex
