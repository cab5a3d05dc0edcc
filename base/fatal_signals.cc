#include "base/fatal_signals.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <mutex>
#include <utility>

#include "base/fork_safety.h"

namespace gearbox {
namespace {

using Handler = void (*)(int, siginfo_t*, void*);

constexpr int kSignals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
// A later handler may chain to ours. So to get in front of it we need another function with a
// predecessor of its own, or the two would call each other for ever.
constexpr size_t kLayers = 8;
// Other handlers run on it too, and a crash reporter needs room. Unused pages cost nothing.
constexpr size_t kSignalStackBytes = size_t{256} << 10;

struct Chain {
  size_t layers = 0;
  struct sigaction previous[kLayers];
};

Chain chains[std::size(kSignals)];
std::atomic<const FatalSignalObserver*> the_observer{nullptr};

Chain& ChainOf(int number) {
  return chains[std::find(std::begin(kSignals), std::end(kSignals), number) - std::begin(kSignals)];
}

struct sigaction ActionOf(int number) {
  struct sigaction action = {};
  sigaction(number, nullptr, &action);
  return action;
}

bool IsFromThisThread(const siginfo_t& info) {
  // abort() uses the first of these two with glibc, and the second on Android.
  const bool is_raised = info.si_code == SI_TKILL || info.si_code == SI_QUEUE;
  return info.si_code > 0 || (is_raised && info.si_pid == getpid());
}

void TakeDefaultAction(int number, const siginfo_t& info) {
  signal(number, SIG_DFL);
  // A fault comes again when the instruction is repeated, and then a core dump has its address.
  const bool repeats = info.si_code > 0 && number != SIGTRAP && number != SIGSYS;
  if (!repeats) raise(number);
}

// A crash reporter returns too, but only after it has given up its place or raised the signal
// again. abort() does both of those by itself.
bool HasSurvived(int number, const struct sigaction& before) {
  sigset_t pending;
  sigpending(&pending);
  const struct sigaction after = ActionOf(number);
  return number != SIGABRT && sigismember(&pending, number) == 0 && after.sa_handler != SIG_DFL &&
         after.sa_handler == before.sa_handler;
}

void Handle(const struct sigaction& previous, int number, siginfo_t* info, void* context) {
  const int error = errno;
  const FatalSignalObserver& observer = *the_observer;
  const sigset_t* blocked = &static_cast<ucontext_t*>(context)->uc_sigmask;
  void* const note = observer.note({number, IsFromThisThread(*info), error, blocked});
  if (previous.sa_handler == SIG_DFL) {
    TakeDefaultAction(number, *info);
  } else {
    const struct sigaction before = ActionOf(number);
    errno = error;
    if ((previous.sa_flags & SA_SIGINFO) != 0) {
      previous.sa_sigaction(number, info, context);
    } else {
      previous.sa_handler(number);
    }
    if (HasSurvived(number, before)) observer.retract(note);
  }
  errno = error;
}

template <size_t... kLayer>
constexpr std::array<Handler, kLayers> MakeHandlers(std::index_sequence<kLayer...> /*layers*/) {
  return {[](int number, siginfo_t* info, void* context) {
    Handle(ChainOf(number).previous[kLayer], number, info, context);
  }...};
}

constexpr std::array<Handler, kLayers> kHandlers =
    MakeHandlers(std::make_index_sequence<kLayers>());

void Install(int number) {
  Chain& chain = ChainOf(number);
  struct sigaction action = ActionOf(number);
  if (action.sa_handler == SIG_IGN || chain.layers == kLayers ||
      std::count(kHandlers.begin(), kHandlers.end(), action.sa_sigaction) > 0) {
    return;
  }
  chain.previous[chain.layers] = action;
  action.sa_sigaction = kHandlers[chain.layers++];
  action.sa_flags |= SA_SIGINFO | SA_ONSTACK;
  sigaction(number, &action, nullptr);
}

class SignalStack {
 public:
  SignalStack() {
    stack_t stack = {};
    if (sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;
    memory_ = mmap(nullptr, kSignalStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                   -1, 0);
    if (memory_ == MAP_FAILED) return;
    stack = {memory_, 0, kSignalStackBytes};
    sigaltstack(&stack, nullptr);
  }
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;

  ~SignalStack() {
    stack_t stack = {};
    // Whoever has replaced it may put it back, and a handler that calls exit() is running on it.
    if (sigaltstack(nullptr, &stack) != 0 || stack.ss_sp != memory_) return;
    stack.ss_flags = SS_DISABLE;
    if (sigaltstack(&stack, nullptr) == 0) munmap(memory_, kSignalStackBytes);
  }

 private:
  void* memory_ = MAP_FAILED;
};

}  // namespace

void ObserveFatalSignals(const FatalSignalObserver& observer) {
  static auto* const kMutex = new ForkSafeMutex;
  const std::lock_guard lock(*kMutex);
  if (the_observer == nullptr) the_observer = &observer;
  for (const int number : kSignals) Install(number);
}

void EnsureSignalStack() { thread_local const SignalStack kStack; }

}  // namespace gearbox
