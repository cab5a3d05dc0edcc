package dev.gearbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** An input or an output. It belongs to the runner, so a change of back end leaves it as it is. */
public final class Tensor {
  // The C API's kGearboxBufferAlignment and kGearboxBufferPadding.
  private static final int ALIGNMENT = 16;
  private static final int PADDING = 64;

  final Session session;
  private final long address;
  private final boolean isInput;
  private final String name;
  private final DataType type;
  private final float scale;
  private final int zeroPoint;
  // The app's buffer, if there is one.
  private ByteBuffer bound;
  // The runner's own memory, as it was when it was last asked for.
  private ByteBuffer own;
  private long ownData;

  Tensor(Session session, long address, boolean isInput) {
    this.session = session;
    this.address = address;
    this.isInput = isInput;
    name = Native.decode(Native.name(address));
    type = DataType.values()[Native.type(address)];
    scale = Native.scale(address);
    zeroPoint = Native.zeroPoint(address);
  }

  /** Needs the session's monitor. */
  long address() {
    return session.checked(address);
  }

  public String getName() {
    return name;
  }

  public DataType getType() {
    return type;
  }

  /** A real value is {@code scale * (stored - zeroPoint)}, unless the scale is 0. */
  public float getScale() {
    return scale;
  }

  public int getZeroPoint() {
    return zeroPoint;
  }

  /** An output's follows a resized input at the next allocation or run. */
  public int[] getShape() {
    synchronized (session) {
      return Native.shape(address(), false);
    }
  }

  /** With -1 for each dimension that the model declares free. */
  public int[] getDeclaredShape() {
    synchronized (session) {
      return Native.shape(address(), true);
    }
  }

  public long getElementCount() {
    long count = 1;
    for (int size : getShape()) count *= size;
    return count;
  }

  /** The input has its new size at once, and is to be filled again. */
  public void resize(int... shape) {
    int[] dims = shape.clone();
    synchronized (session) {
      Native.resize(address(), dims);
    }
  }

  /**
   * The tensor's memory, as a new view in the native byte order. An output's is read-only.
   *
   * <p>Ask again after a resize, and after each run if the shape depends on the data or the tensor
   * is carried over. An older view is safe to use, but may no longer be the tensor.
   */
  public ByteBuffer getBuffer() {
    synchronized (session) {
      ByteBuffer memory = memory();
      return (isInput ? memory : memory.asReadOnlyBuffer()).order(ByteOrder.nativeOrder());
    }
  }

  /**
   * Makes a direct buffer the tensor's memory, from its position on, until another is bound. Null
   * returns to the runner's own. A run makes no copy if the buffer is from {@link #newBuffer}.
   */
  public void bind(ByteBuffer buffer) {
    if (buffer != null && (!buffer.isDirect() || buffer.isReadOnly())) {
      throw GearboxException.invalid(this + " can be bound only to a direct, writable buffer");
    }
    ByteBuffer rest = null;
    if (buffer != null) {
      rest = buffer.duplicate();
      rest.limit(rest.capacity());
      rest = rest.slice();
    }
    synchronized (session) {
      long data = rest == null ? 0 : Native.addressOf(rest);
      Native.bind(address(), data, rest == null ? 0 : rest.capacity());
      bound = rest;
    }
  }

  /** A buffer for {@link #bind} whose limit is the tensor's size, with alignment and padding. */
  public ByteBuffer newBuffer() {
    int size = getBuffer().capacity();
    ByteBuffer space = ByteBuffer.allocateDirect(size + ALIGNMENT + PADDING);
    space.position((int) (-Native.addressOf(space) & (ALIGNMENT - 1)));
    ByteBuffer buffer = space.slice().order(ByteOrder.nativeOrder());
    buffer.limit(size);
    return buffer;
  }

  /** Copies the remaining bytes in, whatever the type. The buffer's position does not change. */
  public void write(ByteBuffer bytes) {
    synchronized (session) {
      toWrite(type, bytes.remaining(), 1).put(bytes.duplicate());
    }
  }

  /** Copies the bytes in, whatever the type. */
  public void write(byte[] bytes) {
    write(ByteBuffer.wrap(bytes));
  }

  public void write(float[] values) {
    synchronized (session) {
      toWrite(DataType.FLOAT32, values.length, 4).asFloatBuffer().put(values);
    }
  }

  public void write(int[] values) {
    synchronized (session) {
      toWrite(DataType.INT32, values.length, 4).asIntBuffer().put(values);
    }
  }

