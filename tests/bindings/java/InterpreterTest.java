package checks;

import static checks.Fixtures.*;
import static org.junit.Assert.*;

import dev.gearbox.lite.*;
import dev.gearbox.lite.gpu.CompatibilityList;
import dev.gearbox.lite.gpu.GpuDelegate;
import dev.gearbox.lite.nnapi.NnApiDelegate;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.file.Files;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.Test;

/** LiteRT's Java API, as its apps call it. */
public class InterpreterTest {
  private static void assertDoubles(Interpreter interpreter) {
    float[][] output = new float[1][3];
    interpreter.run(new float[][] {{1, 2, 3}}, output);
    assertArrayEquals(new float[][] {{2, 4, 6}}, output);
  }

  @Test
  public void resizesToAnArraysShape() throws Exception {
    byte[] model = Files.readAllBytes(file("entries").toPath());
    try (Interpreter interpreter = new Interpreter(direct(model.length).put(model))) {
      assertNull(interpreter.getLastNativeInferenceDurationNanoseconds());
      assertDoubles(interpreter);
      assertTrue(interpreter.getLastNativeInferenceDurationNanoseconds() >= 0);
      Tensor output = interpreter.getOutputTensor(interpreter.getOutputIndex("y"));
      assertArrayEquals(new int[] {1, 3}, output.shape());
      assertEquals(DataType.FLOAT32, output.dataType());
      assertEquals(12, output.numBytes());
      assertEquals(6, output.asReadOnlyBuffer().getFloat(8), 0);
    }
  }

  @Test
  public void takesADirectBufferWholeAndMovesTheOthers() {
    try (Interpreter interpreter = new Interpreter(file("entries"))) {
      ByteBuffer filled = direct(24);
      for (float value : X) filled.putFloat(value);
      FloatBuffer onHeap = FloatBuffer.wrap(X);
      for (Object input : new Object[] {filled, onHeap}) {
        FloatBuffer output = FloatBuffer.allocate(6);
        interpreter.run(input, output);
        assertArrayEquals(TWICE_X, output.array(), 0);
        assertEquals(6, output.position());
      }
      assertEquals(6, onHeap.position());
    }
  }

  @Test
  public void runsSignatures() {
    try (Interpreter interpreter = new Interpreter(file("entries"))) {
      assertArrayEquals(new String[] {"words"}, interpreter.getSignatureInputs("echo"));
      String[] words = {"a", "é"};
      String[] echoed = new String[2];
      interpreter.runSignature(Map.of("words", words), Map.of("echoed", echoed), "echo");
      assertArrayEquals(words, echoed);
      Tensor stored = interpreter.getInputTensorFromSignature("stored", "real");
      assertEquals(-3, stored.quantizationParams().getZeroPoint());

      // The first signature has the primary subgraph's tensors.
      interpreter.resizeInput(0, new int[] {1, 3});
      FloatBuffer x = FloatBuffer.wrap(new float[] {1, 2, 3});
      interpreter.runSignature(Map.of("x", x), Map.of(), "double");
      assertEquals(6, interpreter.getOutputTensor(0).asReadOnlyBuffer().getFloat(8), 0);
      assertEquals(1, interpreter.getOutputTensorFromSignature("y", "double").index());
    }
  }

  @Test
  public void takesAScalar() {
    try (Interpreter interpreter = new Interpreter(file("count_up"))) {
      int[] output = new int[3];
      interpreter.run(3, output);
      assertArrayEquals(new int[] {0, 1, 2}, output);
    }
  }

  @Test
  public void refusesMistakesWithLiteRtsExceptions() {
    assertThrows(IllegalArgumentException.class, () -> new Interpreter(file("absent")));
    Interpreter interpreter = new Interpreter(file("entries"));
    Object[] badInputs = {
      null, new int[2][3], new float[][] {{1, 2, 3}, {4}}, direct(20), IntBuffer.allocate(6), "text"
    };
    for (Object input : badInputs) {
      assertThrows(IllegalArgumentException.class, () -> interpreter.run(input, null));
    }
    for (Object output : new Object[] {new float[6], new int[2][3], direct(20)}) {
      assertThrows(IllegalArgumentException.class, () -> interpreter.run(new float[2][3], output));
    }
    assertThrows(IllegalArgumentException.class, () -> interpreter.getInputTensor(1));
    assertThrows(
        IllegalArgumentException.class, () -> interpreter.resizeInput(0, new int[] {2, 4}, true));
    assertThrows(IllegalStateException.class, () -> interpreter.setCancelled(true));
    assertDoubles(interpreter);
    interpreter.close();
    assertThrows(IllegalStateException.class, () -> assertDoubles(interpreter));
  }

  @Test
  public void fallsBackPastDelegatesThatTheDeviceLacks() throws Exception {
    GpuDelegate.Options gpu = new CompatibilityList().getBestOptionsForThisDevice();
    gpu.setForceBackend(GpuDelegate.Options.GpuBackend.OPENGL);
    Interpreter.Options options = new Interpreter.Options().setNumThreads(2).setUseNNAPI(true);
    options.addDelegate(new GpuDelegate(gpu)).addDelegate(new GpuDelegate(gpu));
    options.addDelegate(new NnApiDelegate());
    for (boolean usesXnnpack : new boolean[] {true, false}) {
      options.setUseXNNPACK(usesXnnpack);
      try (Interpreter interpreter = new Interpreter(file("entries"), options)) {
        assertDoubles(interpreter);
        assertEquals(usesXnnpack ? "xnnpack" : "cpu", candidate(interpreter.getRunner()));
      }
    }
  }

  @Test
  public void survivesACrashingDelegate() throws Exception {
    Interpreter.Options options = new Interpreter.Options();
    options.setSettings(policy("", vendor("crash:invoke"), XNNPACK));
    try (Interpreter interpreter = new Interpreter(file("doubling"), options)) {
      assertDoubles(interpreter);
      assertTrue(interpreter.getRunner().getRecord().contains("\"crashed\""));
    }
  }

  @Test(timeout = 60_000)
  public void staysCancelledUntilItIsTold() throws Exception {
    Interpreter.Options options = new Interpreter.Options().setCancellable(true);
    try (Interpreter interpreter = new Interpreter(file("loop"), options)) {
      Runnable fails =
          () ->
              assertThrows(
                  IllegalArgumentException.class, () -> interpreter.run(Integer.MAX_VALUE, null));
      CompletableFuture<Void> work = CompletableFuture.runAsync(fails);
      for (; !work.isDone(); Thread.sleep(5)) interpreter.setCancelled(true);
      work.get();
      fails.run();
      interpreter.setCancelled(false);
      IntBuffer count = IntBuffer.allocate(1);
      interpreter.run(5, count);
      assertEquals(5, count.get(0));
    }
  }
}
