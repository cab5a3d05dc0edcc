package dev.gearbox.lite;

import java.io.Closeable;

/** A back end to prefer. It becomes a candidate of a policy, and holds nothing that needs closing. */
public interface Delegate extends Closeable {
  /** The candidate as a JSON object, as docs/policy.md describes it. */
  String toCandidateJson();

  @Override
  void close();
}
