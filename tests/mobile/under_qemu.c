// Preloaded into arm64 programs under qemu-user, so that they can start others. Otherwise that
// needs binfmt_misc, which only root can set up, and for the whole machine.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { kMaxWords = 64 };

typedef int Spawn(pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*,
                  char* const*, char* const*);
typedef int Execute(const char*, char* const*, char* const*);

static Spawn* real_spawn;
static Execute* real_execute;

// Otherwise qemu's own report would pass for the program's last words.
static void DieQuietly(int number) {
  close(STDERR_FILENO);
  signal(number, SIG_DFL);
  raise(number);
}

__attribute__((constructor)) static void SetUp(void) {
  // The host's programs cannot load this library. QEMU_SET_ENV brings it back for the others.
  unsetenv("LD_PRELOAD");
  signal(SIGABRT, DieQuietly);
  real_spawn = (Spawn*)dlsym(RTLD_NEXT, "posix_spawn");
  real_execute = (Execute*)dlsym(RTLD_NEXT, "execve");
}

static bool IsForArm64(const char* path) {
  Elf64_Ehdr header = {0};
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  const bool is_read = read(file, &header, sizeof(header)) == sizeof(header);
  close(file);
  return is_read && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine == EM_AARCH64;
}

// Fills `words` with the command that runs the program under qemu, if it needs that.
static bool Emulate(const char* path, char* const* arguments, const char* words[kMaxWords]) {
  if (strcmp(path, "/proc/self/exe") == 0) path = (const char*)getauxval(AT_EXECFN);  // NOLINT
  if (!IsForArm64(path)) return false;
  int count = 0;
  words[count++] = "/usr/bin/qemu-aarch64";
  words[count++] = "-0";
  words[count++] = *arguments++;
  words[count++] = path;
  while (*arguments != NULL && count < kMaxWords - 1) words[count++] = *arguments++;
  words[count] = NULL;
  return true;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

int posix_spawn(pid_t* id, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, char* const* arguments,
                char* const* environment) {
  // qemu turns vfork into fork, which hides a failure to execute.
  if (access(path, X_OK) != 0) return errno;
  const char* words[kMaxWords];
  if (!Emulate(path, arguments, words)) {
    return real_spawn(id, path, actions, attributes, arguments, environment);
  }
  return real_spawn(id, words[0], actions, attributes, (char* const*)words, environment);
}

int execve(const char* path, char* const* arguments, char* const* environment) {
  const char* words[kMaxWords];
  if (!Emulate(path, arguments, words)) return real_execute(path, arguments, environment);
  return real_execute(words[0], (char* const*)words, environment);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
