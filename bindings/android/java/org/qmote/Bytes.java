package org.qmote;

// BEGIN ANDROID
import android.content.res.AssetFileDescriptor;
import android.content.res.AssetManager;
// END ANDROID
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;

/** Gets a model's bytes to where native code can read them, with no copy if that can be. */
final class Bytes {
  private static final int MODEL_ALIGNMENT = 4;

  private Bytes() {}

  /** What remains of {@code buffer}, direct and aligned. */
  static ByteBuffer usable(ByteBuffer buffer) {
    ByteBuffer rest = buffer.slice();
    if (rest.isDirect() && Native.address(rest) % MODEL_ALIGNMENT == 0) {
      return rest;
    }
    return Native.allocate(rest.remaining()).put(rest);
  }

  static ByteBuffer ofFile(File file) throws IOException {
    try (FileInputStream stream = new FileInputStream(file)) {
      return map(stream, 0, stream.getChannel().size());
    }
  }

  // BEGIN ANDROID
  static ByteBuffer ofAsset(AssetManager assets, String name) throws IOException {
    try (AssetFileDescriptor asset = assets.openFd(name);
        FileInputStream apk = new FileInputStream(asset.getFileDescriptor())) {
      return map(apk, asset.getStartOffset(), asset.getLength());
    } catch (FileNotFoundException compressedOrAbsent) {
      try (InputStream stream = assets.open(name)) {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream(stream.available());
        copy(stream, bytes);
        return ByteBuffer.wrap(bytes.toByteArray());
      }
    }
  }
  // END ANDROID

  private static ByteBuffer map(FileInputStream file, long start, long size) throws IOException {
    if (size > Integer.MAX_VALUE) {
      throw new IOException("the file has " + size + " bytes, more than a Java buffer holds");
    }
    return file.getChannel().map(FileChannel.MapMode.READ_ONLY, start, size);
  }

  static void copy(InputStream from, OutputStream to) throws IOException {
    byte[] chunk = new byte[1 << 16];
    for (int count; (count = from.read(chunk)) >= 0; ) {
      to.write(chunk, 0, count);
    }
  }
}
