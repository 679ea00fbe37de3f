package org.qmote;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;

/** The buffers over one tensor in the arena. They are made anew only when its size changes. */
final class View {
  private final ElementType type;
  private final boolean readOnly;
  private long span;
  private ByteBuffer bytes;
  private Buffer elements;

  View(ElementType type, boolean readOnly) {
    this.type = type;
    this.readOnly = readOnly;
  }

  /** Covers a span of {@link Native}. */
  void cover(ByteBuffer arena, long span) {
    if (bytes == null || span != this.span) {
      ByteBuffer slice = Native.slice(arena, (int) (span >>> 32), (int) span);
      slice = readOnly ? slice.asReadOnlyBuffer().order(ByteOrder.nativeOrder()) : slice;
      elements = typed(slice);
      bytes = slice;
      this.span = span;
    }
  }

  void release() {
    bytes = null;
    elements = null;
  }

  private Buffer typed(ByteBuffer slice) {
    switch (type) {
      case F32:
        return slice.asFloatBuffer();
      case F16:
      case I16:
        return slice.asShortBuffer();
      case I32:
        return slice.asIntBuffer();
      case I64:
        return slice.asLongBuffer();
      default:
        return slice;
    }
  }

  int length() {
    return elements.capacity();
  }

  QmoteException wrongLength(TensorInfo tensor, int given) {
    return new QmoteException(
        QmoteException.Reason.WRONG_SIZE,
        "'" + tensor.getName() + "' has " + length() + " elements, not " + given);
  }

  ByteBuffer bytes() {
    bytes.order(ByteOrder.nativeOrder()).clear();
    return bytes;
  }

  FloatBuffer floats() {
    return (FloatBuffer) elements.clear();
  }

  ShortBuffer halves() {
    return (ShortBuffer) elements.clear();
  }

  IntBuffer ints() {
    return (IntBuffer) elements.clear();
  }

  LongBuffer longs() {
    return (LongBuffer) elements.clear();
  }
}
