package org.qmote;

/** The type of a tensor's elements. Later versions may add types. */
public enum ElementType {
  /** {@code float}. */
  F32(1, 4),
  /** IEEE 754 half precision, as the bits of a {@code short}. */
  F16(2, 2),
  /** {@code byte}. */
  I8(3, 1),
  /** From 0 to 255, as the bits of a {@code byte}. */
  U8(4, 1),
  /** {@code int}. */
  I32(5, 4),
  /** {@code long}. */
  I64(6, 8),
  /** {@code boolean}; in a buffer, a byte that is 0 or 1. */
  BOOL(7, 1),
  /** {@code short}. */
  I16(8, 2);

  /** That of the C API. */
  final int code;

  private final int bytes;

  ElementType(int code, int bytes) {
    this.code = code;
    this.bytes = bytes;
  }

  /** The size of one element. */
  public int getByteSize() {
    return bytes;
  }

  static ElementType of(int code) {
    for (ElementType type : values()) {
      if (type.code == code) {
        return type;
      }
    }
    throw new QmoteException(
        QmoteException.Reason.UNSUPPORTED, "these classes are older than the native library");
  }
}
