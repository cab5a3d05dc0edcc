// Libraries loaded at run time. Needs only the standard library, so that it builds anywhere.

#pragma once

#include <memory>
#include <string>

namespace gearbox {

class SharedLibrary {
 public:
  // Resolves all of the library's imports now, and keeps its symbols to itself. On failure gives
  // null, and the loader's reason in `error`.
  static std::unique_ptr<SharedLibrary> Open(const std::string& path, std::string& error);

  SharedLibrary(const SharedLibrary&) = delete;
  SharedLibrary& operator=(const SharedLibrary&) = delete;
  // The code stays mapped, since drivers leave threads and exit handlers behind.
  ~SharedLibrary();

  // A function or a variable of type T, or null.
  template <typename T>
  T* Find(const char* symbol) const {
    return reinterpret_cast<T*>(Address(symbol));
  }

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}
  void* Address(const char* symbol) const;

  void* handle_;
};

}  // namespace gearbox
