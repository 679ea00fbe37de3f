import com.sun.management.ThreadMXBean;
import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import org.qmote.Input;
import org.qmote.Instance;
import org.qmote.Model;
import org.qmote.Output;

/**
 * Runs MODEL: the loop of runs.rs through JNI. Prints the median nanoseconds of a run, the sum of
 * a batch's results, and the bytes of garbage of all timed runs.
 */
public final class Runs {
  private static final int BATCHES = 101;
  private static final int RUNS = 2000;
  private static final int MOST_PASSES = 5;

  public static void main(String[] arguments) throws IOException {
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    Instance instance = Model.fromFile(new File(arguments[0])).newInstance();
    float[] values = new float[instance.input(0).floatBuffer().capacity()];
    Arrays.fill(values, 0.5f);
    long[] times = new long[BATCHES];
    long sum = 0;
    long garbage = 0;
    // The first pass lets the JIT compiler finish. On a busy machine it needs more, and until then
    // the JVM itself allocates now and then. Garbage of the runs would be there in every pass.
    for (int pass = 0; pass < 2 || (garbage > 0 && pass < MOST_PASSES); pass++) {
      garbage = 0;
      for (int batch = 0; batch < BATCHES; batch++) {
        long allocated = threads.getCurrentThreadAllocatedBytes();
        long start = System.nanoTime();
        sum = batch(instance, values);
        times[batch] = System.nanoTime() - start;
        garbage += threads.getCurrentThreadAllocatedBytes() - allocated;
      }
    }
    Arrays.sort(times);
    System.out.println(times[BATCHES / 2] / RUNS + " " + sum + " " + garbage);
  }

  private static long batch(Instance instance, float[] values) {
    Input input = instance.input(0);
    Output output = instance.output(0);
    long sum = 0;
    for (int run = 0; run < RUNS; run++) {
      input.floatBuffer().put(values);
      instance.run();
      sum += Float.floatToRawIntBits(output.floatBuffer().get(0));
    }
    return sum;
  }
}
