import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertSame;
import static org.junit.Assert.assertTrue;
import static org.qmote.QmoteException.Reason.*;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.ShortBuffer;
import org.junit.Test;
import org.qmote.AudioInfo;
import org.qmote.Input;
import org.qmote.Instance;
import org.qmote.Model;
import org.qmote.Output;
import org.qmote.Quantization;

public class InstanceTest {
  @Test
  public void aStreamGivesTheHostsResultsInBlocksOfAnyLength() throws IOException {
    Model model = Samples.load("word");
    AudioInfo audio = model.getAudio();
    assertEquals(16000, audio.getSampleRate());
    ShortBuffer sound =
        ByteBuffer.wrap(Samples.bytes("word.i16")).order(ByteOrder.LITTLE_ENDIAN).asShortBuffer();
    Instance instance = model.newInstance();
    for (int block : new int[] {77, 1000, sound.capacity()}) {
      ByteBuffer results = ByteBuffer.allocate(Samples.bytes("word.i8").length);
      for (sound.clear(); sound.position() < sound.capacity(); ) {
        sound.limit(Math.min(sound.position() + block, sound.capacity()));
        while (instance.listen(sound)) {
          long heard = audio.getFirstResult() + results.position() * audio.getInterval();
          assertEquals(heard, sound.position());
          results.put(instance.output(0).toByteArray());
        }
      }
      assertArrayEquals(Samples.bytes("word.i8"), results.array());
      instance.reset();
    }
    Model digits = Samples.load("digits");
    assertSame(null, digits.getAudio());
    Samples.assertFails(NO_SUCH_TENSOR, "--audio", () -> digits.newInstance().listen(sound));
  }

  @Test
  public void everyTypeAndSizeGoesInAndOut() throws IOException {
    Instance instance = Samples.load("types").newInstance();
    for (int rows : new int[] {2, 0, 4, 1}) {
      float[] values = new float[3 * rows];
      float[] negated = new float[3 * rows];
      for (int at = 0; at < values.length; at++) {
        negated[at] = -(values[at] = at + 1);
      }
      instance.input("x").setShape(rows, 3).set(values);
      instance.input("half").set(new short[] {0x3c00, 0x4000});
      instance.input("small").set(new byte[] {-1, 2});
      instance.input("unsigned").byteBuffer().put((byte) 200).put((byte) 3);
      instance.input("whole").intBuffer().put(70_000).put(-4);
      instance.input("wide").set(new long[] {1L << 40, -5});
      instance.input("flag").set(new boolean[] {true, false});
      instance.input("sample").set(new short[] {300, -7});
      instance.run();
      assertArrayEquals(new int[] {rows, 3}, instance.output("y").getShape());
      assertArrayEquals(negated, instance.output("y").toFloatArray(), 0);
      assertArrayEquals(new short[] {-0x4400, -0x4000}, instance.output(1).toShortArray());
      assertArrayEquals(new byte[] {-1, 2}, instance.output(2).toByteArray());
      assertArrayEquals(new byte[] {(byte) 200, 3}, instance.output(3).toByteArray());
      assertArrayEquals(new int[] {140_000, -8}, instance.output(4).toIntArray());
      assertArrayEquals(new long[] {1L << 41, -10}, instance.output(5).toLongArray());
      assertArrayEquals(new boolean[] {false, true}, instance.output(6).toBooleanArray());
      assertArrayEquals(new short[] {600, -14}, instance.output(7).toShortArray());
    }
  }

  @Test
  public void buffersAreDirectAndKeptBetweenRuns() throws IOException {
    Instance instance = Samples.load("digits").newInstance();
    FloatBuffer pixels = instance.input(0).floatBuffer().put(Samples.SEVEN);
    instance.run();
    FloatBuffer scores = instance.output(0).floatBuffer();
    assertTrue(pixels.isDirect() && scores.isDirect() && scores.isReadOnly());

    assertSame(pixels, instance.input("pixels").floatBuffer().put(Samples.SEVEN));
    int steps = 1;
    while (!instance.step()) {
      steps++;
    }
    assertTrue(steps > 1);
    assertSame(scores, instance.output("scores").floatBuffer());
    assertEquals(FloatBuffer.wrap(Samples.SCORES), scores);
  }

