package android.os;

public class PowerManager {
  public volatile int thermalStatus;
  public volatile boolean isSaving;

  public int getCurrentThermalStatus() {
    return thermalStatus;
  }

  public boolean isPowerSaveMode() {
    return isSaving;
  }
}
