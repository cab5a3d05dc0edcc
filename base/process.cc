#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

#include "base/platform.h"
#include "base/shortage.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

using platform::kChannelInChild;

constexpr int kWaitSliceMs = 20;
constexpr int kParentCheckMs = 200;
constexpr size_t kKeptOutputBytes = 300;
constexpr int kMaxReadsPerDrain = 64;
// A process that is stuck in a driver may take any time to die.
constexpr int kReapAttempts = 400;
constexpr int kReapPauseMicroseconds = 500;

absl::Status SystemError(int error, absl::string_view what) {
  const std::string message(absl::ErrnoToStatus(error, what).message());
  return IsShortage(error) || error == EAGAIN ? OverLimit(message) : Unavailable(message);
}

// Repeats `transfer`, which acts like send or recv at an offset, until `size` bytes have gone.
absl::Status Pump(int descriptor, int companion, int16_t event, size_t size,
                  Channel::KeepWaiting keep_waiting,
                  absl::FunctionRef<ssize_t(size_t done)> transfer) {
  absl::Status verdict;
  for (size_t done = 0; done < size;) {
    const ssize_t count = transfer(done);
    if (count > 0) {
      done += count;
    } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
      return absl::AbortedError("the other end was closed");
    } else if (!verdict.ok()) {
      return verdict;
    } else {
      pollfd wanted[] = {{descriptor, event, 0}, {companion, POLLIN, 0}};
      poll(wanted, 2, kWaitSliceMs);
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

void* AsPointer(pid_t id) { return reinterpret_cast<void*>(static_cast<intptr_t>(id)); }
pid_t AsId(void* pointer) { return static_cast<pid_t>(reinterpret_cast<intptr_t>(pointer)); }

bool StartThread(void* (*body)(void*), pid_t id) {
  pthread_t thread;
  return pthread_create(&thread, nullptr, body, AsPointer(id)) == 0 && pthread_detach(thread) == 0;
}

void Reap(pid_t id) {
  for (int attempt = 0; attempt < kReapAttempts; ++attempt) {
    if (waitpid(id, nullptr, WNOHANG) != 0) return;
    usleep(kReapPauseMicroseconds);
  }
  const auto wait_on = [](void* child) -> void* {
    while (waitpid(AsId(child), nullptr, 0) < 0 && errno == EINTR) continue;
    return nullptr;
  };
  StartThread(wait_on, id);
}

// PR_SET_PDEATHSIG would fire when the thread that spawned us ends, and would spare our children.
void* WatchParent(void* parent) {
  pollfd channel = {kChannelInChild, POLLRDHUP, 0};
  // A fork of the parent may keep the channel open after the parent has gone.
  while (poll(&channel, 1, kParentCheckMs) <= 0 && getppid() == AsId(parent)) continue;
  kill(-getpid(), SIGKILL);
  kill(getpid(), SIGKILL);
  return nullptr;
}

}  // namespace

absl::StatusOr<std::pair<Channel, Channel>> Channel::MakePair() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    return SystemError(errno, "cannot make a socket pair");
  }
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

absl::StatusOr<std::unique_ptr<ChildProcess>> ChildProcess::Spawn(
    const std::string& program, const std::vector<std::string>& arguments) {
  GEARBOX_ASSIGN_OR_RETURN(auto channel, Channel::MakePair());
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return SystemError(errno, "cannot make a pipe");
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
  return std::unique_ptr<ChildProcess>(
      new ChildProcess(id, std::move(channel.first), std::move(output)));
}

ChildProcess::~ChildProcess() {
  if (Poll()) return;
  kill(-id_, SIGKILL);
  kill(id_, SIGKILL);  // It may have left its group.
  Reap(id_);
}

std::optional<ChildProcess::Ending> ChildProcess::Poll() {
  if (ending_) return ending_;
  // It is left unreaped for now, so that no other process can take its group's id.
  siginfo_t info = {};
  const bool is_lost = waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) != 0;
  DrainOutput();
  if (!is_lost && info.si_pid == 0) return std::nullopt;
  kill(-id_, SIGKILL);
  ending_.emplace();
  if (is_lost) return ending_;
  (info.si_code == CLD_EXITED ? ending_->exit_code : ending_->signal) = info.si_status;
  Reap(id_);
  return ending_;
}

void ChildProcess::DrainOutput() {
  char buffer[16384];
  for (int i = 0; i < kMaxReadsPerDrain; ++i) {
    const ssize_t count = read(output_.first.descriptor(), buffer, sizeof(buffer));
    if (count <= 0) return;
    last_output_.append(buffer, count);
    if (last_output_.size() > kKeptOutputBytes) {
      last_output_.erase(0, last_output_.size() - kKeptOutputBytes);
    }
  }
}

std::string ChildProcess::LastWords() const {
  const std::string text = last_output_.substr(0, last_output_.find_last_not_of(" \r\n") + 1);
  return text.substr(text.rfind('\n') + 1);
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
  // Crashes are expected here, and a dump would only delay the news.
  const rlimit no_dumps = {0, 0};
  setrlimit(RLIMIT_CORE, &no_dumps);
  if (!StartThread(WatchParent, getppid())) return OverLimit("cannot start a thread");
  // Never closed, since the watcher would take that for the parent's end.
  static const Channel* const kChannel = new Channel(kChannelInChild);
  return kChannel;
}

}  // namespace gearbox
