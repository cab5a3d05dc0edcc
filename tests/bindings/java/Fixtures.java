package checks;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import dev.gearbox.GearboxException;
import dev.gearbox.Model;
import dev.gearbox.Options;
import dev.gearbox.Runner;
import dev.gearbox.Settings;
import java.io.File;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.json.JSONException;
import org.json.JSONObject;
import org.junit.function.ThrowingRunnable;

/** jvm_check.py writes the files, and ../support.py describes the models. */
final class Fixtures {
  static final File FOLDER = new File(System.getProperty("fixtures"));
  static final float[] X = {0, 1, 2, 3, 4, 5};
  static final float[] TWICE_X = {0, 2, 4, 6, 8, 10};
  static final String XNNPACK = "{'name': 'xnnpack', 'tflite_settings': {'delegate': 'XNNPACK'}}";
  static final String PLAIN =
      "{'name': 'plain', 'tflite_settings': {'disable_default_delegates': true}}";

  static File file(String model) {
    return new File(FOLDER, model + ".tflite");
  }

  static Runner open(String model) {
    return open(model, null, new Options());
  }

  static Runner open(String model, Settings settings, Options options) {
    return Runner.open(Model.fromFile(file(model)), settings, options);
  }

  /** With ' for ". */
  static Settings policy(String fields, String... candidates) {
    String list = "'candidates': [" + String.join(",", candidates) + "]";
    return Settings.fromJson(("{'policy_version': 1, " + fields + list + "}").replace('\'', '"'));
  }

  static String vendor(String options) {
    File library = new File(FOLDER, "libvendor.so");
    return "{'name': 'vendor', 'external': {'path': '%s', 'options': '%s'}}"
        .formatted(library, options);
  }

  static String candidate(Runner runner) throws JSONException {
    return new JSONObject(runner.getRecord()).getString("candidate");
  }

  static float[] run(Runner runner, float... input) {
    runner.input(0).write(input);
    runner.run();
    return runner.output(0).readFloats();
  }

  static ByteBuffer direct(int bytes) {
    return ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder());
  }

  static void assertFails(GearboxException.Kind kind, String words, ThrowingRunnable call) {
    GearboxException failure = assertThrows(GearboxException.class, call);
    assertTrue(failure.getMessage(), failure.getMessage().contains(words));
    assertEquals(kind, failure.getKind());
  }
}
