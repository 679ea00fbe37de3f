package org.qmote;

import static org.qmote.QmoteException.nonNull;

import java.util.Objects;

/** A code stands for {@code scale * (code - zeroPoint)}. A u8 code is the bits of a byte. */
public final class Quantization {
  /** Adding a whole half would also carry the float just below it up to 1. */
  private static final float NEARLY_HALF = 0.49999997f;

  private final float scale;
  private final int zeroPoint;
  private final int lowest;

  Quantization(float scale, int zeroPoint, ElementType type) {
    this.scale = scale;
    this.zeroPoint = zeroPoint;
    lowest = type == ElementType.U8 ? 0 : -128;
  }

  /** The value of one step, which is positive. */
  public float getScale() {
    return scale;
  }

  /** The code of 0. */
  public int getZeroPoint() {
    return zeroPoint;
  }

  /** The nearest code. Halves round away from 0, as in TFLite, and NaN gives the zero point. */
  public byte quantize(float value) {
    float steps = Math.max(-256, Math.min(value / scale, 256));
    int code = (int) (steps + Math.copySign(NEARLY_HALF, steps)) + zeroPoint;
    return (byte) Math.max(lowest, Math.min(code, lowest + 255));
  }

  /** What a code stands for. */
  public float dequantize(byte code) {
    return ((lowest == 0 ? code & 0xff : code) - zeroPoint) * scale;
  }

  /** The code of each value. */
  public byte[] quantize(float[] values) {
    byte[] codes = new byte[nonNull(values, "the array").length];
    for (int at = 0; at < codes.length; at++) {
      codes[at] = quantize(values[at]);
    }
    return codes;
  }

  /** What each code stands for. */
  public float[] dequantize(byte[] codes) {
    float[] values = new float[nonNull(codes, "the array").length];
    for (int at = 0; at < values.length; at++) {
      values[at] = dequantize(codes[at]);
    }
    return values;
  }

  /** Whether each code stands for the same, so that one tensor's can be given to the other. */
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
