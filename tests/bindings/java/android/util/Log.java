package android.util;

public class Log {
  public static int i(String tag, String message) {
    System.out.println(tag + ": " + message);
    return 0;
  }

  /** No test expects a warning. */
  public static int w(String tag, String message, Throwable cause) {
    throw new AssertionError(message, cause);
  }
}
