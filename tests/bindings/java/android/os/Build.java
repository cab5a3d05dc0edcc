package android.os;

public class Build {
  public static class VERSION {
    public static volatile int SDK_INT = 35;
  }
}
