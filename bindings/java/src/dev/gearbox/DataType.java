package dev.gearbox;

/** The type of a tensor's elements, in the order of the C API's numbers. */
public enum DataType {
  NONE,
  FLOAT32,
  INT32,
  UINT8,
  INT64,
  STRING,
  BOOL,
  INT16,
  COMPLEX64,
  INT8,
  FLOAT16,
  FLOAT64,
  COMPLEX128,
  UINT64,
  RESOURCE,
  VARIANT,
  UINT32,
  UINT16,
  /** Several values share a byte in this type, INT2 and UINT4, lowest bits first. */
  INT4,
  BFLOAT16,
  INT2,
  UINT4,
  FLOAT8_E4M3FN,
  FLOAT8_E5M2
}
