#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstring>

#include "base/platform.h"
#include "base/process.h"
#include "base/shortage.h"
#include "base/status_macros.h"
#include "base/thread.h"

namespace gearbox {
namespace {

using platform::kChannelInChild;

constexpr int kParentCheckMs = 200;
// Waking a core that has gone idle takes tens of microseconds, so a transfer first tries this long.
constexpr std::chrono::microseconds kSpinTime(100);
// A process that is stuck in a driver may take any time to die.
constexpr int kReapAttempts = 400;
constexpr int kReapPauseMicroseconds = 500;

#ifdef __APPLE__

constexpr int16_t kHangUp = POLLHUP;

// These systems lack the flags, and send() on their local sockets ignores MSG_DONTWAIT.
int MakeSockets(int (&ends)[2]) {
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) return -1;
  for (const int end : ends) {
    const int yes = 1;
    setsockopt(end, SOL_SOCKET, SO_NOSIGPIPE, &yes, sizeof yes);
    fcntl(end, F_SETFD, FD_CLOEXEC);
    fcntl(end, F_SETFL, O_NONBLOCK);
  }
  return 0;
}

int MakePipe(int (&ends)[2]) {
  if (pipe(ends) != 0) return -1;
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  return 0;
}

#else

constexpr int16_t kHangUp = POLLRDHUP;

int MakeSockets(int (&ends)[2]) { return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends); }
int MakePipe(int (&ends)[2]) { return pipe2(ends, O_CLOEXEC); }

#endif

absl::Status SystemError(int error, absl::string_view what) {
  const std::string message(absl::ErrnoToStatus(error, what).message());
  return IsShortage(error) || error == EAGAIN ? OverLimit(message) : Unavailable(message);
}

// Repeats `transfer`, which acts like send or recv at an offset, until `size` bytes have gone.
absl::Status Pump(int descriptor, int companion, int16_t event, size_t size,
                  Channel::KeepWaiting keep_waiting,
                  absl::FunctionRef<ssize_t(size_t done)> transfer) {
  absl::Status verdict;
  const auto spin_until = std::chrono::steady_clock::now() + kSpinTime;
  for (size_t done = 0; done < size;) {
    const ssize_t count = transfer(done);
    if (count > 0) {
      done += count;
    } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
      return absl::AbortedError("the other end was closed");
    } else if (!verdict.ok()) {
      return verdict;
    } else if (std::chrono::steady_clock::now() < spin_until) {
      sched_yield();
    } else {
      pollfd wanted[] = {{descriptor, event, 0}, {companion, POLLIN, 0}};
      poll(wanted, 2, Channel::kWaitSliceMs);
      // What was sent before the wait was given up is still taken.
      verdict = keep_waiting();
    }
  }
  return absl::OkStatus();
}

// A copy that the child's standard descriptors and its channel cannot collide with.
Channel OutOfTheWay(const Channel& channel) {
  return Channel(fcntl(channel.descriptor(), F_DUPFD_CLOEXEC, kChannelInChild + 1));
}

bool StartDetached(void (*work)(pid_t), pid_t id) {
  Thread thread;
  const bool has_started = thread.Start([work, id] { work(id); });
  thread.Detach();
  return has_started;
}

void Reap(pid_t id) {
  for (int attempt = 0; attempt < kReapAttempts; ++attempt) {
    if (waitpid(id, nullptr, WNOHANG) != 0) return;
    usleep(kReapPauseMicroseconds);
  }
  const auto wait_on = [](pid_t child) {
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;
  };
  StartDetached(wait_on, id);
}

// PR_SET_PDEATHSIG would fire when the thread that spawned us ends, and would spare our children.
void WatchParent(pid_t parent) {
  pollfd channel = {kChannelInChild, kHangUp, 0};
  // A fork of the parent may keep the channel open after the parent has gone.
  while (poll(&channel, 1, kParentCheckMs) <= 0 && getppid() == parent) continue;
  kill(-getpid(), SIGKILL);
  kill(getpid(), SIGKILL);
}

}  // namespace

absl::StatusOr<std::pair<Channel, Channel>> Channel::MakePair() {
  int ends[2];
  if (MakeSockets(ends) != 0) return SystemError(errno, "cannot make a socket pair");
  return std::pair(Channel(ends[0]), Channel(ends[1]));
}

Channel::~Channel() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::Status Channel::Write(std::string_view bytes, KeepWaiting keep_waiting) const {
  return Pump(descriptor_, companion_, POLLOUT, bytes.size(), keep_waiting, [&](size_t done) {
    return send(descriptor_, &bytes[done], bytes.size() - done, MSG_DONTWAIT | MSG_NOSIGNAL);
  });
}

