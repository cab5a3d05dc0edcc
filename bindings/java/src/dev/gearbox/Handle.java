package dev.gearbox;

import java.lang.ref.PhantomReference;
import java.lang.ref.ReferenceQueue;
import java.util.Collections;
import java.util.HashSet;
import java.util.Set;

/**
 * A handle of the C API. It is deleted once it is closed, or its owner has been collected, and no
 * call is using it.
 */
final class Handle extends PhantomReference<Object> {
  private static final ReferenceQueue<Object> COLLECTED = new ReferenceQueue<>();
  // A reference is queued only if it is reachable itself.
  private static final Set<Handle> OPEN = Collections.synchronizedSet(new HashSet<Handle>());

  static {
    Thread cleaner =
        new Thread("gearbox-cleaner") {
          @Override
          public void run() {
            while (true) {
              try {
                ((Handle) COLLECTED.remove()).close();
              } catch (InterruptedException ignored) {
                // It serves the whole process, so no one part of that may stop it.
              }
            }
          }
        };
    cleaner.setDaemon(true);
    cleaner.start();
  }

  final long address;
  private final int kind;
  private final Handle needed;
  private int users = 1;
  private boolean isClosed;

  Handle(Object owner, int kind, long address) {
    this(owner, kind, address, null);
  }

  /** {@code needed} may be null. Otherwise it is deleted only after this. */
  Handle(Object owner, int kind, long address, Handle needed) {
    super(owner, COLLECTED);
    this.kind = kind;
    this.address = address;
    this.needed = needed == null ? null : needed.acquire();
    OPEN.add(this);
  }

  synchronized Handle acquire() {
    if (isClosed) {
      throw new IllegalStateException(
          kind == Native.RUNNER ? "the runner is closed" : "the model or the bundle is closed");
    }
    ++users;
    return this;
  }

  void release() {
    synchronized (this) {
      if (--users > 0) return;
    }
    Native.delete(kind, address);
    if (needed != null) needed.release();
  }

  void close() {
    synchronized (this) {
      if (isClosed) return;
      isClosed = true;
    }
    OPEN.remove(this);
    release();
  }
}
