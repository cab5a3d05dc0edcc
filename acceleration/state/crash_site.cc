#include "acceleration/state/crash_site.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "absl/types/span.h"
#include "base/custom_op_scope.h"
#include "base/fatal_signals.h"
#include "base/fingerprint.h"
#include "base/fork_safety.h"
#include "base/shortage.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

// Slacks are multiples of 1,000 ns, or a few nanoseconds where a program wants none.
constexpr int kTagRange = 1000;
constexpr int kLowestTag = 101;
// Each check for new handlers registers an exit handler too, and those are never freed.
constexpr int kMostExitHandlers = 256;
// The signals in whose handlers programs commonly abort.
constexpr int kHandledSignals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2};
// If one of these is blocked, a fault ends the process without any handler. abort() unblocks its
// own.
constexpr int kFaultSignals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
constexpr size_t kAmpleBytes = size_t{256} << 20;

std::atomic<CrashSite*> first_site{nullptr};
std::atomic<uint64_t> entries{0};
std::atomic<bool> is_exiting{false};

uint32_t BitsOf(absl::Span<const int> signals, const sigset_t& set) {
  uint32_t bits = 0;
  for (const int number : signals) bits |= sigismember(&set, number) == 1 ? 1U << number : 0;
  return bits;
}

// Blocks or unblocks those of the faults' signals that are in `bits`. Gives the earlier mask.
sigset_t MaskFaults(int how, uint32_t bits) {
  sigset_t faults;
  sigemptyset(&faults);
  for (const int number : kFaultSignals) {
    if ((bits >> number & 1) != 0) sigaddset(&faults, number);
  }
  sigset_t before;
  pthread_sigmask(how, &faults, &before);
  return before;
}

struct ThreadFacts {
  ThreadFacts() : is_main(syscall(SYS_gettid) == getpid()) { EnsureSignalStack(); }

  bool is_main;
};

void SetTimerSlack(uintptr_t nanoseconds) { prctl(PR_SET_TIMERSLACK, nanoseconds); }

void MapBlank(void* address) {
  mmap(address, sizeof(MarkerCells), PROT_READ | PROT_WRITE,
       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

// errno may be left from a request that was meant to fail now and then, such as one for huge pages.
// So before a fault is put down to a lack of memory, memory must be seen to be short. An abort is
// how code gives up on a failed allocation.
bool FollowsShortage(const FatalSignal& signal) {
  if (signal.error != ENOMEM || signal.number == SIGABRT) return IsShortage(signal.error);
  for (const int resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit = {};
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) return true;
  }
  void* const probe =
      mmap(nullptr, kAmpleBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (probe != MAP_FAILED) munmap(probe, kAmpleBytes);
  return probe == MAP_FAILED;
}

}  // namespace

// The part that runs in signal handlers.
class CrashWitness {
 public:
  // Exit handlers run newest first, so this is repeated to get ahead of a driver's destructors.
  static void Install() {
    static constexpr FatalSignalObserver kObserver = {Note, Retract};
    static std::atomic<int> exit_handlers{0};
    [[maybe_unused]] static const bool kHandlesForks = (OnFork(nullptr, Disown), true);
    ObserveFatalSignals(kObserver);
    if (exit_handlers >= kMostExitHandlers) return;
    ++exit_handlers;
    std::atexit([] { is_exiting = true; });
  }

 private:
  // A signal is blocked while its handler runs.
  static bool IsInHandlerOfApp(const CrashSite& site, const FatalSignal& signal) {
    const uint32_t newly_blocked =
        BitsOf(kHandledSignals, *signal.blocked) & ~site.blocked_by_caller_;
    for (const int number : kHandledSignals) {
      struct sigaction action = {};
      if ((newly_blocked >> number & 1) == 0 || sigaction(number, nullptr, &action) != 0) continue;
      if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) return true;
    }
    return false;
  }

  // The last one entered of the sites that match.
  template <typename Matches>
  static CrashSite* Find(Matches matches) {
    CrashSite* found = nullptr;
    for (CrashSite* site = first_site; site != nullptr; site = site->next_) {
      if (site->path_[0] == '\0' || !matches(*site)) continue;
      if (found == nullptr || site->entered_at_ > found->entered_at_) found = site;
    }
    return found;
  }

  static CrashSite* CalledByThisThread() {
    return Find([](const CrashSite& site) { return site.caller_ == pthread_self(); });
  }

  static void* Note(const FatalSignal& signal) {
    const bool may_be_ours = signal.is_from_this_thread && !is_exiting && !FollowsShortage(signal);
    CrashSite* site = CalledByThisThread();
    Evidence evidence = Evidence::kCrashInCall;
    if (site != nullptr) {
      if (!may_be_ours || is_in_custom_op || IsInHandlerOfApp(*site, signal)) {
        site->is_in_other_signal_ = true;
      }
      if (site->is_in_other_signal_) site = nullptr;
    } else if (may_be_ours) {
      const int tag = prctl(PR_GET_TIMERSLACK) % kTagRange;
      site = Find([tag](const CrashSite& one) { return one.tag_ == tag; });
      evidence = Evidence::kCrashOnDriverThread;
    }
    if (site != nullptr) site->Note(evidence, signal.number);
    // So that the system's report of a crash is not held against the others.
    Replace(Evidence::kNone, Evidence::kOtherCause);
    return site;
  }

  static void Retract(void* site) {
    if (site != nullptr) static_cast<CrashSite*>(site)->Retract();
    if (CrashSite* called = CalledByThisThread()) called->is_in_other_signal_ = false;
    Replace(Evidence::kOtherCause, Evidence::kNone);
  }

  static void Replace(Evidence from, Evidence to) {
    for (CrashSite* site = first_site; site != nullptr; site = site->next_) {
      Evidence expected = from;
      site->cells_->evidence.compare_exchange_strong(expected, to);
    }
  }

  // In a forked child. The files are the parent's, and the child makes its own.
  static void Disown() {
    for (CrashSite* site = first_site; site != nullptr; site = site->next_) {
      MapBlank(site->cells_);
      site->path_[0] = '\0';
    }
  }
};