absl::Status Channel::Read(void* bytes, size_t size, KeepWaiting keep_waiting) const {
  return Pump(descriptor_, companion_, POLLIN, size, keep_waiting, [&](size_t done) {
    return recv(descriptor_, static_cast<char*>(bytes) + done, size - done, MSG_DONTWAIT);
  });
}

std::string ChildProcess::Ending::Describe() const {
  if (signal) return absl::StrCat("died of signal ", *signal, " (", strsignal(*signal), ")");
  return exit_code ? absl::StrCat("exited with status ", *exit_code) : "died";
}

struct ChildProcess::Native {
  pid_t id = 0;
};

ChildProcess::ChildProcess() : native_(std::make_unique<Native>()) {}

absl::StatusOr<std::unique_ptr<ChildProcess>> ChildProcess::Spawn(
    const std::string& program, const std::vector<std::string>& arguments) {
  GEARBOX_ASSIGN_OR_RETURN(auto channel, Channel::MakePair());
  int ends[2];
  if (MakePipe(ends) != 0) return SystemError(errno, "cannot make a pipe");
  std::pair output = {Channel(ends[0]), Channel(ends[1])};
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  channel.first.companion_ = ends[0];
  pid_t id = 0;
  const Channel its_channel = OutOfTheWay(channel.second);
  const Channel its_output = OutOfTheWay(output.second);
  const int error = its_channel.descriptor() < 0 || its_output.descriptor() < 0
                        ? EMFILE
                        : platform::Spawn(program, arguments, its_channel.descriptor(),
                                          its_output.descriptor(), id);
  if (error != 0) return SystemError(error, absl::StrCat("cannot start ", program));
  std::unique_ptr<ChildProcess> child(new ChildProcess);
  child->native_->id = id;
  child->channel_ = std::move(channel.first);
  child->output_ = std::move(output);
  return child;
}

ChildProcess::~ChildProcess() {
  if (Poll()) return;
  kill(-native_->id, SIGKILL);
  kill(native_->id, SIGKILL);  // It may have left its group.
  Reap(native_->id);
}

std::optional<ChildProcess::Ending> ChildProcess::Poll() {
  if (ending_) return ending_;
  // It is left unreaped for now, so that no other process can take its group's id.
  siginfo_t info = {};
  const bool is_lost = waitid(P_PID, native_->id, &info, WEXITED | WNOHANG | WNOWAIT) != 0;
  DrainOutput();
  // Apple's systems tell of a stopped child too.
  if (!is_lost && (info.si_pid == 0 || info.si_code == CLD_STOPPED)) return std::nullopt;
  kill(-native_->id, SIGKILL);
  ending_ = Ending();
  if (is_lost) return ending_;
  (info.si_code == CLD_EXITED ? ending_->exit_code : ending_->signal) = info.si_status;
  const int signal = ending_->signal.value_or(0);
  ending_->was_killed = signal == SIGKILL || signal == SIGTERM || signal == SIGINT ||
                        signal == SIGHUP || signal == SIGXCPU;
  Reap(native_->id);
  return ending_;
}

size_t ChildProcess::ReadOutput(char* buffer, size_t size) const {
  const ssize_t count = read(output_.first.descriptor(), buffer, size);
  return count < 0 ? 0 : count;
}

absl::StatusOr<const Channel*> JoinParent() {
  int type = 0;
  socklen_t size = sizeof(type);
  if (getsockopt(kChannelInChild, SOL_SOCKET, SO_TYPE, &type, &size) != 0) {
    return Invalid("this program is only meant to be started by Gearbox");
  }
  fcntl(kChannelInChild, F_SETFD, FD_CLOEXEC);
  // Output that nobody reads must not end this process before it has killed its group.
  signal(SIGPIPE, SIG_IGN);
  // A write past a limit on the size of files then fails as one to a full disk does.
  signal(SIGXFSZ, SIG_IGN);
  // Crashes are expected here, and a dump would only delay the news.
  const rlimit no_dumps = {0, 0};
  setrlimit(RLIMIT_CORE, &no_dumps);
  if (!StartDetached(WatchParent, getppid())) return OverLimit("cannot start a thread");
  // Never closed, since the watcher would take that for the parent's end.
  static const Channel* const kChannel = new Channel(kChannelInChild);
  return kChannel;
}

void AbortOriginal(int original) { kill(original, SIGABRT); }

}  // namespace gearbox
