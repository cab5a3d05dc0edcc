// What stands behind the handles of gearbox.h, and the checks that its functions share.

#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "acceleration/runner.h"
#include "base/held_bytes.h"
#include "bindings/c/gearbox.h"

struct GearboxText {
  std::string text;
};

struct GearboxSettings {
  gearbox::Settings settings;
};

struct GearboxModel {
  std::shared_ptr<const tflite::FlatBufferModel> model;
};

struct GearboxOptions {
  gearbox::RunnerOptions options;
  std::vector<std::string> update_keys;
};

struct GearboxTensor {
  gearbox::Entry* entry;  // Null for those that a judge is shown.
  const TfLiteTensor* tensor;
  std::string name;
  size_t position;
  bool is_input;
};

struct GearboxRunner {
  std::shared_ptr<gearbox::Runner> runner;
  gearbox::Entry* entry;
  std::vector<GearboxTensor> inputs;
  std::vector<GearboxTensor> outputs;
};

namespace gearbox::c_api {

inline constexpr uint64_t kMaxCopiedBytes = std::min<uint64_t>(uint64_t{1} << 32, SIZE_MAX / 2);

// Pointer arguments that must not be null, by name.
using Required = std::initializer_list<std::pair<const char*, const void*>>;

// Calls `body` unless an argument is null. Returns null for success.
GearboxError* Call(const char* function, Required required, absl::FunctionRef<absl::Status()> body);

// The same for a function that gives the caller a new handle.
template <typename Handle, typename Body>
GearboxError* Make(const char* function, Required required, Handle** result, const Body& body) {
  if (result == nullptr) return Call(function, {{"the out-parameter", nullptr}}, absl::OkStatus);
  *result = nullptr;
  return Call(function, required, [&] {
    absl::StatusOr<Handle> handle = body();
    if (!handle.ok()) return handle.status();
    *result = new Handle(*std::move(handle));
    return absl::OkStatus();
  });
}

// For Required: an empty array may be null.
inline const void* UnlessEmpty(const void* array, size_t size) { return size == 0 ? "" : array; }

// Borrows a caller's buffer until `release`, or copies it if that is null. A failure releases it.
absl::StatusOr<HeldBytes> HoldBuffer(const void* data, size_t size, void (*release)(void*),
                                     void* user_data);

// Messages quote files, and other languages' strings may refuse what is not UTF-8.
std::string AsValidText(absl::string_view bytes);

// Null for success.
GearboxError* ErrorFrom(const absl::Status& status);
// The same for the status of a run that may have been stopped.
GearboxError* ErrorOfRun(const absl::Status& status);

GearboxRunner HandleOn(std::shared_ptr<Runner> runner, Entry& entry);

// Checks the rank before it reads `dims`.
absl::StatusOr<std::vector<int>> ReadDims(const int32_t* dims, size_t rank);

}  // namespace gearbox::c_api