absl::StatusOr<CrashSite*> CrashSite::Open(std::string_view driver, const std::string& path,
                                           int descriptor, std::string_view label) {
  if (path.size() >= PATH_MAX || label.size() > kMaxMarkerBytes) {
    return OverLimit(path, ": the name is too long");
  }
  CrashWitness::Install();
  const int tag = kLowestTag + static_cast<int>(Checksum(driver) % (kTagRange - kLowestTag));
  static auto* const kMutex = new ForkSafeMutex;
  const std::lock_guard lock(*kMutex);
  CrashSite* site = first_site;
  while (site != nullptr && (site->is_open_ || site->tag_ != tag)) site = site->next_;
  void* const page =
      mmap(site == nullptr ? nullptr : site->cells_, sizeof(MarkerCells), PROT_READ | PROT_WRITE,
           MAP_SHARED | (site == nullptr ? 0 : MAP_FIXED), descriptor, 0);
  if (page == MAP_FAILED) return absl::ErrnoToStatus(errno, path);
  if (site == nullptr) {
    site = new CrashSite;
    site->tag_ = tag;
    site->cells_ = static_cast<MarkerCells*>(page);
    site->next_ = first_site;
    first_site = site;
  }
  site->label_size_ = label.copy(site->label_, label.size());
  site->path_[path.copy(site->path_, path.size())] = '\0';
  site->calls_ = 0;
  site->is_open_ = true;
  return site;
}

void CrashSite::Close() {
  MapBlank(cells_);
  is_open_ = false;
}

void CrashSite::Enter(bool tags_threads) {
  thread_local const ThreadFacts kThread;
  // An app may install its crash reporter at any time, but it usually does so early.
  if (++calls_ > 1 && ((calls_ & (calls_ - 1)) == 0 || calls_ % 256 == 0)) CrashWitness::Install();
  cells_->is_on_main_thread.store(kThread.is_main ? 1 : 0, std::memory_order_relaxed);
  // A thread may change its mask at any time, but runs of our own CPU code are spared the look.
  if (std::exchange(last_caller_, pthread_self()) != pthread_self() || tags_threads ||
      blocked_faults_ != 0) {
    const sigset_t blocked = MaskFaults(SIG_UNBLOCK, UINT32_MAX);
    blocked_by_caller_ = BitsOf(kHandledSignals, blocked);
    blocked_faults_ = BitsOf(kFaultSignals, blocked);
  }
  caller_slack_ = tags_threads ? prctl(PR_GET_TIMERSLACK) : 0;
  if (caller_slack_ > 0) {
    entered_at_.store(++entries, std::memory_order_relaxed);
    SetTimerSlack(caller_slack_ - caller_slack_ % kTagRange + tag_);
  }
  // A custom op may itself run a model.
  caller_was_in_custom_op_ = std::exchange(is_in_custom_op, false);
  caller_.store(pthread_self(), std::memory_order_relaxed);
  errno = 0;
}

void CrashSite::Leave() {
  caller_.store({}, std::memory_order_relaxed);
  is_in_custom_op = caller_was_in_custom_op_;
  if (caller_slack_ > 0) SetTimerSlack(caller_slack_);
  if (blocked_faults_ != 0) MaskFaults(SIG_BLOCK, blocked_faults_);
  // The call has returned, so another handler recovered from any signal, without returning to ours.
  if (cells_->evidence.load(std::memory_order_relaxed) == Evidence::kCrashInCall) Retract();
  is_in_other_signal_.store(false, std::memory_order_relaxed);
}

void CrashSite::Note(Evidence evidence, int signal) {
  cells_->stage_of_signal = cells_->stage.load();
  cells_->signal = static_cast<uint8_t>(signal);
  cells_->evidence = evidence;
  if (is_open_) return;
  const int descriptor = open(path_, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) return;
  const iovec parts[] = {{cells_, sizeof *cells_}, {label_, label_size_}};
  [[maybe_unused]] const ssize_t written = writev(descriptor, parts, 2);
  close(descriptor);
}

void CrashSite::Retract() {
  cells_->evidence = Evidence::kNone;
  cells_->signal = 0;
  if (!is_open_) unlink(path_);
}

}  // namespace gearbox
