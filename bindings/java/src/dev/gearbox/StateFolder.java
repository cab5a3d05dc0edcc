package dev.gearbox;

import android.content.Context;
import java.io.File;

/** What runners keep between launches. Any thread or process may use it. */
public final class StateFolder {
  /** What became of a downloaded policy, in the order of the C API's numbers. */
  public enum UpdateResult {
    STORED,
    /** The app ships this revision, or the device has it. */
    ALREADY_HELD,
    /** It is staged to other devices, and nothing is stored. */
    NOT_IN_ROLLOUT
  }

  private final File path;

  public StateFolder(File path) {
    this.path = path;
  }

  /** The app's. It is not backed up, since verdicts and the unit id belong to one device. */
  public static StateFolder of(Context context) {
    return new StateFolder(new File(context.getNoBackupFilesDir(), "gearbox"));
  }

  public File getPath() {
    return path;
  }

  /** The events of experiments that are not yet acknowledged, as JSON Lines. */
  public String exportEvents() {
    return Native.decode(Native.exportEvents(encoded(), false));
  }

  /** The same for what became of updates. */
  public String exportUpdateEvents() {
    return Native.decode(Native.exportEvents(encoded(), true));
  }

  /** Removes the events that are whole lines of {@code lines}. */
  public void acknowledgeEvents(String lines) {
    Native.acknowledgeEvents(encoded(), Native.encode(lines));
  }

  /**
   * Has the next runner that is opened with {@code shipped}, which may be null, and with these
   * options try {@code update}. It throws if the update is refused.
   */
  public UpdateResult storeUpdate(Settings shipped, Settings update, Options options) {
    try (Borrowed call = new Borrowed()) {
      long nativeOptions = new Options(options).stateDir(path).toNative(call);
      int result = Native.storeUpdate(call.add(shipped), call.add(update), nativeOptions);
      return UpdateResult.values()[result - 1];
    }
  }

  /** The candidates that launches leave out, as a JSON list. */
  public String listQuarantines() {
    return Native.decode(Native.listQuarantines(encoded()));
  }

  /** Forgets what is held against the candidate of this name, or with null against any. */
  public void clearQuarantines(String candidate) {
    Native.clearQuarantines(encoded(), Native.encode(candidate));
  }

  private byte[] encoded() {
    return Native.encode(path.getPath());
  }
}