  public void write(long[] values) {
    synchronized (session) {
      toWrite(DataType.INT64, values.length, 8).asLongBuffer().put(values);
    }
  }

  /** One for each element, stored as UTF-8. */
  public void writeStrings(String... values) {
    byte[][] encoded = new byte[values.length][];
    for (int i = 0; i < values.length; ++i) encoded[i] = values[i].getBytes(UTF_8);
    writeByteStrings(encoded);
  }

  public void writeByteStrings(byte[]... values) {
    byte[][] strings = values.clone();
    synchronized (session) {
      Native.writeStrings(address(), strings);
    }
  }

  /** A copy of the bytes, whatever the type. */
  public byte[] readBytes() {
    synchronized (session) {
      ByteBuffer memory = memory();
      byte[] bytes = new byte[memory.capacity()];
      memory.get(bytes);
      return bytes;
    }
  }

  /** A copy of the real values, of a float32 tensor or of a quantised one of 8 bits. */
  public float[] readFloats() {
    if (scale != 0 && (type == DataType.INT8 || type == DataType.UINT8)) {
      byte[] stored = readBytes();
      int mask = type == DataType.UINT8 ? 0xff : -1;
      float[] values = new float[stored.length];
      for (int i = 0; i < values.length; ++i) values[i] = scale * ((stored[i] & mask) - zeroPoint);
      return values;
    }
    synchronized (session) {
      ByteBuffer memory = memoryOf(DataType.FLOAT32);
      float[] values = new float[memory.capacity() / 4];
      memory.asFloatBuffer().get(values);
      return values;
    }
  }

  public int[] readInts() {
    synchronized (session) {
      ByteBuffer memory = memoryOf(DataType.INT32);
      int[] values = new int[memory.capacity() / 4];
      memory.asIntBuffer().get(values);
      return values;
    }
  }

  public long[] readLongs() {
    synchronized (session) {
      ByteBuffer memory = memoryOf(DataType.INT64);
      long[] values = new long[memory.capacity() / 8];
      memory.asLongBuffer().get(values);
      return values;
    }
  }

  public String[] readStrings() {
    byte[][] encoded = readByteStrings();
    String[] values = new String[encoded.length];
    for (int i = 0; i < values.length; ++i) values[i] = Native.decode(encoded[i]);
    return values;
  }

  public byte[][] readByteStrings() {
    requireType(DataType.STRING);
    synchronized (session) {
      byte[][] values = new byte[(int) getElementCount()][];
      Native.readStrings(address(), values);
      return values;
    }
  }

  @Override
  public String toString() {
    return (isInput ? "input '" : "output '") + name + "'";
  }

  private void requireType(DataType wanted) {
    if (type != wanted) throw GearboxException.invalid(this + " is " + type + ", not " + wanted);
  }

  // The rest needs the session's monitor.

  private ByteBuffer memoryOf(DataType wanted) {
    requireType(wanted);
    return memory();
  }

  private ByteBuffer toWrite(DataType wanted, int count, int bytesEach) {
    if (!isInput) throw GearboxException.invalid(this + " cannot be changed");
    ByteBuffer memory = memoryOf(wanted);
    if (memory.capacity() != (long) count * bytesEach) {
      String unit = bytesEach == 1 ? " bytes, not " : " values, not ";
      String shape = Arrays.toString(getShape());
      throw GearboxException.invalid(
          this + " has the shape " + shape + " and takes " + memory.capacity() / bytesEach + unit
              + count);
    }
    return memory;
  }

  private ByteBuffer memory() {
    if (type == DataType.STRING) throw GearboxException.invalid(this + " holds strings");
    long size = Native.byteSize(address());
    if (size > Integer.MAX_VALUE - ALIGNMENT - PADDING) {
      throw new GearboxException(GearboxException.Kind.OVER_LIMIT, this + " is over 2 GiB");
    }
    if (size == 0) return ByteBuffer.allocateDirect(0);
    long data = Native.data(address);
    if (bound != null && data == Native.addressOf(bound)) {
      ByteBuffer view = bound.duplicate();
      view.limit((int) size);
      return view.slice().order(ByteOrder.nativeOrder());
    }
    if (own == null || data != ownData || size != own.capacity()) {
      own = Native.wrap(data, size);
      ownData = data;
      // Views keep the buffer that they were made from, and that keeps the memory.
      new Handle(own, Native.MEMORY, Native.holdData(address));
    }
    return own.duplicate().order(ByteOrder.nativeOrder());
  }
}
