package org.qmote;

import static org.qmote.QmoteException.nonNull;

import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import org.qmote.QmoteException.Reason;

/**
 * A model that {@code qmote pack} wrote. Any number of threads can share it.
 *
 * <p>Loading checks its checksum and its structure. The weights are used where they lie.
 */
public final class Model implements AutoCloseable {
  /** A model of the C API, with the bytes that it points into. */
  static final class Handle {
    final ByteBuffer bytes;
    final ByteBuffer memory = Native.allocate(Native.HANDLE_BYTES);
    final long address = Native.address(memory);

    /** Null for the calling thread alone. */
    Threads threads;

    Handle(ByteBuffer bytes, boolean checksum) {
      this.bytes = bytes;
      Native.load(this, address, Native.address(bytes), bytes.capacity(), checksum);
    }
  }

  private final Tensors inputs;
  private final Tensors outputs;
  private final int arenaBytes;
  private final int stateBytes;
  private final String kernels;

  /** Null once closed. */
  private volatile Handle handle;

  private Model(Handle handle) {
    long[] facts = Native.describe(handle, handle.address);
    inputs = new Tensors(handle, false, (int) facts[0]);
    outputs = new Tensors(handle, true, (int) facts[1]);
    arenaBytes = (int) facts[2];
    stateBytes = (int) facts[3];
    kernels = Native.decode(handle, facts, 4);
    this.handle = handle;
  }

  /**
   * Loads the bytes from a buffer's position to its limit. A direct buffer whose position is
   * aligned to 4 bytes is used in place, and must not change afterwards. Any other is copied.
   */
  public static Model fromBuffer(ByteBuffer buffer) {
    return new Model(new Handle(Bytes.usable(nonNull(buffer, "the buffer")), true));
  }

  /**
   * {@link #fromBuffer} for bytes that something else vouches for. It checks only the structure and
   * does not read the weights, so damage can give wrong results.
   */
  public static Model fromBufferWithoutChecksum(ByteBuffer buffer) {
    return new Model(new Handle(Bytes.usable(nonNull(buffer, "the buffer")), false));
  }

  /** Maps a file. To update it while it is in use, rename a new file over it. */
  public static Model fromFile(File file) throws IOException {
    return fromBuffer(Bytes.ofFile(nonNull(file, "the file")));
  }

  // BEGIN ANDROID
  /** Maps an uncompressed asset in place, or copies a compressed one. The host JAR lacks this. */
  public static Model fromAsset(android.content.res.AssetManager assets, String name)
      throws IOException {
    return fromBuffer(Bytes.ofAsset(nonNull(assets, "the manager"), nonNull(name, "the name")));
  }
  // END ANDROID

  /** An instance with fresh state. It keeps the model's bytes alive, even if this is closed. */
  public Instance newInstance() {
    return new Instance(new Model(open()));
  }

  /**
   * Compares the checksum with the whole file, as loading does. This is for a model that was loaded
   * without that, or whose bytes may have changed since.
   */
  public void verify() {
    Handle open = open();
    Native.verify(open, open.address);
  }

  /**
   * The same bytes, run by one of {@link Qmote#getAvailableKernels}. The choice changes the speed,
   * and never a value. The two models are closed separately.
   */
  public Model withKernels(String name) {
    return with(nonNull(name, "the name"), open().threads);
  }

  /**
   * The same bytes, with the large operators of each run shared among {@code threads}. They change
   * the speed, and never a value. The two models and the threads are closed separately.
   */
  public Model withThreads(Threads threads) {
    return with(kernels, nonNull(threads, "the threads").open());
  }

  private Model with(String kernels, Threads threads) {
    Handle other = new Handle(open().bytes, false);
    Native.choose(other, other.address, Native.encode(kernels));
    if (threads != null) {
      other.threads = threads;
      Native.share(other, other.address, threads.address);
    }
    return new Model(other);
  }

  /** The name of the kernel set that runs it. */
  public String getKernels() {
    open();
    return kernels;
  }

  /** The inputs, in order. */
  public List<TensorInfo> getInputs() {
    open();
    return inputs.list;
  }

  /** The outputs, in order. */
  public List<TensorInfo> getOutputs() {
    open();
    return outputs.list;
  }

  /** The input at this position. */
  public TensorInfo input(int index) {
    return inputs.get(open(), index);
  }

  /** The input with this name or alias. */
  public TensorInfo input(String name) {
    return inputs.get(open(), name);
  }

  /** The output at this position. */
  public TensorInfo output(int index) {
    return outputs.get(open(), index);
  }

  /** The output with this name or alias. */
  public TensorInfo output(String name) {
    return outputs.get(open(), name);
  }

  /** What its front end takes, or null if it was packed without one. */
  public AudioInfo getAudio() {
    Handle open = open();
    AudioInfo audio = new AudioInfo(Native.audio(open, open.address));
    return audio.getSampleRate() == 0 ? null : audio;
  }

  /** The working memory of one instance. */
  public int getArenaBytes() {
    open();
    return arenaBytes;
  }

  /** The part of that which carries over from run to run; 0 unless the model streams. */
  public int getStateBytes() {
    open();
    return stateBytes;
  }

  /**
   * Lets go of the model's bytes, which the garbage collector frees once no instance uses them.
   * Closing twice does nothing.
   */
  @Override
  public void close() {
    handle = null;
  }

  long address() {
    return open().address;
  }

  private Handle open() {
    Handle open = handle;
    if (open == null) {
      throw new QmoteException(Reason.CLOSED, "the model is closed");
    }
    return open;
  }
}
