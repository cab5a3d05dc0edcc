package dev.gearbox.lite;

import dev.gearbox.Event;
import dev.gearbox.Listener;
import dev.gearbox.Settings;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.logging.Logger;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

/** Turns LiteRT's delegates into a policy. */
final class Policies {
  /** An app for LiteRT has no other way to hear that it runs on less than it asked for. */
  static final Listener LOG_FALLBACKS =
      new Listener() {
        @Override
        public void onEvent(Event event) {
          if (!event.getKind().equals("failed")) return;
          Logger.getLogger("gearbox")
              .warning("leaving " + event.getCandidate() + ": " + event.getReason());
        }
      };

  private Policies() {}

  /** The delegates in order, and then the CPU. */
  static Settings preferring(List<Delegate> delegates, boolean usesXnnpack) {
    try {
      JSONObject cpu = new JSONObject().put("disable_default_delegates", !usesXnnpack);
      if (delegates.isEmpty()) return Settings.fromJson(cpu.toString());
      JSONArray candidates = new JSONArray();
      Set<String> names = new HashSet<>();
      for (Delegate delegate : delegates) {
        JSONObject candidate = new JSONObject(delegate.toCandidateJson());
        String name = candidate.getString("name");
        if (!names.add(name)) candidate.put("name", name + "-" + (candidates.length() + 1));
        if (!usesXnnpack) {
          JSONObject own = candidate.optJSONObject("tflite_settings");
          candidate.put(
              "tflite_settings", own == null ? cpu : own.put("disable_default_delegates", true));
        }
        candidates.put(candidate);
      }
      if (usesXnnpack) cpu.put("delegate", "XNNPACK");
      candidates.put(
          new JSONObject().put("name", usesXnnpack ? "xnnpack" : "cpu").put("tflite_settings", cpu));
      return Settings.fromJson(
          new JSONObject().put("policy_version", 1).put("candidates", candidates).toString());
    } catch (JSONException cause) {
      throw new IllegalArgumentException("a delegate's candidate is faulty", cause);
    }
  }
}
