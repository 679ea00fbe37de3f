package org.qmote;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;

/** An input or an output of a {@link Model}. */
public final class TensorInfo {
  private final int index;
  private final String name;
  private final String alias;
  private final ElementType type;
  private final Quantization quantization;
  private final List<Dimension> dimensions;

  /** From the rows of {@link Native#tensor}. */
  TensorInfo(Object owner, int index, long[] rows) {
    this.index = index;
    name = Native.decode(owner, rows, 0);
    alias = Native.decode(owner, rows, 2);
    type = ElementType.of((int) rows[4]);
    float scale = Float.intBitsToFloat((int) rows[5]);
    quantization = scale > 0 ? new Quantization(scale, (int) rows[6], type) : null;
    List<Dimension> all = new ArrayList<>();
    for (int at = 8; all.size() < rows[7]; at += 4) {
      all.add(new Dimension(Native.decode(owner, rows, at), (int) rows[at + 2], rows[at + 3] != 0));
    }
    dimensions = Collections.unmodifiableList(all);
  }

  /** Its position among the inputs or the outputs. */
  public int getIndex() {
    return index;
  }

  /** Its name in the source model. */
  public String getName() {
    return name;
  }

  /** A second name that finds it, or null: for a TFLite model, that in its signature. */
  public String getAlias() {
    return alias.isEmpty() ? null : alias;
  }

  /** The type of its elements. */
  public ElementType getElementType() {
    return type;
  }

  /** What its elements stand for if they are statically quantized, or null. */
  public Quantization getQuantization() {
    return quantization;
  }

  /** Its dimensions, outermost first. */
  public List<Dimension> getDimensions() {
    return dimensions;
  }

  /** What a {@code byte[]} is taken to hold. */
  ElementType byteType() {
    return type == ElementType.U8 ? type : ElementType.I8;
  }

  /** What a {@code short[]} is taken to hold. */
  ElementType shortType() {
    return type == ElementType.I16 ? type : ElementType.F16;
  }

  /** As {@code pixels: f32[batch=..8, 64]}. */
  @Override
  public String toString() {
    return name + ": " + type.name().toLowerCase(Locale.ROOT) + dimensions;
  }
}
