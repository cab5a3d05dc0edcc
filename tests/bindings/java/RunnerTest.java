package checks;

import static checks.Fixtures.*;
import static dev.gearbox.GearboxException.Kind.*;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.Assert.*;

import dev.gearbox.*;
import java.io.File;
import java.nio.ByteBuffer;
import java.nio.ReadOnlyBufferException;
import java.nio.file.Files;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

public class RunnerTest {
  @Rule public final TemporaryFolder scratch = new TemporaryFolder();

  private static void collectGarbage() throws InterruptedException {
    System.gc();
    Thread.sleep(20);
  }

  @Test
  public void describesResizesAndRuns() throws Exception {
    try (Runner runner = open("entries")) {
      Tensor x = runner.input("x");
      assertEquals(DataType.FLOAT32, x.getType());
      assertArrayEquals(new int[] {-1, 3}, x.getDeclaredShape());
      assertArrayEquals(TWICE_X, run(runner, X), 0);
      x.resize(1, 3);
      runner.allocate();
      assertArrayEquals(new int[] {1, 3}, runner.output("y").getShape());
      assertArrayEquals(new float[] {2, 4, 6}, run(runner, 1, 2, 3), 0);
      assertEquals("xnnpack", candidate(runner));
    }
  }

  @Test
  public void runsSignaturesWithStringsAndQuantisedValues() {
    try (Runner runner = open("entries")) {
      assertEquals(List.of("double", "echo", "real"), runner.getSignatureKeys());
      Signature echo = runner.signature("echo");
      String[] words = {"é😀", "a\0b"};
      echo.input(0).writeStrings(words);
      echo.run();
      assertArrayEquals(words, echo.output(0).readStrings());

      Signature real = runner.signature("real");
      real.input(0).write(new byte[] {-7});
      real.run();
      assertArrayEquals(new float[] {-2}, real.input(0).readFloats(), 0);
      assertArrayEquals(new float[] {-2}, real.output(0).readFloats(), 0);
    }
  }

  @Test
  public void aBufferIsTheTensorsMemoryAndOutlivesIt() throws Exception {
    Runner runner = open("entries", null, new Options().inputShape(0, 500_000, 3));
    ByteBuffer input = runner.input(0).getBuffer();
    ByteBuffer output = runner.output(0).getBuffer();
    input.putFloat(4_000_000, 21);
    runner.run();
    assertThrows(ReadOnlyBufferException.class, () -> output.putFloat(0, 1));
    runner.close();
    runner = null;
    collectGarbage();
    assertEquals(21, input.getFloat(4_000_000), 0);
    assertEquals(42, output.getFloat(4_000_000), 0);
  }

  @Test
  public void usesTheAppsBuffers() {
    try (Runner runner = open("entries")) {
      ByteBuffer output = runner.output(0).newBuffer();
      ByteBuffer input = direct(28).position(4);
      input.asFloatBuffer().put(X);
      runner.input(0).bind(input);
      runner.output(0).bind(output);
      runner.run();
      assertEquals(10, output.getFloat(20), 0);
      assertArrayEquals(TWICE_X, runner.output(0).readFloats(), 0);

      runner.output(0).bind(null);
      assertEquals(2, run(runner, 1, 1, 1, 1, 1, 1)[5], 0);
      assertEquals(10, output.getFloat(20), 0);
      assertFails(INVALID, "direct", () -> runner.input(0).bind(ByteBuffer.allocate(24)));
      assertFails(INVALID, "24", () -> runner.input(0).bind(direct(8)));

      runner.input(0).resize(100, 3);
      assertFails(INVALID, "'x'", () -> run(runner, new float[300]));
      runner.input(0).bind(runner.input(0).newBuffer());
      assertEquals(300, run(runner, new float[300]).length);
    }
  }

  @Test
  public void anOutputFollowsADynamicShape() {
    try (Runner runner = open("count_up")) {
      for (int count : new int[] {3, 90_000, 0, 5}) {
        runner.input(0).write(new int[] {count});
        runner.run();
        int[] expected = java.util.stream.IntStream.range(0, count).toArray();
        assertArrayEquals(expected, runner.output(0).readInts());
      }
    }
  }

