package checks;

import static checks.Fixtures.*;
import static dev.gearbox.GearboxException.Kind.*;
import static org.junit.Assert.*;

import android.app.ApplicationExitInfo;
import android.content.ComponentCallbacks2;
import android.content.Context;
import dev.gearbox.*;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** What the library does by itself with a Context. A process has one application. */
public class ContextTest {
  private static final Context APP = new Context();
  private static final int REASON_CRASH_NATIVE = 5;
  private static final int REASON_USER_REQUESTED = 10;

  @Rule public final TemporaryFolder data = new TemporaryFolder();

  @Before
  public void install() {
    APP.assets = FOLDER;
    APP.noBackupFiles = data.getRoot();
  }

  @Test
  public void opensAssetsWhetherOrNotTheyAreCompressed() throws Exception {
    for (String model : List.of("entries.tflite", "bundle.task")) {
      try (Runner runner = Runner.open(APP, model, "plain.json")) {
        assertArrayEquals(TWICE_X, run(runner, X), 0);
        assertEquals("plain", candidate(runner));
      }
    }
    assertFails(UNAVAILABLE, "absent.tflite", () -> Runner.open(APP, "absent.tflite"));
    assertFails(INVALID, "bundle.task: ", () -> Settings.fromAsset(APP, "bundle.task"));
  }

  @Test
  public void keepsVerdictsInTheFolderThatIsNotBackedUp() throws Exception {
    File log = data.newFile();
    Settings settings = policy("", vendor("crash:apply;log:" + log), XNNPACK);
    open("doubling", settings, new Options(APP)).close();
    assertNotEquals(0, new File(data.getRoot(), "gearbox").list().length);
    assertTrue(log.delete());
    open("doubling", settings, new Options(APP)).close();
    assertFalse(log.exists());
  }

  @Test
  public void followsHeatAndPower() throws Exception {
    String rules =
        """
        'rules': [
          {'when': [{'variable': 'gearbox.thermal_status', 'at_least': '3'}], 'deny': ['xnnpack']},
          {'when': [{'variable': 'gearbox.power_saving', 'equals': 'true'}], 'deny': ['xnnpack']},
          {'when': [{'variable': 'gearbox.on_battery', 'equals': 'true'},
                    {'variable': 'gearbox.battery_percent', 'at_most': '10'}], 'deny': ['xnnpack']}],
        """;
    List<Runnable> changes =
        List.of(
            () -> APP.power.thermalStatus = 4,
            () -> APP.power.isSaving = true,
            () -> APP.battery.extras.putAll(Map.of("level", 20, "scale", 255)));
    for (Runnable change : changes) {
      APP.power.thermalStatus = 0;
      APP.power.isSaving = false;
      APP.battery.extras.putAll(Map.of("plugged", 0, "level", 20, "scale", 100));
      try (Runner runner = open("entries", policy(rules, XNNPACK, PLAIN), new Options(APP))) {
        assertEquals("xnnpack", candidate(runner));
        change.run();
        runner.settle();
        assertEquals("plain", candidate(runner));
      }
    }
  }

  private static long residentMegabytes() throws Exception {
    return Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]) / 256;
  }

  @Test(timeout = 60_000)
  public void trimsMemoryWhenAndroidAsks() throws Exception {
    Runner.open(APP, "entries.tflite").close();
    try (Runner runner = Runner.open(APP, "hungry.tflite")) {
      float[] answer = run(runner, 1);
      long before = residentMegabytes();
      assertEquals(1, APP.callbacks.size());
      ((ComponentCallbacks2) APP.callbacks.get(0))
          .onTrimMemory(ComponentCallbacks2.TRIM_MEMORY_BACKGROUND);
      while (residentMegabytes() > before - 50) Thread.sleep(10);
      assertArrayEquals(answer, run(runner, 1), 0);
    }
  }

  /** An earlier process of the app. Its delegate's log is a pipe, so it waits there for ever. */
  public static void main(String[] folder) {
    APP.noBackupFiles = new File(folder[0]);
    String waiting = vendor("log:" + folder[0] + "/log");
    open("doubling", policy("'validation': {'enabled': false},", waiting), new Options(APP));
  }

  private String quarantinesAfterTwoExits(int reason) throws Exception {
    APP.noBackupFiles = data.newFolder();
    File log = new File(APP.noBackupFiles, "log");
    assertEquals(0, new ProcessBuilder("mkfifo", log.getPath()).start().waitFor());
    for (int launch = 0; launch < 2; ++launch) {
      Process earlier =
          new ProcessBuilder("java", getClass().getName(), log.getParent()).inheritIO().start();
      try {
        Path maps = Path.of("/proc/" + earlier.pid() + "/maps");
        while (!Files.readString(maps).contains("libvendor.so")) Thread.sleep(10);
      } finally {
        earlier.destroyForcibly().waitFor();
      }
      APP.activities.exits.add(new ApplicationExitInfo((int) earlier.pid(), reason));
    }
    Runner.open(APP, "entries.tflite").close();
    return StateFolder.of(APP).listQuarantines();
  }

  @Test(timeout = 120_000)
  public void reportsWhyEarlierProcessesEnded() throws Exception {
    assertEquals("[]", quarantinesAfterTwoExits(REASON_USER_REQUESTED));
    assertTrue(quarantinesAfterTwoExits(REASON_CRASH_NATIVE).contains("vendor"));
  }
}
