package org.qmote;

import java.util.Objects;

/** What is known of one dimension before a run. */
public final class Dimension {
  private final String name;
  private final int bound;
  private final boolean variable;

  Dimension(String name, int bound, boolean variable) {
    this.name = name;
    this.bound = bound;
    this.variable = variable;
  }

  /** The size, or the largest size if it varies. */
  public int getBound() {
    return bound;
  }

  /** Whether it can have any size from 0 to the bound. */
  public boolean isVariable() {
    return variable;
  }

  /** The model's name for a variable size; empty if that is fixed, or computed from others. */
  public String getName() {
    return name;
  }

  @Override
  public boolean equals(Object other) {
    if (!(other instanceof Dimension)) {
      return false;
    }
    Dimension that = (Dimension) other;
    return name.equals(that.name) && bound == that.bound && variable == that.variable;
  }

  @Override
  public int hashCode() {
    return Objects.hash(name, bound, variable);
  }

  /** As {@code 64} or {@code batch=..8}. */
  @Override
  public String toString() {
    return (name.isEmpty() ? "" : name + "=") + (variable ? ".." : "") + bound;
  }
}
