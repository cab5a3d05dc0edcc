package dev.gearbox;

import android.content.Context;
import android.content.res.AssetFileDescriptor;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;

/** Opens a model or a bundle, as {@code kind} says, from what only Java can read. */
final class Sources {
  private Sources() {}

  static long openBuffer(int kind, ByteBuffer contents) {
    if (contents.isDirect()) return Native.openBuffer(kind, contents.slice());
    ByteBuffer copy = ByteBuffer.allocateDirect(contents.remaining());
    return Native.openBuffer(kind, copy.put(contents.duplicate()));
  }

  static long openAsset(int kind, Context context, String name) {
    try (AssetFileDescriptor asset = context.getAssets().openFd(name)) {
      int descriptor = asset.getParcelFileDescriptor().getFd();
      return Native.openDescriptor(kind, descriptor, asset.getStartOffset(), asset.getLength());
    } catch (IOException compressedOrMissing) {
      return openBuffer(kind, ByteBuffer.wrap(readAsset(context, name)));
    }
  }

  static byte[] readAsset(Context context, String name) {
    try (InputStream stream = context.getAssets().open(name)) {
      ByteArrayOutputStream contents = new ByteArrayOutputStream(stream.available());
      byte[] piece = new byte[1 << 16];
      for (int size; (size = stream.read(piece)) >= 0; ) contents.write(piece, 0, size);
      return contents.toByteArray();
    } catch (IOException cause) {
      throw new GearboxException(
          GearboxException.Kind.UNAVAILABLE, "the asset " + name + " cannot be read: " + cause);
    }
  }
}
