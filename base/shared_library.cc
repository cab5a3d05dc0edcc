#include "base/shared_library.h"

#include <dlfcn.h>

#include <cstdlib>

#include "base/library_file.h"
#include "base/platform.h"

namespace gearbox {

std::unique_ptr<SharedLibrary> SharedLibrary::Open(const std::string& path, std::string& error) {
  error = WhyUnsafeToLoad(path);
  if (!error.empty()) return nullptr;
  void* handle = platform::LoadLibraryFile(path, error);
  if (handle != nullptr) return std::unique_ptr<SharedLibrary>(new SharedLibrary(handle));
  if (error.empty()) error = "cannot be loaded";
  // A missing dependency is reported under its own name alone.
  if (error.find(path) == std::string::npos) error = path + ": " + error;
  return nullptr;
}

std::string SharedLibrary::PathFromEnvironment(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

SharedLibrary::~SharedLibrary() { dlclose(handle_); }

void* SharedLibrary::Address(const char* symbol) const { return dlsym(handle_, symbol); }

void* SharedLibrary::AddressInProcess(const char* symbol) { return dlsym(RTLD_DEFAULT, symbol); }

}  // namespace gearbox
