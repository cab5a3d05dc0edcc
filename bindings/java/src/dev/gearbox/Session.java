package dev.gearbox;

import java.util.HashMap;
import java.util.Map;

/**
 * What a runner shares with its signatures and their tensors, any of which keeps it open. Its
 * monitor is held for whatever the C API allows on one thread at a time.
 */
final class Session {
  final Handle first;
  final Map<String, Signature> signatures = new HashMap<>();
  // The native code holds it only weakly.
  private final EventSink sink;
  private Handle listener;
  private boolean isClosed;

  Session(Model model, Settings settings, Options options) {
    sink = options.sink;
    try (Borrowed call = new Borrowed()) {
      long nativeOptions = options.toNative(call);
      if (sink != null) {
        listener = new Handle(this, Native.LISTENER, Native.setListener(nativeOptions, sink));
      }
      first = adopt(Native.open(call.add(model), call.add(settings), nativeOptions));
    }
  }

  synchronized Handle adopt(long runner) {
    return new Handle(this, Native.RUNNER, runner, listener);
  }

  /** Needs the monitor. Gives the address, which stays valid while that is held. */
  long checked(long address) {
    if (isClosed) throw new IllegalStateException("the runner is closed");
    return address;
  }

  synchronized void close() {
    isClosed = true;
    for (Signature signature : signatures.values()) signature.handle.close();
    if (listener != null) listener.close();
  }
}
