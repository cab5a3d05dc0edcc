package dev.gearbox.lite.gpu;

import java.io.Closeable;

/** Always says to try the GPU, since validation on the device then decides. */
public class CompatibilityList implements Closeable {
  public boolean isDelegateSupportedOnThisDevice() {
    return true;
  }

  public GpuDelegate.Options getBestOptionsForThisDevice() {
    return new GpuDelegate.Options();
  }

  @Override
  public void close() {}
}
