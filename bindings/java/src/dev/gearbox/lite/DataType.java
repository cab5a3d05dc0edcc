package dev.gearbox.lite;

/** The types that LiteRT's Java API has. */
public enum DataType {
  FLOAT32(4),
  INT32(4),
  UINT8(1),
  INT64(8),
  STRING(-1),
  BOOL(-1),
  INT16(2),
  INT8(1);

  private final int byteSize;

  DataType(int byteSize) {
    this.byteSize = byteSize;
  }

  /** Of one element. As in LiteRT, it is -1 for strings and booleans. */
  public int byteSize() {
    return byteSize;
  }
}
