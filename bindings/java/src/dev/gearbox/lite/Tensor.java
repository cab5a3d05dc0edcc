package dev.gearbox.lite;

import java.nio.ByteBuffer;

/** An input or an output, with the methods of org.tensorflow.lite.Tensor. */
public final class Tensor {
  /** A real value is {@code scale * (stored - zeroPoint)}, unless the scale is 0. */
  public static final class QuantizationParams {
    private final float scale;
    private final int zeroPoint;

    public QuantizationParams(float scale, int zeroPoint) {
      this.scale = scale;
      this.zeroPoint = zeroPoint;
    }

    public float getScale() {
      return scale;
    }

    public int getZeroPoint() {
      return zeroPoint;
    }
  }

  final dev.gearbox.Tensor tensor;
  private final int index;

  Tensor(dev.gearbox.Tensor tensor, int index) {
    this.tensor = tensor;
    this.index = index;
  }

  /** In its subgraph. */
  public int index() {
    return index;
  }

  /** It throws IllegalArgumentException for a type that LiteRT's Java API lacks. */
  public DataType dataType() {
    return DataType.valueOf(tensor.getType().name());
  }

  public int numDimensions() {
    return shape().length;
  }

  public int numBytes() {
    if (tensor.getType() != dev.gearbox.DataType.STRING) return tensor.getBuffer().capacity();
    // A count, the offset of each string and of the end, and the strings.
    int bytes = 8;
    for (byte[] string : tensor.readByteStrings()) bytes += 4 + string.length;
    return bytes;
  }

  public int numElements() {
    return (int) tensor.getElementCount();
  }

  public int[] shape() {
    return tensor.getShape();
  }

  public int[] shapeSignature() {
    return tensor.getDeclaredShape();
  }

  public String name() {
    return tensor.getName();
  }

  public QuantizationParams quantizationParams() {
    return new QuantizationParams(tensor.getScale(), tensor.getZeroPoint());
  }

  public ByteBuffer asReadOnlyBuffer() {
    ByteBuffer buffer = tensor.getBuffer();
    return buffer.asReadOnlyBuffer().order(buffer.order());
  }

  @Override
  public String toString() {
    return tensor.toString();
  }
}
