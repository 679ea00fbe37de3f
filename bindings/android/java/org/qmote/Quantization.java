package org.qmote;

import static org.qmote.QmoteException.nonNull;

import java.util.Objects;

/**
 * A quantized value q stands for {@code scale * (q - zeroPoint)}. A u8 is the bits of a byte, and
 * an i16 is a short.
 */
public final class Quantization {
  /** Adding a whole half would also carry the float just below it up to 1. */
  private static final float NEARLY_HALF = 0.49999997f;

  private final float scale;
  private final int zeroPoint;
  private final int lowest;
  private final int highest;

  Quantization(float scale, int zeroPoint, ElementType type) {
    this.scale = scale;
    this.zeroPoint = zeroPoint;
    int levels = 1 << (8 * type.getByteSize());
    lowest = type == ElementType.U8 ? 0 : -levels / 2;
    highest = lowest + levels - 1;
  }

  /** The value of one step, which is positive. */
  public float getScale() {
    return scale;
  }

  /** The quantized value of 0. */
  public int getZeroPoint() {
    return zeroPoint;
  }

  /** To nearest. Halves round away from 0, as in TFLite, and NaN gives the zero point. */
  public byte quantize(float value) {
    if (highest > 255) {
      throw new QmoteException(
          QmoteException.Reason.WRONG_TYPE, "the tensor holds i16; use quantizeToShort");
    }
    return (byte) quantizeToShort(value);
  }

  /** The same for an i16 tensor. */
  public short quantizeToShort(float value) {
    float steps = Math.max(-65536, Math.min(value / scale, 65536));
    int quantized = (int) (steps + Math.copySign(NEARLY_HALF, steps)) + zeroPoint;
    return (short) Math.max(lowest, Math.min(quantized, highest));
  }

  /** What a quantized value stands for. */
  public float dequantize(byte quantized) {
    return ((lowest == 0 ? quantized & 0xff : quantized) - zeroPoint) * scale;
  }

  /** Quantizes each value. */
  public byte[] quantize(float[] values) {
    byte[] quantized = new byte[nonNull(values, "the array").length];
    for (int at = 0; at < quantized.length; at++) {
      quantized[at] = quantize(values[at]);
    }
    return quantized;
  }

  /** What each quantized value stands for. */
  public float[] dequantize(byte[] quantized) {
    float[] values = new float[nonNull(quantized, "the array").length];
    for (int at = 0; at < values.length; at++) {
      values[at] = dequantize(quantized[at]);
    }
    return values;
  }

  /** What an i16 stands for. */
  public float dequantize(short quantized) {
    return (quantized - zeroPoint) * scale;
  }

  /** Quantizes each value for an i16 tensor. */
  public short[] quantizeToShort(float[] values) {
    short[] quantized = new short[nonNull(values, "the array").length];
    for (int at = 0; at < quantized.length; at++) {
      quantized[at] = quantizeToShort(values[at]);
    }
    return quantized;
  }

  /** What each i16 stands for. */
  public float[] dequantize(short[] quantized) {
    float[] values = new float[nonNull(quantized, "the array").length];
    for (int at = 0; at < values.length; at++) {
      values[at] = dequantize(quantized[at]);
    }
    return values;
  }

  /** Whether each value stands for the same, so that one tensor's can be given to the other. */
  @Override
  public boolean equals(Object other) {
    if (!(other instanceof Quantization)) {
      return false;
    }
    Quantization that = (Quantization) other;
    return scale == that.scale && zeroPoint == that.zeroPoint && lowest == that.lowest;
  }

  @Override
  public int hashCode() {
    return Objects.hash(scale, zeroPoint, lowest);
  }

  /** As {@code scale 0.5, zero point -128}. */
  @Override
  public String toString() {
    return "scale " + scale + ", zero point " + zeroPoint;
  }
}
