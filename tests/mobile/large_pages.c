// With TEST_PAGE_SIZE set, a program that preloads this sees pages of that size: in what it is
// told, in the addresses that it is given, and in what it is refused. qemu's own option for it is
// faulty.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)

#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, performance-no-int-to-ptr)

int getpagesize(void) {
  const char* size = getenv("TEST_PAGE_SIZE");
  return (int)(size == NULL ? getauxval(AT_PAGESZ) : strtoul(size, NULL, 10));
}

long sysconf(int name) {
  if (name == _SC_PAGESIZE) return getpagesize();
  const long value = ((long (*)(int))dlsym(RTLD_NEXT, "sysconf"))(name);
  return name == _SC_PHYS_PAGES ? value * (long)getauxval(AT_PAGESZ) / getpagesize() : value;
}

static long Refuse(void) {
  errno = EINVAL;
  return -1;
}

static long Map(uintptr_t address, size_t size, int protection, int flags, int file, off_t offset) {
  return syscall(SYS_mmap, address, size, protection, flags, file, offset);
}

void* mmap(void* wanted, size_t size, int protection, int flags, int file, off_t offset) {
  const size_t page = getpagesize();
  uintptr_t address = (uintptr_t)wanted;
  if (offset % page != 0 || ((flags & MAP_FIXED) != 0 && address % page != 0)) {
    return (void*)Refuse();
  }
  if ((flags & MAP_FIXED) == 0) {
    // The slack is never given back, which costs only addresses.
    const size_t room = size < SIZE_MAX - 2 * page ? size + 2 * page : size;
    const long start = Map(0, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == -1) return MAP_FAILED;
    address = (start + page - 1) / page * page;
  }
  return (void*)Map(address, size, protection, flags | MAP_FIXED, file, offset);
}

static int OnPages(long call, void* address, size_t size, int argument) {
  if ((uintptr_t)address % getpagesize() != 0) return (int)Refuse();
  return (int)syscall(call, address, size, argument);
}

int munmap(void* address, size_t size) { return OnPages(SYS_munmap, address, size, 0); }
int mprotect(void* address, size_t size, int how) {
  return OnPages(SYS_mprotect, address, size, how);
}
int madvise(void* address, size_t size, int how) {
  return OnPages(SYS_madvise, address, size, how);
}
int msync(void* address, size_t size, int how) { return OnPages(SYS_msync, address, size, how); }

// NOLINTEND(readability-inconsistent-declaration-parameter-name, performance-no-int-to-ptr)
