package org.qmote;

import java.nio.ByteBuffer;
import java.nio.ShortBuffer;
import java.util.concurrent.atomic.AtomicInteger;
import org.qmote.QmoteException.Reason;

/**
 * A {@link Model} with its working memory: set the inputs, run, read the outputs.
 *
 * <p>It can pass from thread to thread, but a call while another thread is in one throws. For runs
 * in parallel, make an instance for each thread; they share the weights.
 */
public final class Instance implements AutoCloseable {
  private static final int FREE = 0;
  private static final int BUSY = 1;
  private static final int CLOSED = 2;
  private static final int STAGE_SAMPLES = 256;

  private final AtomicInteger state = new AtomicInteger(FREE);
  private final Input[] inputs;
  private final Output[] outputs;
  private final long handle;
  private final long arenaAddress;

  /** Our own, since the caller may close theirs. */
  private final Model model;

  /** The handle, then the arena. */
  private ByteBuffer memory;

  private ByteBuffer arena;

  /** Samples pass through this, so that any buffer of any byte order will do. */
  private ShortBuffer stage;

  private long stageAddress;

  Instance(Model model) {
    this.model = model;
    int size = model.getArenaBytes();
    memory = Native.allocate((long) Native.HANDLE_BYTES + size);
    arena = Native.slice(memory, Native.HANDLE_BYTES, size);
    handle = Native.address(memory);
    arenaAddress = handle + Native.HANDLE_BYTES;
    Native.instantiate(this, handle, model.address(), arenaAddress, size);
    inputs = new Input[model.getInputs().size()];
    for (TensorInfo info : model.getInputs()) {
      inputs[info.getIndex()] = new Input(this, info);
    }
    outputs = new Output[model.getOutputs().size()];
    for (TensorInfo info : model.getOutputs()) {
      outputs[info.getIndex()] = new Output(this, info);
    }
  }

  /** The input at this position; always the same object. */
  public Input input(int index) {
    return inputs[open().input(index).getIndex()];
  }

  /** The input with this name or alias; always the same object. */
  public Input input(String name) {
    return inputs[open().input(name).getIndex()];
  }

  /** The output at this position; always the same object. */
  public Output output(int index) {
    return outputs[open().output(index).getIndex()];
  }

  /** The output with this name or alias; always the same object. */
  public Output output(String name) {
    return outputs[open().output(name).getIndex()];
  }

  /**
   * Runs the model, or what {@link #step} has left of it. If a run fails after it has begun, a
   * model with state needs a {@link #reset}.
   */
  public void run() {
    enter();
    try {
      checkInputs();
      Native.run(this, handle);
    } finally {
      leave();
    }
  }

  /**
   * Runs one operator, so that a long run can be cancelled.
   *
   * @return whether the outputs are ready
   */
  public boolean step() {
    enter();
    try {
      checkInputs();
      return Native.step(this, handle);
    } finally {
      leave();
    }
  }

  /**
   * For a model with a front end: takes samples from the buffer's position on until there are
   * enough for a result, and runs the network. It moves the position past what it has taken.
   * Outputs last until the next call, and {@link #reset} starts a new stream.
   *
   * @return true if the outputs are ready, and false once it has taken all samples
   */
  public boolean listen(ShortBuffer samples) {
    QmoteException.nonNull(samples, "the samples");
    enter();
    try {
      if (stage == null) {
        ByteBuffer bytes = Native.allocate(2 * STAGE_SAMPLES);
        stageAddress = Native.address(bytes);
        stage = bytes.asShortBuffer();
      }
      do {
        int start = samples.position();
        int count = Math.min(samples.remaining(), STAGE_SAMPLES);
        for (int index = 0; index < count; index++) {
          stage.put(index, samples.get(start + index));
        }
        int left = Native.listen(this, handle, stageAddress, count);
        samples.position(start + count - Math.max(left, 0));
        if (left >= 0) {
          return true;
        }
      } while (samples.hasRemaining());
      return false;
    } finally {
      leave();
    }
  }

  /** Restores the state that a new instance has, and abandons any unfinished run. */
  public void reset() {
    enter();
    try {
      Native.reset(this, handle);
    } finally {
      leave();
    }
  }

  /**
   * Lets go of the arena and the model's bytes, which the garbage collector frees once no buffer
   * refers to them. Closing twice does nothing.
   */
  @Override
  public void close() {
    if (state.compareAndSet(FREE, CLOSED)) {
      for (Input input : inputs) {
        input.release();
      }
      for (Output output : outputs) {
        output.release();
      }
      memory = null;
      arena = null;
      model.close();
    } else if (state.get() != CLOSED) {
      throw unavailable();
    }
  }

  /** The runtime has given out the place for a refused input, and so takes it to be set. */
  private void checkInputs() {
    for (Input input : inputs) {
      if (input.refused) {
        String name = input.getInfo().getName();
        throw new QmoteException(
            Reason.INPUT_MISSING, "input '" + name + "' is not set: its array was refused");
      }
    }
  }

  private Model open() {
    if (state.get() == CLOSED) {
      throw unavailable();
    }
    return model;
  }

  /** Keeps other threads out until {@link #leave}. */
  void enter() {
    if (!state.compareAndSet(FREE, BUSY)) {
      throw unavailable();
    }
  }

  void leave() {
    state.lazySet(FREE);
  }

  private QmoteException unavailable() {
    return state.get() == CLOSED
        ? new QmoteException(Reason.CLOSED, "the instance is closed")
        : new QmoteException(
            Reason.BUSY, "another thread is using the instance; give each thread its own");
  }

  void viewInput(View view, int index, ElementType type, int[] sizes, int rank) {
    view.cover(arena, Native.input(this, handle, arenaAddress, index, type.code, sizes, rank));
  }

  void viewOutput(View view, int index, ElementType type) {
    view.cover(arena, Native.output(this, handle, arenaAddress, index, type.code));
  }

  int[] outputShape(int index) {
    enter();
    try {
      long[] sizes = Native.shape(this, handle, index);
      int[] shape = new int[sizes.length];
      for (int axis = 0; axis < shape.length; axis++) {
        shape[axis] = (int) sizes[axis];
      }
      return shape;
    } finally {
      leave();
    }
  }
}
