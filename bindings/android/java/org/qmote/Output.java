package org.qmote;

import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;

/**
 * An output of an {@link Instance}. It can be read from a successful run until an input is set.
 *
 * <p>A buffer is a read-only view of the model's own memory, and the same object as long as the
 * size stays. Neither a buffer nor {@code copyTo} makes garbage.
 */
public final class Output {
  private final Instance instance;
  private final TensorInfo info;
  private final View view;

  Output(Instance instance, TensorInfo info) {
    this.instance = instance;
    this.info = info;
    view = new View(info.getElementType(), true);
  }

  /** Its description. */
  public TensorInfo getInfo() {
    return info;
  }

  /** Its actual shape in the last run. */
  public int[] getShape() {
    return instance.outputShape(info.getIndex());
  }

  /** A copy of an f32 output. */
  public float[] toFloatArray() {
    float[] values = new float[length()];
    copyTo(values);
    return values;
  }

  /** A copy of an f16 or i16 output. */
  public short[] toShortArray() {
    short[] values = new short[length()];
    copyTo(values);
    return values;
  }

  /** A copy of an i32 output. */
  public int[] toIntArray() {
    int[] values = new int[length()];
    copyTo(values);
    return values;
  }

  /** A copy of an i64 output. */
  public long[] toLongArray() {
    long[] values = new long[length()];
    copyTo(values);
    return values;
  }

  /** A copy of an i8 or u8 output. */
  public byte[] toByteArray() {
    byte[] values = new byte[length()];
    copyTo(values);
    return values;
  }

  /** A copy of a bool output. */
  public boolean[] toBooleanArray() {
    boolean[] values = new boolean[length()];
    copyTo(values);
    return values;
  }

  /** Copies an f32 output to an array of exactly its length. */
  public void copyTo(float[] values) {
    enter(ElementType.F32, QmoteException.nonNull(values, "the array").length);
    try {
      view.floats().get(values);
    } finally {
      instance.leave();
    }
  }

  /** Copies an f16 or i16 output to an array of exactly its length. */
  public void copyTo(short[] values) {
    enter(info.shortType(), QmoteException.nonNull(values, "the array").length);
    try {
      view.halves().get(values);
    } finally {
      instance.leave();
    }
  }

  /** Copies an i32 output to an array of exactly its length. */
  public void copyTo(int[] values) {
    enter(ElementType.I32, QmoteException.nonNull(values, "the array").length);
    try {
      view.ints().get(values);
    } finally {
      instance.leave();
    }
  }

  /** Copies an i64 output to an array of exactly its length. */
  public void copyTo(long[] values) {
    enter(ElementType.I64, QmoteException.nonNull(values, "the array").length);
    try {
      view.longs().get(values);
    } finally {
      instance.leave();
    }
  }

  /** Copies an i8 or u8 output to an array of exactly its length. */
  public void copyTo(byte[] values) {
    enter(info.byteType(), QmoteException.nonNull(values, "the array").length);
    try {
      view.bytes().get(values);
    } finally {
      instance.leave();
    }
  }

  /** Copies a bool output to an array of exactly its length. */
  public void copyTo(boolean[] values) {
    enter(ElementType.BOOL, QmoteException.nonNull(values, "the array").length);
    try {
      ByteBuffer bytes = view.bytes();
      for (int at = 0; at < values.length; at++) {
        values[at] = bytes.get(at) != 0;
      }
    } finally {
      instance.leave();
    }
  }

  /** An f32 output, with no copy. */
  public FloatBuffer floatBuffer() {
    enter(ElementType.F32, -1);
    FloatBuffer buffer = view.floats();
    instance.leave();
    return buffer;
  }

  /** An f16 or i16 output, with no copy. */
  public ShortBuffer shortBuffer() {
    enter(info.shortType(), -1);
    ShortBuffer buffer = view.halves();
    instance.leave();
    return buffer;
  }

  /** An i32 output, with no copy. */
  public IntBuffer intBuffer() {
    enter(ElementType.I32, -1);
    IntBuffer buffer = view.ints();
    instance.leave();
    return buffer;
  }

  /** An i64 output, with no copy. */
  public LongBuffer longBuffer() {
    enter(ElementType.I64, -1);
    LongBuffer buffer = view.longs();
    instance.leave();
    return buffer;
  }

  /** An output of any type in native byte order, with no copy. */
  public ByteBuffer byteBuffer() {
    enter(info.getElementType(), -1);
    ByteBuffer buffer = view.bytes();
    instance.leave();
    return buffer;
  }

  private int length() {
    return byteBuffer().capacity() / info.getElementType().getByteSize();
  }

  /** Enters the instance, unless it throws, with the view over this many elements, or any. */
  private void enter(ElementType type, int length) {
    instance.enter();
    try {
      instance.viewOutput(view, info.getIndex(), type);
      if (length >= 0 && length != view.length()) {
        throw view.wrongLength(info, length);
      }
    } catch (RuntimeException | Error failure) {
      instance.leave();
      throw failure;
    }
  }

  void release() {
    view.release();
  }
}
