package dev.gearbox;

import android.content.Context;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.json.JSONArray;
import org.json.JSONException;

/**
 * Runs a model on the fastest back end that is right on this device.
 *
 * <pre>
 * Runner.open(context, "model.tflite", "policy.json").use { runner -&gt;
 *   runner.input(0).write(pixels)
 *   runner.run()
 *   val scores = runner.output(0).readFloats()
 * }
 * </pre>
 *
 * <p>Opening can take seconds, so keep it off the main thread.
 */
public final class Runner extends Signature implements AutoCloseable {
  /** Which way a metric is better, and whether a device counts with its mean or its total. */
  public enum Metric {
    LOWER_MEAN(1),
    HIGHER_MEAN(2),
    LOWER_TOTAL(5),
    HIGHER_TOTAL(6);

    private final int code;

    Metric(int code) {
      this.code = code;
    }
  }

  private Runner(Session session, String key) {
    super(session, key, session.first);
  }

  /** A model among the assets, under the default settings. */
  public static Runner open(Context context, String modelAsset) {
    return open(context, modelAsset, null);
  }

  /** A model and its settings among the assets, with {@link Options#Options(Context)}. */
  public static Runner open(Context context, String modelAsset, String settingsAsset) {
    try (Model model = Model.fromAsset(context, modelAsset)) {
      Settings settings = settingsAsset == null ? null : Settings.fromAsset(context, settingsAsset);
      return open(model, settings, new Options(context));
    }
  }

  /** Null settings are the default ones. */
  public static Runner open(Model model, Settings settings, Options options) {
    if (options.app != null) options.app.reportExits(options.stateDir);
    String key = options.signature == null ? "" : options.signature;
    Runner runner = new Runner(new Session(model, settings, options), key);
    if (options.app != null) options.app.trimWhenAsked(runner);
    return runner;
  }

  /** Gearbox's, such as "1.2.3". */
  public static String version() {
    return Native.decode(Native.version());
  }

  /** Whether runners that are opened later validate and guard where their settings say nothing. */
  public static void enableValidation(boolean enabled) {
    Native.enableValidation(enabled);
  }

  public List<String> getSignatureKeys() {
    List<String> keys = new ArrayList<>();
    synchronized (session) {
      try {
        JSONArray all = new JSONArray(Native.decode(Native.signatureKeys(address())));
        for (int i = 0; i < all.length(); ++i) keys.add(all.getString(i));
      } catch (JSONException impossible) {
        throw new AssertionError(impossible);
      }
    }
    return keys;
  }

  /** Another way into the same model, with the same back end and variables. */
  public Signature signature(String key) {
    synchronized (session) {
      long runner = address();
      Signature known = session.signatures.get(key);
      if (known != null) return known;
      Handle opened = session.adopt(Native.openSignature(runner, Native.encode(key)));
      return new Signature(session, key, opened);
    }
  }

  /** From now on, each run gives the output's value to the input. It starts as zeros. */
  public void carryOver(Tensor output, Tensor input) {
    if (output.session != session || input.session != session) {
      throw GearboxException.invalid("both tensors must belong to this runner");
    }
    synchronized (session) {
      Native.carryOver(output.address(), input.address());
    }
  }

  /** Carries over all outputs and inputs of signatures that have one name, type and shape. */
  public void carryOverByName() {
    synchronized (session) {
      Native.carryOverByName(address());
    }
  }

  /** Returns the variables, and what is carried over, to what they were at first. */
  public void resetState() {
    synchronized (session) {
      Native.resetState(address());
    }
  }

  /** If a better candidate is being set up in the background, waits until it is in use. */
  public void settle() {
    synchronized (session) {
      Native.settle(address());
    }
  }

  /** Waits for a run in progress. It closes the signatures too. */
  @Override
  public void close() {
    session.close();
  }

  private long address() {
    return session.checked(handle.address);
  }

  // The rest may be called during another thread's run, and so cannot take the session's monitor.

  /** Stops a run that has begun, which then throws. */
  public void cancel() {
    try (Borrowed call = new Borrowed()) {
      Native.cancel(call.add(this, handle));
    }
  }

  /** Frees working memory until the next run. Tensors keep their values. */
  public void trimMemory() {
    try (Borrowed call = new Borrowed()) {
      Native.trimMemory(call.add(this, handle));
    }
  }

  /** Changes over between two runs. After a failure the present settings stay. */
  public void replaceSettings(Settings settings) {
    try (Borrowed call = new Borrowed()) {
      Native.replaceSettings(call.add(this, handle), call.add(settings));
    }
  }

  /** Changes the variables of the policy's conditions, which decides again. Null removes one. */
  public void updateAttributes(Map<String, String> attributes) {
    List<byte[]> names = new ArrayList<>();
    List<byte[]> values = new ArrayList<>();
    for (Map.Entry<String, String> attribute : attributes.entrySet()) {
      names.add(Native.encode(attribute.getKey()));
      values.add(Native.encode(attribute.getValue()));
    }
    try (Borrowed call = new Borrowed()) {
      Native.updateAttributes(
          call.add(this, handle), names.toArray(new byte[0][]), values.toArray(new byte[0][]));
    }
  }

  /** What was decided and why, as a JSON object with the fields of {@code gearbox run --json}. */
  public String getRecord() {
    try (Borrowed call = new Borrowed()) {
      return Native.decode(Native.record(call.add(this, handle)));
    }
  }

  /** Adds a value to the events of the experiments that the runner takes part in, if any. */
  public void logMetric(String name, Metric kind, double value) {
    try (Borrowed call = new Borrowed()) {
      Native.logMetric(call.add(this, handle), Native.encode(name), kind.code, value);
    }
  }
}
