package checks;

import static org.junit.Assert.assertArrayEquals;

import dev.gearbox.*;
import dev.gearbox.lite.Interpreter;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import org.json.JSONArray;
import org.json.JSONObject;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;

/** Runs each case, and leaves its outputs for jvm_check.py to compare with the right ones. */
@RunWith(Parameterized.class)
public class CorpusTest {
  @Parameterized.Parameter public File folder;

  @Parameterized.Parameters(name = "{0}")
  public static Object[] folders() {
    return new File(Fixtures.FOLDER, "corpus").listFiles();
  }

  private Path path(String name) {
    return folder.toPath().resolve(name);
  }

  @Test
  public void runs() throws Exception {
    JSONObject facts = new JSONObject(Files.readString(path("case.json")));
    Options options = new Options().signature(facts.getString("signature"));
    JSONArray shapes = facts.getJSONArray("shapes");
    for (int i = 0; i < shapes.length(); ++i) {
      int[] shape = new int[shapes.getJSONArray(i).length()];
      for (int axis = 0; axis < shape.length; ++axis) {
        shape[axis] = shapes.getJSONArray(i).getInt(axis);
      }
      options.inputShape(i, shape);
    }
    File model = new File(facts.getString("model"));

    try (Runner runner = Runner.open(Model.fromFile(model), null, options);
        Interpreter interpreter =
            new Interpreter(model, new Interpreter.Options().setRunnerOptions(options))) {
      Object[] inputs = new Object[shapes.length()];
      for (int i = 0; i < inputs.length; ++i) {
        byte[] bytes = Files.readAllBytes(path("input_" + i));
        runner.input(i).write(bytes);
        inputs[i] = Fixtures.direct(bytes.length).put(bytes);
      }
      runner.run();
      if (inputs.length > 0) interpreter.runForMultipleInputsOutputs(inputs, Map.of());

      for (int i = 0; i < runner.getOutputs().size(); ++i) {
        Tensor output = runner.output(i);
        Files.write(path("output_" + i), output.readBytes());
        Files.writeString(path("shape_" + i), Arrays.toString(output.getShape()));
        if (inputs.length == 0) continue;
        byte[] same = new byte[interpreter.getOutputTensor(i).numBytes()];
        interpreter.getOutputTensor(i).asReadOnlyBuffer().get(same);
        assertArrayEquals(output.readBytes(), same);
      }
    }
  }
}
