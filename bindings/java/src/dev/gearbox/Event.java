package dev.gearbox;

import org.json.JSONException;
import org.json.JSONObject;

/** One step in choosing a back end, or in falling back. docs/c-api.md lists the kinds. */
public final class Event {
  private final JSONObject fields;

  Event(String json) {
    try {
      fields = new JSONObject(json);
    } catch (JSONException impossible) {
      throw new AssertionError(impossible);
    }
  }

  /** Such as "validated", "failed" or "selected". Kinds may be added. */
  public String getKind() {
    return fields.optString("kind");
  }

  public String getCandidate() {
    return fields.optString("candidate");
  }

  public String getOutcome() {
    return fields.optString("outcome");
  }

  public String getReason() {
    return fields.optString("reason");
  }

  public double getDurationMicros() {
    return fields.optDouble("duration_us");
  }

  /** As JSON. */
  @Override
  public String toString() {
    return fields.toString();
  }
}
