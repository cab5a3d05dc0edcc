package dev.gearbox;

import android.content.ComponentCallbacks2;
import android.content.Context;
import android.content.Intent;
import android.content.IntentFilter;
import android.content.res.Configuration;
import android.os.BatteryManager;
import android.os.Build;
import android.os.PowerManager;
import android.util.Log;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.Executor;

/**
 * Passes on to runners what Android tells only Java: why earlier processes ended, the device's heat
 * and power, and the need for memory. There is one for each process. A failure here is logged, and
 * never stops inference.
 *
 * <p>Calls that are newer than API level 23 go by reflection, so that any android.jar compiles this.
 */
final class AndroidApp implements ComponentCallbacks2 {
  private static final String TAG = "gearbox";
  private static final int UNKNOWN = -1;
  private static volatile AndroidApp instance;

  private final Context context;
  // Android asks on the main thread, and trimming waits for a run.
  private final Executor trimmer = EventSink.serialExecutor("gearbox-trim");
  // Each is guarded by its own monitor.
  private final Set<String> reportedFolders = new HashSet<>();
  private final Set<Runner> runners = Collections.newSetFromMap(new WeakHashMap<Runner, Boolean>());

  private AndroidApp(Context context) {
    this.context = context;
  }

  static synchronized AndroidApp of(Context any) {
    if (instance == null) {
      Context context = any.getApplicationContext();
      if (context == null) throw new IllegalStateException("the application is not attached yet");
      AndroidApp app = new AndroidApp(context);
      context.registerComponentCallbacks(app);
      instance = app;
    }
    return instance;
  }

  /** Needs {@link #of} to have been called. */
  static AndroidApp current() {
    return instance;
  }

  /** On Android 11 or later. No exit is added while this process lives, so once is enough. */
  void reportExits(String stateDir) {
    synchronized (reportedFolders) {
      if (Build.VERSION.SDK_INT < 30 || !reportedFolders.add(stateDir)) return;
      try {
        Class<?> info = Class.forName("android.app.ApplicationExitInfo");
        Object exits =
            Class.forName("android.app.ActivityManager")
                .getMethod("getHistoricalProcessExitReasons", String.class, int.class, int.class)
                .invoke(context.getSystemService(Context.ACTIVITY_SERVICE), null, 0, 0);
        for (Object exit : (List<?>) exits) {
          int processId = (Integer) info.getMethod("getPid").invoke(exit);
          int reason = (Integer) info.getMethod("getReason").invoke(exit);
          Native.reportExit(Native.encode(stateDir), processId, reason);
        }
      } catch (ReflectiveOperationException | RuntimeException failure) {
        Log.w(TAG, "the exits of earlier processes cannot be reported", failure);
      }
    }
  }

  /** As the C API's GearboxPowerReader. It is called only while a policy tests the variable. */
  int readPower(String variable) {
    try {
      PowerManager power = (PowerManager) context.getSystemService(Context.POWER_SERVICE);
      switch (variable) {
        case "gearbox.thermal_status":
          if (Build.VERSION.SDK_INT < 29) return UNKNOWN;
          return (Integer) PowerManager.class.getMethod("getCurrentThermalStatus").invoke(power);
        case "gearbox.power_saving":
          return power.isPowerSaveMode() ? 1 : 0;
        case "gearbox.on_battery":
          int plug = battery().getIntExtra(BatteryManager.EXTRA_PLUGGED, UNKNOWN);
          return plug == UNKNOWN ? UNKNOWN : plug == 0 ? 1 : 0;
        case "gearbox.battery_percent":
          Intent battery = battery();
          int level = battery.getIntExtra(BatteryManager.EXTRA_LEVEL, UNKNOWN);
          int full = battery.getIntExtra(BatteryManager.EXTRA_SCALE, 0);
          return level < 0 || full <= 0 ? UNKNOWN : 100 * level / full;
        default:
          return UNKNOWN;
      }
    } catch (ReflectiveOperationException | RuntimeException failure) {
      Log.w(TAG, variable + " cannot be read", failure);
      return UNKNOWN;
    }
  }

  /** Without a receiver, this registers nothing and gives the last broadcast. */
  private Intent battery() {
    Intent last = context.registerReceiver(null, new IntentFilter(Intent.ACTION_BATTERY_CHANGED));
    return last == null ? new Intent() : last;
  }

  void trimWhenAsked(Runner runner) {
    synchronized (runners) {
      runners.add(runner);
    }
  }

  @Override
  public void onTrimMemory(int level) {
    if (level >= TRIM_MEMORY_RUNNING_LOW) onLowMemory();
  }

  @Override
  public void onLowMemory() {
    trimmer.execute(
        new Runnable() {
          @Override
          public void run() {
            trimAll();
          }
        });
  }

  @Override
  public void onConfigurationChanged(Configuration ignored) {}

  private void trimAll() {
    List<Runner> all;
    synchronized (runners) {
      all = new ArrayList<>(runners);
    }
    for (Runner runner : all) {
      try {
        runner.trimMemory();
      } catch (IllegalStateException closed) {
        // It has no memory left.
      } catch (GearboxException failure) {
        Log.w(TAG, "a runner's memory cannot be trimmed", failure);
      }
    }
  }
}
