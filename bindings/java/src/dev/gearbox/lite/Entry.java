package dev.gearbox.lite;

import dev.gearbox.Runner;
import dev.gearbox.Signature;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

/**
 * The primary subgraph or a signature, with its tensors as LiteRT numbers them.
 *
 * <p>In LiteRT a signature of the primary subgraph has that subgraph's tensors, and apps resize it
 * through them. A runner gives each signature tensors of its own. So such a signature is run here
 * as the primary subgraph.
 */
final class Entry {
  final Signature signature;
  // The primary subgraph's are by position, and a signature's by name.
  final List<Tensor> inputs = new ArrayList<>();
  final List<Tensor> outputs = new ArrayList<>();
  final Map<String, Tensor> namedInputs = new TreeMap<>();
  final Map<String, Tensor> namedOutputs = new TreeMap<>();

  private Entry(Signature signature) {
    this.signature = signature;
  }

  /** {@code model} is from {@link dev.gearbox.Model#describe}. */
  static Entry primary(Runner runner, JSONObject model) throws JSONException {
    Entry entry = new Entry(runner);
    number(runner.getInputs(), model.getJSONArray("inputs"), entry.inputs);
    number(runner.getOutputs(), model.getJSONArray("outputs"), entry.outputs);
    return entry;
  }

  /** Of the primary subgraph's entry. */
  Entry open(String key, JSONObject model) throws JSONException {
    JSONObject definition = model.getJSONObject("signatures").getJSONObject(key);
    JSONObject inputIndices = definition.getJSONObject("inputs");
    JSONObject outputIndices = definition.getJSONObject("outputs");
    Entry shared = new Entry(signature);
    if (definition.getInt("subgraph") == 0
        && pick(inputs, inputIndices, shared.namedInputs)
        && pick(outputs, outputIndices, shared.namedOutputs)) {
      return shared;
    }
    Entry own = new Entry(((Runner) signature).signature(key));
    name(own.signature.getInputs(), inputIndices, own.namedInputs);
    name(own.signature.getOutputs(), outputIndices, own.namedOutputs);
    return own;
  }

  private static void number(List<dev.gearbox.Tensor> tensors, JSONArray indices, List<Tensor> to) {
    for (dev.gearbox.Tensor tensor : tensors) to.add(new Tensor(tensor, indices.optInt(to.size())));
  }

  private static void name(
      List<dev.gearbox.Tensor> tensors, JSONObject indices, Map<String, Tensor> to) {
    for (dev.gearbox.Tensor tensor : tensors) {
      to.put(tensor.getName(), new Tensor(tensor, indices.optInt(tensor.getName())));
    }
  }

  /** False unless each name finds a tensor. */
  private static boolean pick(List<Tensor> tensors, JSONObject indices, Map<String, Tensor> to) {
    for (Iterator<String> names = indices.keys(); names.hasNext(); ) {
      String name = names.next();
      for (Tensor tensor : tensors) {
        if (tensor.index() == indices.optInt(name)) to.put(name, tensor);
      }
    }
    return to.size() == indices.length();
  }
}