  private static float add(Instance total, float value) {
    total.input(0).set(new float[] {0, value});
    total.run();
    return -total.output(0).floatBuffer().get(1);
  }

  @Test
  public void stateCarriesOverUntilAReset() throws IOException {
    Instance total = Samples.load("total").newInstance();
    assertArrayEquals(new float[] {1, 3}, new float[] {add(total, 1), add(total, 2)}, 0);
    total.reset();
    assertEquals(5, add(total, 5), 0);
  }

  @Test
  public void codesHaveAliasesAndValues() throws IOException {
    Instance instance = Samples.load("codes").newInstance();
    assertSame(instance.input("serving:0"), instance.input("level"));
    assertEquals("result", instance.output(0).getInfo().getAlias());
    Quantization in = instance.input(0).getInfo().getQuantization();
    Quantization out = instance.output(0).getInfo().getQuantization();
    assertTrue(in.getScale() == 0.5f && in.getZeroPoint() == -3 && out.getZeroPoint() == 125);
    Quantization again = Samples.load("codes").input(0).getQuantization();
    assertTrue(in.equals(again) && in.hashCode() == again.hashCode() && !in.equals(out));
    assertEquals("scale 0.5, zero point -3", in.toString());
    assertEquals(-3, in.quantize(Math.nextDown(0.25f)));

    float[] values = {0.25f, -0.25f, 0.2f, 1000, -1000, Float.NaN};
    assertArrayEquals(new byte[] {-2, -4, -3, 127, -128, -3}, in.quantize(values));
    instance.input(0).set(in.quantize(values));
    instance.run();
    byte[] codes = instance.output(0).toByteArray();
    assertArrayEquals(out.quantize(values), codes);
    assertArrayEquals(new float[] {0.5f, -0.5f, 0, 65, -62.5f, 0}, out.dequantize(codes), 0);
  }

  @Test
  public void misuseThrowsAndLeavesTheInstanceUsable() throws IOException {
    Instance instance = Samples.load("digits").newInstance();
    Input pixels = instance.input(0);
    Output scores = instance.output(0);
    Samples.assertFails(INPUT_MISSING, "'pixels' is not set", instance::run);
    Samples.assertFails(NO_OUTPUTS, "no outputs", scores::toFloatArray);
    Samples.assertFails(NO_SUCH_TENSOR, "'ink'", () -> instance.input("ink"));
    Samples.assertFails(NULL_ARGUMENT, "name", () -> instance.output(null));
    Samples.assertFails(NULL_ARGUMENT, "array", () -> pixels.set((float[]) null));
    Samples.assertFails(WRONG_TYPE, "holds f32, not i64", pixels::longBuffer);
    Samples.assertFails(WRONG_SIZE, "64 elements, not 3", () -> pixels.set(new float[3]));
    Samples.assertFails(INPUT_MISSING, "'pixels' is not set", instance::run);
    pixels.floatBuffer().put(Samples.SEVEN).put(0, Float.NaN);
    Samples.assertFails(BAD_VALUE, "NaN", instance::run);
    Samples.assertHostsBits(instance);
    Samples.assertFails(WRONG_SIZE, "10 elements, not 11", () -> scores.copyTo(new float[11]));
    Samples.assertFails(WRONG_TYPE, "holds f32, not i8", scores::toByteArray);

    Input x = Samples.load("types").newInstance().input("x");
    Samples.assertFails(WRONG_SHAPE, "give its shape", x::floatBuffer);
    Samples.assertFails(WRONG_SHAPE, "at most 4", () -> x.setShape(5, 3).floatBuffer());
    Samples.assertFails(WRONG_SHAPE, "negative", () -> x.setShape(-1, 3));
    Samples.assertFails(WRONG_SHAPE, "not 20", () -> x.setShape(new int[20]).floatBuffer());
  }
}
