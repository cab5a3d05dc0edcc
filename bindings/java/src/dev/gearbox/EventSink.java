package dev.gearbox;

import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** Moves events from inside a runner, where it must not be called, to a listener's executor. */
final class EventSink {
  static final Executor DEFAULT_EXECUTOR = serialExecutor("gearbox-events");

  private final Executor executor;
  private final Listener listener;

  EventSink(Executor executor, Listener listener) {
    this.executor = executor;
    this.listener = listener;
  }

  /** One thread, which exists only while there is work. */
  static Executor serialExecutor(final String name) {
    ThreadFactory daemons =
        new ThreadFactory() {
          @Override
          public Thread newThread(Runnable work) {
            Thread thread = new Thread(work, name);
            thread.setDaemon(true);
            return thread;
          }
        };
    return new ThreadPoolExecutor(
        0, 1, 1, TimeUnit.SECONDS, new LinkedBlockingQueue<Runnable>(), daemons);
  }

  void post(final String json) {
    executor.execute(
        new Runnable() {
          @Override
          public void run() {
            listener.onEvent(new Event(json));
          }
        });
  }
}
