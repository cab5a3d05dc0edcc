#include "acceleration/device/android.h"

#include <algorithm>
#include <mutex>
#include <string>
#include <utility>

#include "base/folder.h"
#include "base/platform.h"
#include "base/shared_library.h"

namespace gearbox::android {
namespace {

// Elsewhere than on Android, only a program that has the functions itself finds them.
template <typename Function>
bool Find(const char* name, Function*& function) {
  std::string error;
  const auto library =
      platform::IsAndroid() ? SharedLibrary::Open("libandroid.so", error) : nullptr;
  function = library != nullptr ? library->Find<Function>(name)
                                : SharedLibrary::FindInProcess<Function>(name);
  return function != nullptr;
}

struct ThermalApi {
  ThermalApi() {
    void* (*acquire)() = nullptr;
    if (Find("AThermal_acquireManager", acquire) &&
        Find("AThermal_getCurrentThermalStatus", status)) {
      manager = acquire();
    }
  }

  int (*status)(void* manager) = nullptr;
  void* manager = nullptr;  // Kept for the life of the process.
  ForkDetector fork;
};

}  // namespace

int ThermalStatus() {
  static const ThermalApi kApi;
  return kApi.manager == nullptr || kApi.fork.HasForked() ? -1 : kApi.status(kApi.manager);
}

struct PerformanceHints::Api {
  Api() {
    void* (*get_manager)() = nullptr;
    if (Find("APerformanceHint_getManager", get_manager) &&
        Find("APerformanceHint_createSession", create_session) &&
        Find("APerformanceHint_reportActualWorkDuration", report) &&
        Find("APerformanceHint_closeSession", close_session) && Find("gettid", thread_id)) {
      manager = get_manager();
    }
  }

  void* (*create_session)(void* manager, const int32_t* threads, size_t count,
                          int64_t target_ns) = nullptr;
  int (*report)(void* session, int64_t actual_ns) = nullptr;
  void (*close_session)(void* session) = nullptr;
  int32_t (*thread_id)() = nullptr;
  void* manager = nullptr;
};

std::unique_ptr<PerformanceHints> PerformanceHints::Create(std::chrono::nanoseconds target) {
  if (target.count() <= 0) return nullptr;
  static const Api kApi;
  if (kApi.manager == nullptr) return nullptr;
  return std::unique_ptr<PerformanceHints>(new PerformanceHints(kApi, target));
}

PerformanceHints::~PerformanceHints() {
  if (session_ != nullptr && !fork_.HasForked()) api_.close_session(session_);
}

void PerformanceHints::AddThisThread() {
  const int32_t id = api_.thread_id();
  const std::lock_guard lock(mutex_);
  if (std::find(threads_.begin(), threads_.end(), id) != threads_.end()) return;
  threads_.push_back(id);
  has_new_thread_ = true;
}

void PerformanceHints::Report(std::chrono::nanoseconds time) {
  if (fork_.HasForked()) return;
  AddThisThread();
  std::unique_lock lock(mutex_);
  if (std::exchange(has_new_thread_, false)) {
    // The system refuses a thread that has ended.
    const std::vector<std::string> alive = ListFolder("/proc/self/task");
    const auto has_ended = [&alive](int32_t id) {
      return !alive.empty() && std::count(alive.begin(), alive.end(), std::to_string(id)) == 0;
    };
    threads_.erase(std::remove_if(threads_.begin(), threads_.end(), has_ended), threads_.end());
    const std::vector<int32_t> threads = threads_;
    lock.unlock();
    // A session's threads cannot be changed before API level 34.
    if (session_ != nullptr) api_.close_session(session_);
    session_ = api_.create_session(api_.manager, threads.data(), threads.size(), target_.count());
  } else {
    lock.unlock();
  }
  if (session_ != nullptr) api_.report(session_, std::max<int64_t>(time.count(), 1));
}

}  // namespace gearbox::android
