package dev.gearbox.lite;

import android.content.Context;
import dev.gearbox.GearboxException;
import dev.gearbox.Model;
import dev.gearbox.Runner;
import dev.gearbox.Settings;
import dev.gearbox.Signature;
import java.io.File;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.json.JSONException;
import org.json.JSONObject;

/**
 * The methods of org.tensorflow.lite.Interpreter, over a {@link Runner}. An app changes its imports
 * from {@code org.tensorflow.lite} to {@code dev.gearbox.lite}.
 *
 * <p>As there, a failure is an IllegalArgumentException, and its cause is the GearboxException. Use
 * it from one thread at a time.
 */
public final class Interpreter implements AutoCloseable {
  /** LiteRT's options. Delegates become a policy's candidates, in order, with the CPU last. */
  public static class Options {
    private static final int MOST_THREADS = 256;

    private final List<Delegate> delegates = new ArrayList<>();
    private int numThreads = -1;
    private boolean usesXnnpack = true;
    private boolean usesNnapi;
    private boolean isCancellable;
    private Settings settings;
    private dev.gearbox.Options runnerOptions =
        new dev.gearbox.Options().listener(Policies.LOG_FALLBACKS);

    public Options() {}

    public Options(Options other) {
      delegates.addAll(other.delegates);
      numThreads = other.numThreads;
      usesXnnpack = other.usesXnnpack;
      usesNnapi = other.usesNnapi;
      isCancellable = other.isCancellable;
      settings = other.settings;
      runnerOptions = other.runnerOptions;
    }

    /** -1 leaves the choice to the settings, and 0 means 1. */
    public Options setNumThreads(int count) {
      numThreads = count;
      return this;
    }

    public int getNumThreads() {
      return numThreads;
    }

    public Options setUseXNNPACK(boolean use) {
      usesXnnpack = use;
      return this;
    }

    public boolean getUseXNNPACK() {
      return usesXnnpack;
    }

    public Options setCancellable(boolean allow) {
      isCancellable = allow;
      return this;
    }

    public boolean isCancellable() {
      return isCancellable;
    }

    public Options addDelegate(Delegate delegate) {
      delegates.add(delegate);
      return this;
    }

    public Options addDelegateFactory(Delegate factory) {
      return addDelegate(factory);
    }

    public List<Delegate> getDelegates() {
      return Collections.unmodifiableList(delegates);
    }

    /** It has no effect, as on a device without NNAPI. */
    public Options setUseNNAPI(boolean use) {
      usesNnapi = use;
      return this;
    }

    public boolean getUseNNAPI() {
      return usesNnapi;
    }

    /** It has no effect. Settings choose the precision. */
    public Options setAllowFp16PrecisionForFp32(boolean allow) {
      return this;
    }

    /** It has no effect. Outputs are always readable. */
    public Options setAllowBufferHandleOutput(boolean allow) {
      return this;
    }

    // LiteRT lacks these three.

    /** A policy or other settings, in place of the delegates. */
    public Options setSettings(Settings settings) {
      this.settings = settings;
      return this;
    }

    public Options setRunnerOptions(dev.gearbox.Options options) {
      runnerOptions = options;
      return this;
    }

    /** As {@link dev.gearbox.Options#Options(Context)}. It replaces the runner's options. */
    public Options setContext(Context context) {
      return setRunnerOptions(new dev.gearbox.Options(context).listener(Policies.LOG_FALLBACKS));
    }

    private Runner open(Model model) {
      dev.gearbox.Options options = new dev.gearbox.Options(runnerOptions);
      if (numThreads >= 0) options.threads(Math.min(Math.max(numThreads, 1), MOST_THREADS));
      return Runner.open(model, toSettings(), options);
    }

    private Settings toSettings() {
      if (settings != null) return settings;
      String path = System.getenv("GEARBOX_SETTINGS");
      if (path != null && !path.isEmpty()) return Settings.fromFile(new File(path));
      return Policies.preferring(delegates, usesXnnpack);
    }
  }

