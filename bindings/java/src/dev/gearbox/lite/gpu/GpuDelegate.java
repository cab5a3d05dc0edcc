package dev.gearbox.lite.gpu;

/** The same as its factory, since a delegate is only a description here. */
public class GpuDelegate extends GpuDelegateFactory {
  /** LiteRT has the options under both names. */
  public static class Options extends GpuDelegateFactory.Options {}

  public GpuDelegate() {}

  public GpuDelegate(GpuDelegateFactory.Options options) {
    super(options);
  }
}
