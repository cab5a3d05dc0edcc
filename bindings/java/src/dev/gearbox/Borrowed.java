package dev.gearbox;

import java.util.ArrayList;
import java.util.List;

/** The handles that one native call uses, which another thread therefore cannot delete. */
final class Borrowed implements AutoCloseable {
  private static volatile Object fence;

  private final List<Handle> handles = new ArrayList<>();

  /** Gives the address. */
  long add(Object owner, Handle handle) {
    // An object that is stored in a static field is reachable until then, and so is not collected
    // before its handle has been acquired. Android has Reference.reachabilityFence only from 9.
    handles.add(handle.acquire());
    fence = owner;
    fence = null;
    return handle.address;
  }

  long add(Model model) {
    return add(model, model.handle);
  }

  /** Null gives 0. */
  long add(Settings settings) {
    return settings == null ? 0 : add(settings, settings.handle);
  }

  /** A new handle that lasts until this is closed. */
  long adopt(int kind, long address) {
    Handle handle = new Handle(this, kind, address);
    add(this, handle);
    handle.close();
    return address;
  }

  @Override
  public void close() {
    for (Handle handle : handles) handle.release();
  }
}
