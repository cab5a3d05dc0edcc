// libgearbox.so has a C++ library of its own, yet strings and vectors that it allocates are freed
// by C++ apps, and the reverse. So these, which it uses in place of that library's operators new
// and delete, call the program's if it has any. An app's replacements, or AddressSanitizer's, then
// see both ends.

#define _GNU_SOURCE

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#define OPERATOR_NEW "_Znwm"
#define OPERATOR_DELETE "_ZdlPv"

static void* (*allocate)(size_t size) = malloc;
static void (*release)(void* memory) = free;
static pthread_once_t search = PTHREAD_ONCE_INIT;

static void FindProgramsOperators(void) {
  void* its_new = dlsym(RTLD_DEFAULT, OPERATOR_NEW);
  void* its_delete = dlsym(RTLD_DEFAULT, OPERATOR_DELETE);
  if (its_new == NULL || its_delete == NULL) {
    dlerror();
    return;
  }
  allocate = (void* (*)(size_t))its_new;
  release = (void (*)(void*))its_delete;
}

void* OperatorNew(size_t size) __asm__(OPERATOR_NEW);
void OperatorDelete(void* memory) __asm__(OPERATOR_DELETE);

void* OperatorNew(size_t size) {
  pthread_once(&search, FindProgramsOperators);
  void* memory = allocate(size > 0 ? size : 1);
  if (memory == NULL) abort();
  return memory;
}

void OperatorDelete(void* memory) {
  pthread_once(&search, FindProgramsOperators);
  release(memory);
}
