package dev.gearbox.lite;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.gearbox.DataType;
import dev.gearbox.Tensor;
import java.lang.reflect.Array;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;

/**
 * Copies between tensors and the objects that LiteRT's Java API takes: buffers, nested arrays and
 * boxed scalars. Apps rely on how that API treats a buffer's position, so this does the same.
 */
final class Values {
  // The class of an array's elements, and that of a scalar. Other types need a ByteBuffer.
  private static final Map<DataType, List<Class<?>>> ELEMENTS = new EnumMap<>(DataType.class);

  static {
    ELEMENTS.put(DataType.FLOAT32, Arrays.<Class<?>>asList(float.class, Float.class));
    ELEMENTS.put(DataType.INT32, Arrays.<Class<?>>asList(int.class, Integer.class));
    ELEMENTS.put(DataType.INT64, Arrays.<Class<?>>asList(long.class, Long.class));
    ELEMENTS.put(DataType.INT16, Arrays.<Class<?>>asList(short.class, Short.class));
    ELEMENTS.put(DataType.INT8, Arrays.<Class<?>>asList(byte.class, Byte.class));
    ELEMENTS.put(DataType.UINT8, Arrays.<Class<?>>asList(byte.class, Byte.class));
    ELEMENTS.put(DataType.BOOL, Arrays.<Class<?>>asList(boolean.class, Boolean.class));
    ELEMENTS.put(DataType.STRING, Arrays.<Class<?>>asList(String.class));
  }

  private Values() {}

  /** The shape that an input is resized to. Null for a buffer, which has none. */
  static int[] shapeOf(Object value, Tensor tensor) {
    if (value == null) throw new IllegalArgumentException(tensor + " is null");
    if (value instanceof Buffer) return null;
    Class<?> element = value.getClass();
    int rank = 0;
    for (; element.isArray(); element = element.getComponentType()) ++rank;
    // The bytes of a string are no dimension.
    if (tensor.getType() == DataType.STRING && element == byte.class) {
      --rank;
    } else {
      requireType(element, tensor);
    }
    int[] shape = new int[rank];
    for (int axis = 0; axis < rank && value != null; ++axis) {
      shape[axis] = Array.getLength(value);
      value = shape[axis] == 0 ? null : Array.get(value, 0);
    }
    return shape;
  }

  /** The tensor has the value's shape, if that has one. */
  static void write(Object value, Tensor tensor) {
    if (value instanceof Buffer) {
      writeBuffer((Buffer) value, tensor);
    } else if (tensor.getType() == DataType.STRING) {
      int[] shape = tensor.getShape();
      List<byte[]> strings = new ArrayList<>();
      for (Object item : parts(value, shape, shape.length, tensor)) {
        strings.add(item instanceof String ? ((String) item).getBytes(UTF_8) : (byte[]) item);
      }
      tensor.writeByteStrings(strings.toArray(new byte[0][]));
    } else {
      ByteBuffer memory = tensor.getBuffer();
      for (Object row : rows(value, tensor)) copyRow(row, memory, true);
    }
  }

  static void read(Tensor tensor, Object into) {
    if (into instanceof Buffer) {
      readBuffer(tensor, (Buffer) into);
      return;
    }
    int[] shape = shapeOf(into, tensor);
    if (shape.length == 0 || !Arrays.equals(shape, tensor.getShape())) {
      throw mismatch(tensor, "an array of the shape " + Arrays.toString(shape));
    }
    if (tensor.getType() == DataType.STRING) {
      byte[][] strings = tensor.readByteStrings();
      int next = 0;
      for (Object row : rows(into, tensor)) {
        Object[] items = (Object[]) row;
        for (int i = 0; i < items.length; ++i, ++next) {
          items[i] = row instanceof String[] ? new String(strings[next], UTF_8) : strings[next];
        }
      }
    } else {
      ByteBuffer memory = tensor.getBuffer();
      for (Object row : rows(into, tensor)) copyRow(row, memory, false);
    }
  }

  /** A direct buffer in the native order is taken whole, and another from its position on. */
  private static void writeBuffer(Buffer from, Tensor tensor) {
    ByteBuffer memory = tensor.getBuffer();
    int count = memory.capacity() / bytesEach(from, tensor);
    boolean isWhole = from.isDirect() && orderOf(from) == ByteOrder.nativeOrder();
    if (from.capacity() != count || (!isWhole && from.remaining() != count)) {
      throw mismatch(tensor, from + "; it has " + memory.capacity() + " bytes");
    }
    if (from instanceof ByteBuffer) {
      ByteBuffer bytes = (ByteBuffer) from;
      memory.put(isWhole ? (ByteBuffer) bytes.duplicate().clear() : bytes);
    } else if (from instanceof FloatBuffer) {
      FloatBuffer floats = (FloatBuffer) from;
      memory.asFloatBuffer().put(isWhole ? (FloatBuffer) floats.duplicate().clear() : floats);
    } else if (from instanceof IntBuffer) {
      IntBuffer ints = (IntBuffer) from;
      memory.asIntBuffer().put(isWhole ? (IntBuffer) ints.duplicate().clear() : ints);
    } else if (from instanceof LongBuffer) {
      LongBuffer longs = (LongBuffer) from;
      memory.asLongBuffer().put(isWhole ? (LongBuffer) longs.duplicate().clear() : longs);
    } else {
      ShortBuffer shorts = (ShortBuffer) from;
      memory.asShortBuffer().put(isWhole ? (ShortBuffer) shorts.duplicate().clear() : shorts);
    }
  }

