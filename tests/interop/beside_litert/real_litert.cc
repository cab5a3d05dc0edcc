// PyPI's package has no headers, so this calls LiteRT's C API by name. Its handles are pointers.

#include "tests/interop/beside_litert/real_litert.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

constexpr int kCpu = 1;
constexpr int kLockToRead = 0;
constexpr int kLockToWrite = 1;
constexpr size_t kFirst = 0;

template <typename... Arguments>
void Call(const std::string& name, Arguments... arguments) {
  auto* function = reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name.c_str()));
  if (function != nullptr && function(arguments...) == 0) return;
  std::fprintf(stderr, "%s failed\n", name.c_str());
  std::exit(1);
}

// The handle that a function gives through its last parameter.
template <typename... Arguments>
void* Get(const std::string& name, Arguments... arguments) {
  void* handle = nullptr;
  Call(name, arguments..., &handle);
  return handle;
}

}  // namespace

std::vector<int8_t> RunInLiteRt(const char* library, const char* model_path,
                                const std::vector<int8_t>& input) {
  // This changes nothing if the program was linked with it.
  if (dlopen(library, RTLD_NOW | RTLD_GLOBAL) == nullptr) std::fputs(dlerror(), stderr);
  void* environment = Get("LiteRtCreateEnvironment", 0, static_cast<void*>(nullptr));
  void* model = Get("LiteRtCreateModelFromFile", environment, model_path);
  void* options = Get("LiteRtCreateOptions");
  Call("LiteRtSetOptionsHardwareAccelerators", options, kCpu);
  void* compiled = Get("LiteRtCreateCompiledModel", environment, model, options);

  const auto buffer_for = [&](const std::string& side) {
    void* signature = Get("LiteRtGetModelSignature", model, kFirst);
    void* tensor = Get("LiteRtGetSignature" + side + "TensorByIndex", signature, kFirst);
    std::vector<char> type(1024);  // Room for a LiteRtRankedTensorType.
    Call("LiteRtGetRankedTensorType", tensor, type.data());
    return Get(
        "LiteRtCreateManagedTensorBufferFromRequirements", environment, type.data(),
        Get("LiteRtGetCompiledModel" + side + "BufferRequirements", compiled, kFirst, kFirst));
  };
  void* in = buffer_for("Input");
  void* out = buffer_for("Output");

  int8_t* data = nullptr;
  Call("LiteRtLockTensorBuffer", in, &data, kLockToWrite);
  std::copy(input.begin(), input.end(), data);
  Call("LiteRtUnlockTensorBuffer", in);
  Call("LiteRtRunCompiledModel", compiled, kFirst, size_t{1}, &in, size_t{1}, &out);
  size_t bytes = 0;
  Call("LiteRtGetTensorBufferPackedSize", out, &bytes);
  Call("LiteRtLockTensorBuffer", out, &data, kLockToRead);
  return {data, data + bytes};
}
