import static org.junit.Assert.assertEquals;

import com.example.text.TextGenerator;
import java.io.IOException;
import org.junit.Test;
import org.qmote.Instance;
import org.qmote.QmoteException;

public class DecoderTest {
  @Test
  public void itWritesTheHostsTokensUntilTheContextIsFull() throws IOException {
    byte[] text = Samples.bytes("text.u8");
    try (Instance instance = Samples.load("decoder").newInstance()) {
      TextGenerator generator = new TextGenerator(instance);
      for (int round = 0; round < 2; round++) {
        assertEquals(text[2], generator.next(text[0], text[1]));
        for (int at = 3; at < text.length; at++) {
          assertEquals(text[at], generator.next(text[at - 1]));
        }
        Samples.assertFails(QmoteException.Reason.CONTEXT_FULL, "is full", () -> generator.next(1));
        instance.reset();
      }
    }
  }
}
