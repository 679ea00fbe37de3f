package org.qmote;

/**
 * The sound that a model takes if it was packed with a front end. Result {@code i} is ready after
 * {@code getFirstResult() + i * getInterval()} samples of a stream.
 */
public final class AudioInfo {
  private final long[] values;

  AudioInfo(long[] values) {
    this.values = values;
  }

  /** The samples in a second. There is one channel. */
  public int getSampleRate() {
    return (int) values[0];
  }

  /** The samples that the first result takes. */
  public long getFirstResult() {
    return values[1];
  }

  /** The samples from one result to the next. */
  public long getInterval() {
    return values[2];
  }

  /**
   * The zeros that the front end puts before a stream, where frames are centered. For the last
   * frames of a clip, add as many after its end.
   */
  public int getPadding() {
    return (int) values[3];
  }
}
