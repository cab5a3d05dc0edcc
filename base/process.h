// Child processes that cannot outlive their parent, and the channel between the two.

#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace gearbox {

// One end of a stream of bytes. No call raises SIGPIPE.
class Channel {
 public:
  // Asked at least every kWaitSliceMs while a call waits; an error ends the call.
  using KeepWaiting = absl::FunctionRef<absl::Status()>;
  static constexpr int kWaitSliceMs = 20;
  static absl::Status Forever() { return absl::OkStatus(); }

  static absl::StatusOr<std::pair<Channel, Channel>> MakePair();

  Channel() = default;
  // On Windows it is a handle, of which only 32 bits count.
  explicit Channel(int descriptor) : descriptor_(descriptor) {}
  Channel(Channel&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), companion_(other.companion_) {}
  Channel& operator=(Channel&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    std::swap(companion_, other.companion_);
    return *this;
  }
  ~Channel();

  // Each gives kAborted if the other end is closed.
  absl::Status Write(std::string_view bytes, KeepWaiting keep_waiting) const;
  absl::Status Read(void* bytes, size_t size, KeepWaiting keep_waiting) const;

  int descriptor() const { return descriptor_; }

 private:
  friend class ChildProcess;

  int descriptor_ = -1;
  int companion_ = -1;  // When it can be read, `keep_waiting` is asked at once.
};

// A program that runs in a process group or a job of its own, and calls JoinParent. Use it from one
// thread at a time, which need not be the one that started it.
class ChildProcess {
 public:
  // Nothing is known if the app ignores SIGCHLD or reaps children itself.
  struct Ending {
    // Such as "exited with status 1".
    std::string Describe() const;

    std::optional<int> signal;  // On Windows, the nearest one to what happened.
    std::optional<int> exit_code;
    bool was_killed = false;  // As the system and users end a process, and not as it ends itself.
  };

  // `arguments` begin with the program's name. It reads nothing from the terminal and writes
  // nothing to it.
  static absl::StatusOr<std::unique_ptr<ChildProcess>> Spawn(
      const std::string& program, const std::vector<std::string>& arguments);

  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  // Kills it and what it started, and reaps it.
  ~ChildProcess();

  const Channel& channel() const { return channel_; }

  // Null while it runs. Call it often, since it also keeps the child's output flowing.
  std::optional<Ending> Poll();

  // The last line that it wrote to its standard output or error, cut short.
  std::string LastWords() const;

 private:
  struct Native;

  ChildProcess();

  // Does not wait. Gives 0 if there is nothing.
  size_t ReadOutput(char* buffer, size_t size) const;
  void DrainOutput();

  std::unique_ptr<Native> native_;
  Channel channel_;
  // A pipe. Its writing end is kept too, so that it never reads as closed.
  std::pair<Channel, Channel> output_;
  std::string last_output_;
  std::optional<Ending> ending_;
};

// For the child: gives its end of the channel. From then on, this process and all that it starts
// are killed as soon as the parent ends or lets go, even if this thread hangs. A crash leaves no
// dump. Fails in a program that ChildProcess did not start.
absl::StatusOr<const Channel*> JoinParent();

// For a copy that fork() made of `original`.
void AbortOriginal(int original);

}  // namespace gearbox
