package dev.gearbox;

import dev.gearbox.lite.Interpreter;
import java.io.File;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * For ../bindings.py: Calls LIBRARY MODEL CALLS_IN_A_ROUND ROUNDS. Each line has one round's
 * microseconds for a call from C, through Runner and through Interpreter, all on one runner.
 */
public final class Calls {
  private static native double inC(long runner, ByteBuffer source, ByteBuffer result, int count);

  private static double time(Runnable call, int count) {
    long start = System.nanoTime();
    for (int i = 0; i < count; ++i) call.run();
    return (System.nanoTime() - start) / 1e3 / count;
  }

  public static void main(String[] arguments) {
    System.load(arguments[0]);
    int count = Integer.parseInt(arguments[2]);
    int rounds = Integer.parseInt(arguments[3]);
    Interpreter interpreter = new Interpreter(new File(arguments[1]));
    Runner runner = interpreter.getRunner();
    ByteBuffer source = allocate(runner.input(0));
    ByteBuffer result = allocate(runner.output(0));
    Runnable direct =
        () -> {
          runner.input(0).write(source);
          runner.run();
          result.clear().put(runner.output(0).getBuffer());
        };
    Runnable asLiteRt = () -> interpreter.run(source, result.clear());

    // The first half lets the JIT compile.
    double[][] times = new double[2 * rounds][3];
    for (int round = 0; round < times.length; ++round) {
      for (int turn = 0; turn < 3; ++turn) {
        int way = (round + turn) % 3;
        times[round][way] =
            way == 0
                ? inC(runner.handle.address, source, result, count)
                : time(way == 1 ? direct : asLiteRt, count);
      }
    }
    for (int round = rounds; round < times.length; ++round) {
      System.out.println(java.util.Arrays.toString(times[round]));
    }
    interpreter.close();
  }

  private static ByteBuffer allocate(Tensor like) {
    return ByteBuffer.allocateDirect(like.getBuffer().capacity()).order(ByteOrder.nativeOrder());
  }
}
