package android.content;

import android.app.ActivityManager;
import android.content.res.AssetManager;
import android.os.PowerManager;
import java.io.File;
import java.util.ArrayList;
import java.util.List;

/** This folder has stand-ins for the classes of Android that the library calls. */
public class Context {
  public final ActivityManager activities = new ActivityManager();
  public final PowerManager power = new PowerManager();
  public final Intent battery = new Intent();
  public final List<ComponentCallbacks> callbacks = new ArrayList<>();
  public File assets;
  public File noBackupFiles;

  public Context getApplicationContext() {
    return this;
  }

  public AssetManager getAssets() {
    return new AssetManager(assets);
  }

  public File getNoBackupFilesDir() {
    return noBackupFiles;
  }

  public Object getSystemService(String name) {
    return name.equals("activity") ? activities : name.equals("power") ? power : null;
  }

  public void registerComponentCallbacks(ComponentCallbacks added) {
    callbacks.add(added);
  }

  public Intent registerReceiver(BroadcastReceiver receiver, IntentFilter filter) {
    return filter.action().equals("android.intent.action.BATTERY_CHANGED") ? battery : null;
  }
}