  private final Runner runner;
  private final JSONObject description;
  private final Entry primary;
  private final Map<String, Entry> signatures = new HashMap<>();
  private final boolean isCancellable;
  private volatile boolean isCancelled;
  private long lastRunNanos = -1;

  public Interpreter(File modelFile) {
    this(modelFile, null);
  }

  public Interpreter(File modelFile, Options options) {
    this(modelFile, null, options);
  }

  public Interpreter(ByteBuffer byteBuffer) {
    this(byteBuffer, null);
  }

  /** The whole buffer is the model, wherever its position is. */
  public Interpreter(ByteBuffer byteBuffer, Options options) {
    this(null, (ByteBuffer) byteBuffer.duplicate().clear(), options);
  }

  private Interpreter(File file, ByteBuffer contents, Options options) {
    if (options == null) options = new Options();
    try (Model model = contents == null ? Model.fromFile(file) : Model.fromBuffer(contents)) {
      description = new JSONObject(model.describe());
      runner = options.open(model);
      primary = Entry.primary(runner, description);
    } catch (GearboxException | JSONException failure) {
      throw asLiteRt(failure);
    }
    isCancellable = options.isCancellable;
  }

  /** For what LiteRT lacks, such as the record. */
  public Runner getRunner() {
    return runner;
  }

  public void run(Object input, Object output) {
    runForMultipleInputsOutputs(new Object[] {input}, Collections.singletonMap(0, output));
  }

  /** An input that is an array is resized to its shape. An output that is null is not copied. */
  public void runForMultipleInputsOutputs(Object[] inputs, Map<Integer, Object> outputs) {
    requireArguments(inputs == null ? 0 : inputs.length, outputs);
    try {
      for (int i = 0; i < inputs.length; ++i) fill(getInputTensor(i).tensor, inputs[i]);
      invoke(runner);
      for (Map.Entry<Integer, Object> output : outputs.entrySet()) {
        if (output.getValue() == null) continue;
        Values.read(getOutputTensor(output.getKey()).tensor, output.getValue());
      }
    } catch (GearboxException failure) {
      throw asLiteRt(failure);
    }
  }

  /** For a model with one signature. */
  public void runSignature(Map<String, Object> inputs, Map<String, Object> outputs) {
    runSignature(inputs, outputs, null);
  }

  public void runSignature(Map<String, Object> inputs, Map<String, Object> outputs, String key) {
    requireArguments(inputs == null ? 0 : inputs.size(), outputs);
    Entry entry = signature(key);
    try {
      for (Map.Entry<String, Object> input : inputs.entrySet()) {
        fill(named(entry.namedInputs, input.getKey()).tensor, input.getValue());
      }
      invoke(entry.signature);
      for (Map.Entry<String, Object> output : outputs.entrySet()) {
        if (output.getValue() == null) continue;
        Values.read(named(entry.namedOutputs, output.getKey()).tensor, output.getValue());
      }
    } catch (GearboxException failure) {
      throw asLiteRt(failure);
    }
  }

  public void allocateTensors() {
    allocate(runner);
  }

  public void resizeInput(int index, int[] dims) {
    resizeInput(index, dims, false);
  }

  /** If it is strict, only dimensions that the model declares free may change. */
  public void resizeInput(int index, int[] dims, boolean strict) {
    dev.gearbox.Tensor input = getInputTensor(index).tensor;
    int[] declared = input.getDeclaredShape();
    boolean fits = declared.length == dims.length;
    for (int i = 0; fits && i < dims.length; ++i) fits = declared[i] == -1 || declared[i] == dims[i];
    if (strict && !fits) {
      throw new IllegalArgumentException(
          input + " is declared as " + Arrays.toString(declared) + ", not " + Arrays.toString(dims));
    }
    try {
      input.resize(dims);
    } catch (GearboxException failure) {
      throw asLiteRt(failure);
    }
  }

  public int getInputTensorCount() {
    return runner.getInputs().size();
  }

  public int getOutputTensorCount() {
    return runner.getOutputs().size();
  }

  public int getInputIndex(String name) {
    return positionOf(primary.inputs, name);
  }

  public int getOutputIndex(String name) {
    return positionOf(primary.outputs, name);
  }

