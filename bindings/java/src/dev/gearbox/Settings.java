package dev.gearbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import android.content.Context;
import java.io.File;
import java.util.Objects;

/** A policy, TFLiteSettings or ComputeSettings, which has been checked. It never changes. */
public final class Settings {
  final Handle handle;

  private Settings(long address) {
    handle = new Handle(this, Native.SETTINGS, address);
  }

  public static Settings fromJson(String json) {
    return fromBytes(json.getBytes(UTF_8));
  }

  /** JSON or a flatbuffer, which may be signed. */
  public static Settings fromBytes(byte[] contents) {
    return new Settings(Native.parseSettings(Objects.requireNonNull(contents)));
  }

  public static Settings fromFile(File file) {
    return new Settings(Native.openFile(Native.SETTINGS, Native.encode(file.getPath())));
  }

  public static Settings fromAsset(Context context, String name) {
    byte[] contents = Sources.readAsset(context, name);
    try {
      return fromBytes(contents);
    } catch (GearboxException failure) {
      throw new GearboxException(failure.getKind(), name + ": " + failure.getMessage());
    }
  }
}
