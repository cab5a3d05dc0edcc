package dev.gearbox;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * One way into a model: its primary subgraph, or a signature. Fill the inputs, run, and read the
 * outputs. Inputs keep their values from run to run.
 *
 * <p>Calls from several threads take turns. Threads that share a runner must themselves keep each
 * one's writes, run and reads together.
 */
public class Signature {
  final Session session;
  final Handle handle;
  private final List<Tensor> inputs;
  private final List<Tensor> outputs;

  Signature(Session session, String key, Handle handle) {
    this.session = session;
    this.handle = handle;
    inputs = tensors(true);
    outputs = tensors(false);
    session.signatures.put(key, this);
  }

  private List<Tensor> tensors(boolean areInputs) {
    List<Tensor> tensors = new ArrayList<>();
    for (long tensor; (tensor = Native.tensor(handle.address, areInputs, tensors.size())) != 0; ) {
      tensors.add(new Tensor(session, tensor, areInputs));
    }
    return Collections.unmodifiableList(tensors);
  }

  /** In the model's order. A signature's are in alphabetical order. */
  public final List<Tensor> getInputs() {
    return inputs;
  }

  public final List<Tensor> getOutputs() {
    return outputs;
  }

  public final Tensor input(int position) {
    return inputs.get(position);
  }

  public final Tensor output(int position) {
    return outputs.get(position);
  }

  public final Tensor input(String name) {
    return find(inputs, name);
  }

  public final Tensor output(String name) {
    return find(outputs, name);
  }

  private static Tensor find(List<Tensor> tensors, String name) {
    for (Tensor tensor : tensors) {
      if (tensor.getName().equals(name)) return tensor;
    }
    throw GearboxException.invalid("there is no '" + name + "' among " + tensors);
  }

  /** If the back end fails and the settings allow it, the outputs are the next one's answer. */
  public final void run() {
    synchronized (session) {
      Native.run(session.checked(handle.address));
    }
  }

  /** A run that can be cancelled whatever the model, and that is stopped after this time. */
  public final void run(long timeout, TimeUnit unit) {
    synchronized (session) {
      Native.runWithTimeout(session.checked(handle.address), Math.max(0, unit.toMicros(timeout)));
    }
  }

  /** Prepares for resized inputs and sizes the outputs, which a run would otherwise do. */
  public final void allocate() {
    synchronized (session) {
      Native.allocate(session.checked(handle.address));
    }
  }
}
