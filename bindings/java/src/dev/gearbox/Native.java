package dev.gearbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;

/** The C API, through ../native/jni.cc. A failure is thrown as a GearboxException. */
final class Native {
  // The kinds of handle.
  static final int MODEL = 0;
  static final int BUNDLE = 1;
  static final int SETTINGS = 2;
  static final int OPTIONS = 3;
  static final int RUNNER = 4;
  static final int MEMORY = 5;
  static final int LISTENER = 6;

  static {
    try {
      System.loadLibrary("gearbox_jni");
    } catch (UnsatisfiedLinkError cause) {
      throw (Error)
          new UnsatisfiedLinkError(
                  "Gearbox's native libraries cannot be loaded. Was its AAR made with an NDK, and"
                      + " for this processor? "
                      + cause.getMessage())
              .initCause(cause);
    }
  }

  private Native() {}

  /** Null stays null. */
  static byte[] encode(String text) {
    if (text == null) return null;
    if (text.indexOf('\0') >= 0) throw GearboxException.invalid("'" + text + "' holds a NUL");
    return (text + '\0').getBytes(UTF_8);
  }

  static String decode(byte[] bytes) {
    return new String(bytes, UTF_8);
  }

  // The native code calls these three.

  private static void raise(int code, byte[] message) {
    throw new GearboxException(GearboxException.Kind.of(code), decode(message));
  }

  private static void post(Object sink, byte[] event) {
    ((EventSink) sink).post(decode(event));
  }

  private static int readPower(byte[] variable) {
    return AndroidApp.current().readPower(decode(variable));
  }

  static native byte[] version();

  static native void delete(int kind, long handle);

  static native void enableValidation(boolean enabled);

  static native long openFile(int kind, byte[] path);

  static native long openDescriptor(int kind, int descriptor, long offset, long length);

  static native long openBuffer(int kind, ByteBuffer direct);

  static native byte[] describe(long model);

  static native long parseSettings(byte[] contents);

  /** Null past the last. */
  static native byte[] bundleFileName(long bundle, int position);

  static native long bundleFileSize(long bundle, int position);

  static native void bundleRead(long bundle, byte[] name, byte[] into);

  static native long bundleModel(long bundle, byte[] name);

  static native long createOptions();

  static native void setOption(long options, byte[] key, byte[] value);

  static native void setInputShape(long options, int position, int[] shape);

  static native void addSample(long options, byte[][] inputs);

  static native void addVariant(long options, byte[] name, long model);

  static native void setPowerReader(long options);

  /** Gives a handle that must outlast the runner. */
  static native long setListener(long options, Object sink);

  static native long open(long model, long settings, long options);

  static native long openSignature(long runner, byte[] key);

  static native byte[] signatureKeys(long runner);

  static native void run(long runner);

  static native void runWithTimeout(long runner, long microseconds);

  static native void allocate(long runner);

  static native void cancel(long runner);

  static native void trimMemory(long runner);

  static native void carryOverByName(long runner);

  static native void resetState(long runner);

  static native void settle(long runner);

  static native void replaceSettings(long runner, long settings);

  static native void updateAttributes(long runner, byte[][] names, byte[][] values);

  static native byte[] record(long runner);

  static native void logMetric(long runner, byte[] name, int kind, double value);

  /** 0 past the last. */
  static native long tensor(long runner, boolean isInput, int position);

  static native byte[] name(long tensor);

  static native int type(long tensor);

  static native float scale(long tensor);

  static native int zeroPoint(long tensor);

  static native int[] shape(long tensor, boolean isDeclared);

  static native long data(long tensor);

  static native long byteSize(long tensor);

  static native long holdData(long tensor);

  static native ByteBuffer wrap(long data, long size);

  static native long addressOf(ByteBuffer direct);

  static native void bind(long tensor, long data, long capacity);

  static native void resize(long tensor, int[] shape);

  static native void carryOver(long output, long input);

  static native void writeStrings(long tensor, byte[][] values);

  static native void readStrings(long tensor, byte[][] into);

  static native byte[] exportEvents(byte[] folder, boolean ofUpdates);

  static native void acknowledgeEvents(byte[] folder, byte[] lines);

  static native int storeUpdate(long shipped, long update, long options);

  static native byte[] listQuarantines(byte[] folder);

  static native void clearQuarantines(byte[] folder, byte[] candidate);

  static native void reportExit(byte[] folder, int processId, int reason);
}
