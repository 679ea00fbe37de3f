import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;

import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import org.junit.Test;
import org.qmote.Instance;
import org.qmote.Model;
import org.qmote.QmoteException.Reason;
import org.qmote.Threads;

public class ThreadsTest {
  private static float[] run(Instance instance) {
    float[] input = new float[8 * 64 * 64];
    for (int at = 0; at < input.length; at++) {
      input[at] = at * 37 % 101 - 50;
    }
    instance.input(0).set(input);
    instance.run();
    return instance.output(0).toFloatArray();
  }

  @Test
  public void threadsChangeNoValueAndCanBeClosedAtAnyTime() throws IOException {
    Model model = Samples.load("large");
    float[] alone = run(model.newInstance());
    Threads threads = new Threads(3);
    Model shared = model.withKernels("portable").withThreads(threads);
    assertEquals("portable", shared.getKernels());
    Instance instance = shared.withKernels(model.getKernels()).newInstance();
    assertArrayEquals(alone, run(instance), 0);

    CompletableFuture<float[]> meanwhile = CompletableFuture.supplyAsync(() -> run(instance));
    threads.close();
    threads.close();
    assertArrayEquals(alone, meanwhile.join(), 0);
    Samples.assertFails(Reason.CLOSED, "threads", () -> model.withThreads(threads));
    assertArrayEquals(alone, run(instance), 0);
  }

  @Test
  public void threadsThatNoVariableHoldsLiveOn() throws IOException {
    Model model = Samples.load("large");
    Instance instance = model.withThreads(new Threads(2)).newInstance();
    System.gc();
    assertArrayEquals(run(model.newInstance()), run(instance), 0);
  }

  @Test
  public void aCountOutOfRangeIsRefused() {
    Samples.assertFails(Reason.THREADS_UNAVAILABLE, "not -1", () -> new Threads(-1));
    Samples.assertFails(Reason.THREADS_UNAVAILABLE, "65 threads", () -> new Threads(65));
  }
}
