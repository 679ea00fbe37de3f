package org.qmote;

import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.Arrays;

/**
 * An input of an {@link Instance}.
 *
 * <p>A run may overwrite its inputs, so before every run either {@code set} each one or ask for its
 * buffer and fill all of that. A buffer is the model's own memory, and the same object as long as
 * the size stays. Neither way makes garbage.
 */
public final class Input {
  private static final int MAX_RANK = 8;

  private final Instance instance;
  private final TensorInfo info;
  private final View view;
  private final int[] sizes = new int[MAX_RANK];
  private int rank = -1;

  /** Whether the array that it was last given had the wrong length. */
  boolean refused;

  Input(Instance instance, TensorInfo info) {
    this.instance = instance;
    this.info = info;
    view = new View(info.getElementType(), false);
  }

  /** Its description. */
  public TensorInfo getInfo() {
    return info;
  }

  /**
   * Gives the shape of the values that are set from now on, which an input of variable size needs.
   * The work of a run follows the actual size.
   *
   * @return this input
   */
  public Input setShape(int... shape) {
    for (int size : QmoteException.nonNull(shape, "the shape")) {
      if (size < 0) {
        throw new QmoteException(
            QmoteException.Reason.WRONG_SHAPE, Arrays.toString(shape) + " has a negative size");
      }
    }
    instance.enter();
    System.arraycopy(shape, 0, sizes, 0, Math.min(shape.length, MAX_RANK));
    rank = shape.length;
    instance.leave();
    return this;
  }

  /** Copies in all the elements of an f32 input. */
  public void set(float[] values) {
    enter(ElementType.F32, QmoteException.nonNull(values, "the array").length);
    try {
      view.floats().put(values);
    } finally {
      instance.leave();
    }
  }

  /** Copies in all the elements of an f16 or i16 input. */
  public void set(short[] values) {
    enter(info.shortType(), QmoteException.nonNull(values, "the array").length);
    try {
      view.halves().put(values);
    } finally {
      instance.leave();
    }
  }

  /** Copies in all the elements of an i32 input. */
  public void set(int[] values) {
    enter(ElementType.I32, QmoteException.nonNull(values, "the array").length);
    try {
      view.ints().put(values);
    } finally {
      instance.leave();
    }
  }

  /** Copies in all the elements of an i64 input. */
  public void set(long[] values) {
    enter(ElementType.I64, QmoteException.nonNull(values, "the array").length);
    try {
      view.longs().put(values);
    } finally {
      instance.leave();
    }
  }

  /** Copies in all the elements of an i8 or u8 input. */
  public void set(byte[] values) {
    enter(info.byteType(), QmoteException.nonNull(values, "the array").length);
    try {
      view.bytes().put(values);
    } finally {
      instance.leave();
    }
  }

  /** Copies in all the elements of a bool input. */
  public void set(boolean[] values) {
    enter(ElementType.BOOL, QmoteException.nonNull(values, "the array").length);
    try {
      ByteBuffer bytes = view.bytes();
      for (boolean value : values) {
        bytes.put((byte) (value ? 1 : 0));
      }
    } finally {
      instance.leave();
    }
  }

  /** The place for an f32 input in the next run. */
  public FloatBuffer floatBuffer() {
    enter(ElementType.F32, -1);
    FloatBuffer buffer = view.floats();
    instance.leave();
    return buffer;
  }

  /** The place for an f16 or i16 input in the next run. */
  public ShortBuffer shortBuffer() {
    enter(info.shortType(), -1);
    ShortBuffer buffer = view.halves();
    instance.leave();
    return buffer;
  }

  /** The place for an i32 input in the next run. */
  public IntBuffer intBuffer() {
    enter(ElementType.I32, -1);
    IntBuffer buffer = view.ints();
    instance.leave();
    return buffer;
  }

  /** The place for an i64 input in the next run. */
  public LongBuffer longBuffer() {
    enter(ElementType.I64, -1);
    LongBuffer buffer = view.longs();
    instance.leave();
    return buffer;
  }

  /** The place for an input of any type in the next run, in native byte order. */
  public ByteBuffer byteBuffer() {
    enter(info.getElementType(), -1);
    ByteBuffer buffer = view.bytes();
    instance.leave();
    return buffer;
  }

  /** Enters the instance, unless it throws, with the view over this many elements, or any. */
  private void enter(ElementType type, int length) {
    instance.enter();
    try {
      instance.viewInput(view, info.getIndex(), type, sizes, rank);
      refused = length >= 0 && length != view.length();
      if (refused) {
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