  @Test
  public void carriesStateOverUntilItIsReset() {
    try (Runner runner = open("accumulator")) {
      runner.carryOver(runner.output("total"), runner.input("before"));
      run(runner, 1, 2);
      assertArrayEquals(new float[] {2, 4}, run(runner, 1, 2), 0);
      runner.resetState();
      assertArrayEquals(new float[] {1, 2}, run(runner, 1, 2), 0);
    }
  }

  @Test
  public void aModelOutlivesItsBufferAndItsBundle() throws Exception {
    byte[] contents = Files.readAllBytes(file("entries").toPath());
    ModelBundle bundle = ModelBundle.fromFile(new File(FOLDER, "bundle.task"));
    assertEquals(List.of("a.tflite", "labels.txt"), bundle.getNames());
    assertEquals("one", new String(bundle.read("labels.txt")));
    Model[] models = {
      bundle.model(null),
      Model.fromBuffer(ByteBuffer.wrap(contents)),
      Model.fromBuffer(direct(contents.length + 1).put((byte) 0).put(contents).position(1)),
      Model.fromBuffer(direct(contents.length).put(contents).flip()),
    };
    bundle.close();
    for (Model model : models) {
      try (Runner runner = Runner.open(model, null, new Options())) {
        model.close();
        collectGarbage();
        assertArrayEquals(TWICE_X, run(runner, X), 0);
      }
    }
  }

  @Test
  public void refusesMistakes() {
    assertFails(UNAVAILABLE, "absent", () -> open("absent"));
    assertFails(INVALID, "NUL", () -> open("entries\0"));
    assertFails(INVALID, "", () -> Model.fromBuffer(direct(0)));
    assertFails(INVALID, "", () -> Model.fromBuffer(direct(64)));
    assertFails(INVALID, "delegat", () -> Settings.fromJson("{\"delegat\": 1}"));
    assertFails(INVALID, "thread", () -> open("entries", null, new Options().set("thread", "2")));
    try (Runner runner = open("entries")) {
      Tensor x = runner.input(0);
      assertFails(INVALID, "takes 6 values, not 2", () -> x.write(new float[2]));
      assertFails(INVALID, "is FLOAT32, not INT32", () -> x.write(new int[6]));
      assertFails(INVALID, "cannot be changed", () -> runner.output(0).write(X));
      assertFails(INVALID, "no 'z'", () -> runner.input("z"));
      assertFails(INVALID, "", () -> x.resize(-1, 3));
      assertFails(OVER_LIMIT, "", () -> x.resize(1 << 30, 3));
      assertThrows(GearboxException.class, () -> runner.signature("absent"));
      assertThrows(GearboxException.class, () -> x.writeStrings("a"));
      assertArrayEquals(TWICE_X, run(runner, X), 0);
    }
  }

  @Test
  public void aRunnerMayBeClosedWhileAnotherThreadUsesIt() throws Exception {
    Runner runner = open("entries");
    Signature echo = runner.signature("echo");
    CompletableFuture<Void> work =
        CompletableFuture.runAsync(
            () -> {
              while (!runner.getRecord().isEmpty()) assertArrayEquals(TWICE_X, run(runner, X), 0);
            });
    Thread.sleep(100);
    runner.close();
    runner.close();
    Throwable cause = assertThrows(ExecutionException.class, work::get).getCause();
    assertEquals("the runner is closed", cause.getMessage());
    assertThrows(IllegalStateException.class, echo::run);
    assertThrows(IllegalStateException.class, echo.input(0)::getShape);
  }

  @Test(timeout = 60_000)
  public void aForgottenRunnerIsClosedEvenIfItsListenerRefersToIt() throws Exception {
    File log = scratch.newFile();
    Runner[] holder = new Runner[1];
    Settings settings = policy("'validation': {'enabled': false},", vendor("log:" + log));
    holder[0] = open("doubling", settings, new Options().listener(listenerThatHolds(holder)));
    assertFalse(Files.readString(log.toPath()).contains("destroy"));
    holder = null;
    while (!Files.readString(log.toPath()).contains("destroy")) collectGarbage();
  }

  private static Listener listenerThatHolds(Object held) {
    return event -> held.hashCode();
  }

  @Test
  public void survivesACrashingOrWrongDelegate() throws Exception {
    for (String fault : List.of("crash:create", "crash:apply", "crash:invoke", "offset:1")) {
      BlockingQueue<Event> events = new LinkedBlockingQueue<>();
      Settings settings = policy("", vendor(fault), XNNPACK);
      try (Runner runner = open("doubling", settings, new Options().listener(events::add))) {
        assertArrayEquals(TWICE_X, run(runner, X), 0);
        assertEquals("xnnpack", candidate(runner));
        Event first = events.poll(30, SECONDS);
        assertEquals("validated vendor", first.getKind() + " " + first.getCandidate());
        assertEquals(fault.startsWith("crash") ? "crashed" : "wrong", first.getOutcome());
      }
    }
  }

