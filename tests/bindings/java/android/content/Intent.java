package android.content;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

public class Intent {
  public final Map<String, Integer> extras = new ConcurrentHashMap<>();

  public int getIntExtra(String name, int otherwise) {
    return extras.getOrDefault(name, otherwise);
  }
}
