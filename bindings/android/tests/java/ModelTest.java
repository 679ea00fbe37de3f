import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNotEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertSame;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;
import static org.qmote.QmoteException.Reason.*;

import android.content.res.AssetManager;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.List;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.qmote.Dimension;
import org.qmote.Model;
import org.qmote.Qmote;

public class ModelTest {
  private final byte[] digits = Samples.bytes("digits.qmote");

  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  @Test
  public void everyKernelSetGivesTheHostsBits() throws IOException {
    Model model = Samples.load("digits");
    assertEquals(Qmote.getAvailableKernels().get(0), model.getKernels());
    assertTrue(Qmote.getAvailableKernels().size() >= 2);
    for (String name : Qmote.getAvailableKernels()) {
      assertEquals(name, model.withKernels(name).getKernels());
      Samples.assertHostsBits(model.withKernels(name).newInstance());
    }
    Samples.assertFails(KERNELS_UNAVAILABLE, "portable", () -> model.withKernels("portable\0"));
    assertTrue(Qmote.getVersion().matches("\\d+\\.\\d+\\.\\d+"));
  }

  @Test
  public void onlyAnAlignedDirectBufferIsUsedInPlace() {
    for (int start : new int[] {4, 5}) {
      ByteBuffer buffer = ByteBuffer.allocateDirect(start + digits.length);
      buffer.position(start).mark();
      buffer.put(digits).reset();
      Model model = Model.fromBuffer(buffer);
      assertEquals(start, buffer.position());
      Samples.assertHostsBits(model.newInstance());
      buffer.put(start + 2000, (byte) ~digits[2000]);
      if (start == 4) {
        Samples.assertFails(DAMAGED, "checksum", model::verify);
      } else {
        model.verify();
      }
    }
    Samples.assertHostsBits(Model.fromBuffer(ByteBuffer.wrap(digits)).newInstance());
  }

  @Test
  public void anAssetIsMappedUnlessItIsCompressed() throws IOException {
    for (boolean compressed : new boolean[] {false, true}) {
      File apk = folder.newFile();
      byte[] bytes = ByteBuffer.allocate(36 + digits.length).put(new byte[36]).put(digits).array();
      Files.write(apk.toPath(), bytes);
      AssetManager assets = new AssetManager("digits.qmote", apk, 36, compressed);
      Model model = Model.fromAsset(assets, "digits.qmote");
      String mappings = new String(Samples.bytes("/proc/self/maps"));
      assertEquals(!compressed, mappings.contains(apk.getName()));
      Samples.assertHostsBits(model.newInstance());
      assertThrows(FileNotFoundException.class, () -> Model.fromAsset(assets, "absent"));
    }
  }

  @Test
  public void onlyALoaderThatSaysSoSkipsTheChecksum() throws IOException {
    digits[2000] ^= 1;
    File file = folder.newFile();
    Files.write(file.toPath(), digits);
    Samples.assertFails(DAMAGED, "checksum", () -> Model.fromBuffer(ByteBuffer.wrap(digits)));
    Samples.assertFails(DAMAGED, "checksum", () -> Model.fromFile(file));
    for (boolean compressed : new boolean[] {false, true}) {
      AssetManager assets = new AssetManager("digits.qmote", file, 0, compressed);
      Samples.assertFails(DAMAGED, "checksum", () -> Model.fromAsset(assets, "digits.qmote"));
    }
    Model unchecked = Model.fromBufferWithoutChecksum(ByteBuffer.wrap(digits));
    Samples.assertFails(DAMAGED, "checksum", unchecked.withKernels("portable")::verify);
  }

  @Test
  public void tensorsAreDescribed() throws IOException {
    Model model = Samples.load("types");
    assertEquals("x: f32[n=..4, 3]", model.input(0).toString());
    assertEquals("flag2: bool[2]", model.getOutputs().get(6).toString());
    List<Dimension> dimensions = Samples.load("types").input(0).getDimensions();
    assertEquals(dimensions, model.input(0).getDimensions());
    assertNotEquals(dimensions.get(0), dimensions.get(1));
    assertNull(model.input("x").getAlias());
    assertNull(model.input("small").getQuantization());
    assertTrue(model.getStateBytes() == 0 && Samples.load("total").getStateBytes() > 0);
    Samples.assertFails(NO_SUCH_TENSOR, "the model has 8", () -> model.input(8));
    Samples.assertFails(NO_SUCH_TENSOR, "-1", () -> model.output(-1));
  }

  @Test
  public void namesMayHoldAnyCharacter() throws IOException {
    Model model = Samples.load("names");
    String name = model.input(0).getName();
    assertTrue(name.endsWith("\ud83d\ude00"));
    assertSame(model.input(0), model.input(name));
    Samples.assertFails(NO_SUCH_TENSOR, "\ud83d\ude00", () -> model.output(name));
  }

  @Test
  public void whatIsNotAWholeModelIsRefused() {
    Samples.assertFails(NULL_ARGUMENT, "buffer", () -> Model.fromBuffer(null));
    Samples.assertFails(NULL_ARGUMENT, "file", () -> Model.fromFile(null));
    Samples.assertFails(NOT_A_MODEL, "qmote pack", () -> Model.fromFile(folder.newFile()));
    Samples.assertFails(NOT_A_MODEL, "qmote pack", () -> Model.fromFile(new File("digits.onnx")));
    ByteBuffer start = ByteBuffer.wrap(digits, 0, 999);
    Samples.assertFails(DAMAGED, "cut short", () -> Model.fromBuffer(start));
  }
}
