package dev.gearbox;

import android.content.Context;
import java.io.File;
import java.nio.ByteBuffer;

/**
 * A verified .tflite file, or the only model of a bundle. Any number of runners may share one.
 *
 * <p>Closing it is optional, and leaves its runners working.
 */
public final class Model implements AutoCloseable {
  final Handle handle;

  Model(long address) {
    handle = new Handle(this, Native.MODEL, address);
  }

  /** Maps the file. */
  public static Model fromFile(File file) {
    return new Model(Native.openFile(Native.MODEL, Native.encode(file.getPath())));
  }

  /** Maps the asset, or copies it into memory if the APK holds it compressed. */
  public static Model fromAsset(Context context, String name) {
    return new Model(Sources.openAsset(Native.MODEL, context, name));
  }

  /** The remaining bytes. A direct buffer is used in place, and must not change afterwards. */
  public static Model fromBuffer(ByteBuffer contents) {
    return new Model(Sources.openBuffer(Native.MODEL, contents));
  }

  /** The file's indices of inputs and outputs, in the JSON of the C API's GearboxModelDescribe. */
  public String describe() {
    try (Borrowed call = new Borrowed()) {
      return Native.decode(Native.describe(call.add(this)));
    }
  }

  @Override
  public void close() {
    handle.close();
  }
}
