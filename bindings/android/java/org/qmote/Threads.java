package org.qmote;

import java.nio.ByteBuffer;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArraySet;
import org.qmote.QmoteException.Reason;

/**
 * Native threads that share the large operators of a run; see {@link Model#withThreads}. Any number
 * of models and instances can use the same ones. They sleep between runs, until they are closed.
 */
public final class Threads implements AutoCloseable {
  /** Keeps the memory of threads that still run from the garbage collector. */
  private static final Set<Threads> RUNNING = new CopyOnWriteArraySet<>();

  private final ByteBuffer memory = Native.allocate(Native.THREADS_BYTES);
  final long address = Native.address(memory);
  private final int count;

  /**
   * @param count from 1 to 64, of which the thread that calls {@link Instance#run} is the first.
   *     More than there are fast cores only slows a run.
   */
  public Threads(int count) {
    if (count < 1) {
      throw new QmoteException(Reason.THREADS_UNAVAILABLE, "a run needs 1 thread, not " + count);
    }
    this.count = count;
    RUNNING.add(this);
    try {
      Native.start(this, address, count);
    } catch (QmoteException failure) {
      RUNNING.remove(this);
      throw failure;
    }
  }

  /** The number of threads, the caller included. */
  public int getCount() {
    return count;
  }

  /**
   * Ends the threads. Models and instances that use them go on with the calling thread alone, even
   * in the middle of a run. Closing twice does nothing.
   */
  @Override
  public synchronized void close() {
    Native.stop(this, address);
    RUNNING.remove(this);
  }

  Threads open() {
    if (!RUNNING.contains(this)) {
      throw new QmoteException(Reason.CLOSED, "the threads are closed");
    }
    return this;
  }
}
