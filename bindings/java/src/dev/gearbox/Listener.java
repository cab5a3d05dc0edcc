package dev.gearbox;

/** Hears of a runner's events, in order. It may call the runner. */
public interface Listener {
  void onEvent(Event event);
}
