package dev.gearbox;

import android.content.Context;
import java.io.File;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Executor;

/** What a runner is opened with, beside its model and settings. Each method returns this. */
public final class Options {
  private final List<String[]> pairs = new ArrayList<>();
  private final Map<Integer, int[]> inputShapes = new LinkedHashMap<>();
  private final Map<String, Model> variants = new LinkedHashMap<>();
  private final List<byte[][]> samples = new ArrayList<>();
  // Each may be null.
  AndroidApp app;
  String stateDir;
  String signature;
  EventSink sink;

  public Options() {}

  /**
   * Keeps state in {@link StateFolder#of(Context)}, reports why earlier processes ended, follows
   * the device's heat and power, and trims memory when Android asks. The context is not retained.
   */
  public Options(Context context) {
    app = AndroidApp.of(context);
    stateDir(StateFolder.of(context).getPath());
  }

  /** A copy. */
  public Options(Options other) {
    pairs.addAll(other.pairs);
    inputShapes.putAll(other.inputShapes);
    variants.putAll(other.variants);
    samples.addAll(other.samples);
    app = other.app;
    stateDir = other.stateDir;
    signature = other.signature;
    sink = other.sink;
  }

  /** Any key of the C API's GearboxOptionsSet. An unknown one fails when the runner is opened. */
  public Options set(String key, String value) {
    pairs.add(new String[] {key, Objects.requireNonNull(value)});
    if (key.equals("state_dir")) stateDir = value;
    if (key.equals("signature")) signature = value;
    return this;
  }

  /** A folder that is not backed up, for crashes, verdicts, caches and events. */
  public Options stateDir(File folder) {
    return set("state_dir", folder.getPath());
  }

  /** Replaces every thread count in the settings. */
  public Options threads(int count) {
    return set("threads", Integer.toString(count));
  }

  /** Opens this signature, and not the primary subgraph. */
  public Options signature(String key) {
    return set("signature", key);
  }

  /** A variable for a policy's conditions, named as in "app.tier". */
  public Options attribute(String name, String value) {
    if (!name.startsWith("app.")) {
      throw GearboxException.invalid("the attribute '" + name + "' must begin with 'app.'");
    }
    return set(name, value);
  }

  /** Updates must then be signed by this public key, or by another that is added. */
  public Options updateKey(String publicKey) {
    return set("update_key", publicKey);
  }

  /** In place of the model's shape, which spares the back end a resize. */
  public Options inputShape(int position, int... shape) {
    inputShapes.put(position, shape.clone());
    return this;
  }

  /** Adds one run of real data for validation: the remaining bytes of each input, in order. */
  public Options sample(ByteBuffer... inputs) {
    byte[][] copies = new byte[inputs.length][];
    for (int i = 0; i < inputs.length; ++i) {
      copies[i] = new byte[inputs[i].remaining()];
      inputs[i].duplicate().get(copies[i]);
    }
    samples.add(copies);
    return this;
  }

  /** A model with the same inputs and outputs, which a policy may run by this name. */
  public Options variant(String name, Model model) {
    variants.put(name, Objects.requireNonNull(model));
    return this;
  }

  /** It is called on a thread of Gearbox's. */
  public Options listener(Listener listener) {
    return listener(EventSink.DEFAULT_EXECUTOR, listener);
  }

  /** The executor must queue its work, as the main thread's does, and not run it at once. */
  public Options listener(Executor executor, Listener listener) {
    sink = new EventSink(Objects.requireNonNull(executor), Objects.requireNonNull(listener));
    return this;
  }

  /** All but the listener, in a handle that lasts as long as {@code call}. */
  long toNative(Borrowed call) {
    long options = call.adopt(Native.OPTIONS, Native.createOptions());
    if (app != null) Native.setPowerReader(options);
    for (String[] pair : pairs) {
      Native.setOption(options, Native.encode(pair[0]), Native.encode(pair[1]));
    }
    for (Map.Entry<Integer, int[]> shape : inputShapes.entrySet()) {
      Native.setInputShape(options, shape.getKey(), shape.getValue());
    }
    for (Map.Entry<String, Model> variant : variants.entrySet()) {
      Native.addVariant(options, Native.encode(variant.getKey()), call.add(variant.getValue()));
    }
    for (byte[][] sample : samples) Native.addSample(options, sample);
    return options;
  }
}