  public Tensor getInputTensor(int index) {
    return at(primary.inputs, index);
  }

  public Tensor getOutputTensor(int index) {
    return at(primary.outputs, index);
  }

  /** In alphabetical order. */
  public String[] getSignatureKeys() {
    String[] keys = runner.getSignatureKeys().toArray(new String[0]);
    Arrays.sort(keys);
    return keys;
  }

  public String[] getSignatureInputs(String key) {
    return signature(key).namedInputs.keySet().toArray(new String[0]);
  }

  public String[] getSignatureOutputs(String key) {
    return signature(key).namedOutputs.keySet().toArray(new String[0]);
  }

  public Tensor getInputTensorFromSignature(String name, String key) {
    return named(signature(key).namedInputs, name);
  }

  public Tensor getOutputTensorFromSignature(String name, String key) {
    Entry entry = signature(key);
    allocate(entry.signature);
    return named(entry.namedOutputs, name);
  }

  /** Null before the first run, and after one that failed. */
  public Long getLastNativeInferenceDurationNanoseconds() {
    return lastRunNanos < 0 ? null : lastRunNanos;
  }

  public void resetVariableTensors() {
    runner.resetState();
  }

  /** From any thread. While it is set, runs fail. It needs {@link Options#setCancellable}. */
  public void setCancelled(boolean cancelled) {
    if (!isCancellable) throw new IllegalStateException("the options did not make it cancellable");
    isCancelled = cancelled;
    if (cancelled) runner.cancel();
  }

  @Override
  public void close() {
    runner.close();
  }

  private void invoke(Signature signature) {
    lastRunNanos = -1;
    if (isCancelled) throw new IllegalArgumentException("the interpreter is cancelled");
    long start = System.nanoTime();
    if (isCancellable) {
      signature.run(Long.MAX_VALUE, TimeUnit.NANOSECONDS);
    } else {
      signature.run();
    }
    lastRunNanos = System.nanoTime() - start;
  }

  /** A null key means the only signature. */
  private Entry signature(String key) {
    if (signatures.containsKey(key)) return signatures.get(key);
    List<String> keys = runner.getSignatureKeys();
    if (key == null ? keys.size() != 1 : !keys.contains(key)) {
      throw new IllegalArgumentException("the signatures are " + keys + ", and not " + key);
    }
    try {
      signatures.put(key, primary.open(key == null ? keys.get(0) : key, description));
    } catch (GearboxException | JSONException failure) {
      throw asLiteRt(failure);
    }
    return signatures.get(key);
  }

  private static void allocate(Signature signature) {
    try {
      signature.allocate();
    } catch (GearboxException failure) {
      throw new IllegalStateException(failure.getMessage(), failure);
    }
  }

  private static void fill(dev.gearbox.Tensor input, Object value) {
    int[] shape = Values.shapeOf(value, input);
    if (shape != null && !Arrays.equals(shape, input.getShape())) input.resize(shape);
    Values.write(value, input);
  }

  private static void requireArguments(int inputCount, Object outputs) {
    if (inputCount == 0) throw new IllegalArgumentException("there must be an input");
    if (outputs == null) throw new IllegalArgumentException("the outputs are null");
  }

  private static Tensor at(List<Tensor> tensors, int index) {
    if (index >= 0 && index < tensors.size()) return tensors.get(index);
    throw new IllegalArgumentException("there is no tensor " + index + " among " + tensors);
  }

  private static Tensor named(Map<String, Tensor> tensors, String name) {
    if (name != null && tensors.containsKey(name)) return tensors.get(name);
    throw new IllegalArgumentException("there is no '" + name + "' among " + tensors.keySet());
  }

  private static int positionOf(List<Tensor> tensors, String name) {
    for (int i = 0; i < tensors.size(); ++i) {
      if (tensors.get(i).name().equals(name)) return i;
    }
    throw new IllegalArgumentException("there is no '" + name + "' among " + tensors);
  }

  private static IllegalArgumentException asLiteRt(Exception failure) {
    return new IllegalArgumentException(failure.getMessage(), failure);
  }
}
