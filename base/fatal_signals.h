// Lets Gearbox see a fatal signal first, and then passes it on as if Gearbox were not there.
//
// The handler that was installed before ours is called with its own flags and mask. It may be a
// crash reporter, which ends the process, or a virtual machine, which repairs the fault and carries
// on. We learn which only when it returns, so the observer makes a note first and takes it back if
// the process survives.

#pragma once

#include <signal.h>

namespace gearbox {

struct FatalSignal {
  int number;
  // A fault or an abort of the receiving thread, and not a signal that was sent to the process.
  bool is_from_this_thread;
  int error;                // The thread's errno.
  const sigset_t* blocked;  // The signals that the thread had blocked.
};

// Both are called in a signal handler, perhaps on several threads at once.
struct FatalSignalObserver {
  void* (*note)(const FatalSignal& signal);
  void (*retract)(void* note);
};

// Installs the handlers. Call it again now and then: it gets in front of handlers that were
// installed since, which need not pass a signal on. `observer` must last as long as the process,
// and the first one stays.
void ObserveFatalSignals(const FatalSignalObserver& observer);

// Gives the calling thread a stack for handlers, unless it has one, so that an overflow of its own
// stack is seen too. Quick after the first call.
void EnsureSignalStack();

}  // namespace gearbox