  /** It is filled from its position on, which moves. */
  private static void readBuffer(Tensor tensor, Buffer into) {
    ByteBuffer memory = tensor.getBuffer();
    if (into.capacity() < memory.capacity() / bytesEach(into, tensor)) {
      throw mismatch(tensor, into + "; it has " + memory.capacity() + " bytes");
    }
    if (into instanceof ByteBuffer) {
      ((ByteBuffer) into).put(memory);
    } else if (into instanceof FloatBuffer) {
      ((FloatBuffer) into).put(memory.asFloatBuffer());
    } else if (into instanceof IntBuffer) {
      ((IntBuffer) into).put(memory.asIntBuffer());
    } else if (into instanceof LongBuffer) {
      ((LongBuffer) into).put(memory.asLongBuffer());
    } else {
      ((ShortBuffer) into).put(memory.asShortBuffer());
    }
  }

  /** Of a buffer whose type suits the tensor. */
  private static int bytesEach(Buffer buffer, Tensor tensor) {
    DataType type = tensor.getType();
    if (buffer instanceof ByteBuffer) return 1;
    if (buffer instanceof ShortBuffer && type == DataType.INT16) return 2;
    if (buffer instanceof FloatBuffer && type == DataType.FLOAT32) return 4;
    if (buffer instanceof IntBuffer && type == DataType.INT32) return 4;
    if (buffer instanceof LongBuffer && type == DataType.INT64) return 8;
    throw mismatch(tensor, buffer.toString());
  }

  private static ByteOrder orderOf(Buffer buffer) {
    if (buffer instanceof ByteBuffer) return ((ByteBuffer) buffer).order();
    if (buffer instanceof FloatBuffer) return ((FloatBuffer) buffer).order();
    if (buffer instanceof IntBuffer) return ((IntBuffer) buffer).order();
    if (buffer instanceof LongBuffer) return ((LongBuffer) buffer).order();
    return ((ShortBuffer) buffer).order();
  }

  private static void requireType(Class<?> element, Tensor tensor) {
    List<Class<?>> classes = ELEMENTS.get(tensor.getType());
    if (classes == null || !classes.contains(element)) {
      throw mismatch(tensor, element.getSimpleName());
    }
  }

  /** The innermost arrays. A scalar is put in one. */
  private static List<Object> rows(Object value, Tensor tensor) {
    int[] shape = tensor.getShape();
    if (shape.length > 0) return parts(value, shape, shape.length - 1, tensor);
    Object row = Array.newInstance(ELEMENTS.get(tensor.getType()).get(0), 1);
    Array.set(row, 0, value);
    return Arrays.asList(new Object[] {row});
  }

  /** What lies {@code depth} arrays down, in order. */
  private static List<Object> parts(Object value, int[] shape, int depth, Tensor tensor) {
    List<Object> parts = Arrays.asList(new Object[] {value});
    for (int axis = 0; ; ++axis) {
      for (Object part : parts) {
        if (part == null || (axis < shape.length && Array.getLength(part) != shape[axis])) {
          throw mismatch(tensor, "an array that is ragged or holds null, along axis " + axis);
        }
      }
      if (axis == depth) return parts;
      List<Object> inner = new ArrayList<>(parts.size() * shape[axis]);
      for (Object part : parts) inner.addAll(Arrays.asList((Object[]) part));
      parts = inner;
    }
  }

  /** Rows are often as short as a pixel, so this makes no view for a short one. */
  private static void copyRow(Object row, ByteBuffer memory, boolean isInput) {
    if (row instanceof float[]) {
      float[] values = (float[]) row;
      if (values.length > 16) {
        FloatBuffer view = memory.asFloatBuffer();
        if (isInput) view.put(values);
        else view.get(values);
        memory.position(memory.position() + 4 * values.length);
      } else if (isInput) {
        for (float value : values) memory.putFloat(value);
      } else {
        for (int i = 0; i < values.length; ++i) values[i] = memory.getFloat();
      }
    } else if (row instanceof byte[]) {
      if (isInput) memory.put((byte[]) row);
      else memory.get((byte[]) row);
    } else if (row instanceof int[]) {
      int[] values = (int[]) row;
      for (int i = 0; i < values.length; ++i) {
        if (isInput) memory.putInt(values[i]);
        else values[i] = memory.getInt();
      }
    } else if (row instanceof long[]) {
      long[] values = (long[]) row;
      for (int i = 0; i < values.length; ++i) {
        if (isInput) memory.putLong(values[i]);
        else values[i] = memory.getLong();
      }
    } else if (row instanceof short[]) {
      short[] values = (short[]) row;
      for (int i = 0; i < values.length; ++i) {
        if (isInput) memory.putShort(values[i]);
        else values[i] = memory.getShort();
      }
    } else if (row instanceof boolean[]) {
      boolean[] values = (boolean[]) row;
      for (int i = 0; i < values.length; ++i) {
        if (isInput) memory.put((byte) (values[i] ? 1 : 0));
        else values[i] = memory.get() != 0;
      }
    } else {
      throw new IllegalArgumentException("an array must hold primitives, and not boxed values");
    }
  }

  private static IllegalArgumentException mismatch(Tensor tensor, String given) {
    String shape = Arrays.toString(tensor.getShape());
    return new IllegalArgumentException(
        tensor + " is " + tensor.getType() + " " + shape + ", and does not fit " + given);
  }
}
