#include "delegates/gpu/device/driver_calls.h"

#include <atomic>
#include <utility>

#include "base/fork_safety.h"
#include "base/status_macros.h"

namespace gearbox::gpu {
namespace {

thread_local int last_error = 0;

}  // namespace

absl::Status EnterDriver() {
  constexpr int64_t kUnused = -1;
  static std::atomic<int64_t> first_depth{kUnused};
  int64_t depth = first_depth;
  if (depth == kUnused && first_depth.compare_exchange_strong(depth, ForkDepth())) {
    return absl::OkStatus();
  }
  if (depth == ForkDepth()) return absl::OkStatus();
  return Unavailable("the GPU is unavailable in a process that was forked after it was used");
}

absl::Status CallFailed(const char* call, int code, const char* name, bool lacks_memory) {
  last_error = code;
  return {lacks_memory ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kInternal,
          absl::StrCat(call, " failed with ", *name == '\0' ? "error" : name, " (", code, ")")};
}

void NoteLastError(int code) { last_error = code; }

int TakeLastError() { return std::exchange(last_error, 0); }

}  // namespace gearbox::gpu