  @Test
  public void hearsOfEventsOnGearboxsOwnThreads() throws Exception {
    BlockingQueue<String> chosen = new LinkedBlockingQueue<>();
    Listener listener =
        event -> {
          if (event.getKind().equals("selected")) chosen.add(event.getCandidate());
        };
    Settings settings = policy("'startup': 'INSTANT',", vendor(""), XNNPACK);
    try (Runner runner = open("doubling", settings, new Options().listener(listener))) {
      runner.settle();
      assertArrayEquals(TWICE_X, run(runner, X), 0);
      assertEquals("xnnpack", chosen.poll(30, SECONDS));
      assertEquals("vendor", chosen.poll(30, SECONDS));
    }
  }

  private static int lengthOf(int[] array) {
    return array.length;
  }

  /** The JVM finds a null pointer or a full stack by a fault, which passes Gearbox's handler. */
  @Test
  public void theJvmsOwnFaultsAreNoCrashes() throws Exception {
    StateFolder state = new StateFolder(scratch.getRoot());
    Options options = new Options().stateDir(state.getPath());
    for (int launch = 0; launch < 3; ++launch) {
      try (Runner runner = open("doubling", policy("", vendor(""), XNNPACK), options)) {
        for (int i = 0; i < 1000; ++i) {
          assertArrayEquals(TWICE_X, run(runner, X), 0);
          assertThrows(NullPointerException.class, () -> lengthOf(null));
        }
        assertThrows(StackOverflowError.class, RunnerTest::recurse);
        assertEquals("vendor", candidate(runner));
      }
    }
    assertEquals("[]", state.listQuarantines());
  }

  private static int recurse() {
    return recurse() + 1;
  }

  @Test(timeout = 60_000)
  public void aRunStopsAtItsDeadlineOrWhenItIsCancelled() throws Exception {
    try (Runner runner = open("loop")) {
      runner.input(0).write(new int[] {Integer.MAX_VALUE});
      assertFails(DEADLINE_EXCEEDED, "", () -> runner.run(10, MILLISECONDS));
      CompletableFuture<Void> work =
          CompletableFuture.runAsync(() -> assertFails(CANCELLED, "", runner::run));
      for (; !work.isDone(); Thread.sleep(5)) runner.cancel();
      work.get();
    }
  }

  @Test
  public void attributesAndSettingsDecideAgain() throws Exception {
    String when = "'when': [{'variable': 'app.mode', 'equals': 'low'}]";
    Settings settings = policy("'rules': [{" + when + ", 'deny': ['xnnpack']}],", XNNPACK, PLAIN);
    try (Runner runner = open("doubling", settings, new Options().attribute("app.mode", "low"))) {
      assertEquals("plain", candidate(runner));
      runner.updateAttributes(Collections.singletonMap("app.mode", null));
      assertEquals("xnnpack", candidate(runner));
      runner.replaceSettings(policy("", PLAIN));
      assertEquals("plain", candidate(runner));
    }
  }

  @Test
  public void storesUpdatesAndExportsEvents() throws Exception {
    StateFolder state = new StateFolder(scratch.getRoot());
    Settings shipped = policy("'revision': 1,", XNNPACK);
    String experiment = "'experiments': [{'key': 'trial', 'arms': [{'name': 'a'}, {'name': 'b'}]}],";
    Settings update = policy("'revision': 2," + experiment, PLAIN);
    assertEquals(StateFolder.UpdateResult.STORED, state.storeUpdate(shipped, update, new Options()));
    try (Runner runner = open("entries", shipped, new Options().stateDir(state.getPath()))) {
      assertEquals("plain", candidate(runner));
      run(runner, X);
      runner.logMetric("taps", Runner.Metric.HIGHER_TOTAL, 4);
    }
    String lines = state.exportEvents();
    assertTrue(lines, lines.contains("taps:higher:total"));
    state.acknowledgeEvents(lines);
    assertEquals("", state.exportEvents());
    assertNotEquals("", state.exportUpdateEvents());
  }
}
