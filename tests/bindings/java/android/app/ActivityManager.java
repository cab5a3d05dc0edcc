package android.app;

import java.util.ArrayList;
import java.util.List;

public class ActivityManager {
  public final List<ApplicationExitInfo> exits = new ArrayList<>();

  public List<ApplicationExitInfo> getHistoricalProcessExitReasons(String app, int pid, int most) {
    return exits;
  }
}
