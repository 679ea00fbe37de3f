package org.qmote;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;

/**
 * The methods of {@code bindings/android/src/lib.rs}, and the memory that they work in.
 *
 * <p>An {@code owner} refers to every buffer that the call's addresses lie in, which keeps the
 * garbage collector from freeing them meanwhile. A span is an offset into the arena in its high
 * half and a size in its low half, both in bytes.
 */
final class Native {
  /** Room for a model or an instance of the C API. A multiple of {@link #ALIGNMENT}. */
  static final int HANDLE_BYTES = 320;

  /** Room for the threads of the C API. */
  static final int THREADS_BYTES = 11264;

  private static final int ALIGNMENT = 64;

  static {
    NativeLoader.load();
  }

  private Native() {}

  static native long address(ByteBuffer direct);

  static native byte[] text(Object owner, long data, long length);

  static native byte[] version();

  /** Empty past the last set. */
  static native byte[] kernels(int index);

  static native void load(Object owner, long model, long bytes, int size, boolean checksum);

  static native void verify(Object owner, long model);

  static native void choose(Object owner, long model, ByteBuffer kernels);

  static native void start(Object owner, long threads, int count);

  static native void stop(Object owner, long threads);

  static native void share(Object owner, long model, long threads);

  /** The numbers of inputs, outputs, arena bytes and state bytes, then the kernel set's text. */
  static native long[] describe(Object owner, long model);

  /**
   * Rows of four: the texts of name and alias; type, scale's bits, zero point and rank; then for
   * each dimension the text of its name, its bound and whether it varies.
   */
  static native long[] tensor(Object owner, long model, boolean output, int index);

  static native int find(Object owner, long model, boolean output, ByteBuffer name);

  static native void instantiate(Object owner, long instance, long model, long arena, int size);

  /** Returns a span. A negative rank stands for no shape. */
  static native long input(
      Object owner, long instance, long arena, int index, int type, int[] sizes, int rank);

  static native void run(Object owner, long instance);

  static native boolean step(Object owner, long instance);

  /** The sample rate, first result, interval and padding; all 0 without a front end. */
  static native long[] audio(Object owner, long model);

  /** Returns the number of samples that are left after a result, or -1 if there is no result. */
  static native int listen(Object owner, long instance, long samples, int count);

  static native void reset(Object owner, long instance);

  /** Returns a span. */
  static native long output(Object owner, long instance, long arena, int index, int type);

  static native long[] shape(Object owner, long instance, int index);

  /** The library calls this to throw. */
  static void fail(int status, byte[] message) {
    throw new QmoteException(QmoteException.Reason.of(status), decode(message));
  }

  static String decode(byte[] text) {
    return new String(text, StandardCharsets.UTF_8);
  }

  /** The text whose address and length are at {@code at}. */
  static String decode(Object owner, long[] values, int at) {
    return decode(text(owner, values[at], values[at + 1]));
  }

  /** A C string. A zero would end it early, so that is spelled out and matches nothing. */
  static ByteBuffer encode(String text) {
    byte[] bytes = text.replace("\0", "\\0").getBytes(StandardCharsets.UTF_8);
    return ByteBuffer.allocateDirect(bytes.length + 1).put(bytes);
  }

  /** Zeros that start at a cache line. */
  static ByteBuffer allocate(long size) {
    if (size > Integer.MAX_VALUE - ALIGNMENT) {
      throw new QmoteException(
          QmoteException.Reason.WRONG_SIZE, size + " bytes are more than a Java buffer holds");
    }
    ByteBuffer buffer = ByteBuffer.allocateDirect((int) size + ALIGNMENT);
    return slice(buffer, (int) (-address(buffer) & ALIGNMENT - 1), (int) size);
  }

  static ByteBuffer slice(ByteBuffer buffer, int offset, int size) {
    ByteBuffer part = buffer.duplicate();
    part.limit(offset + size).position(offset);
    return part.slice().order(ByteOrder.nativeOrder());
  }
}
