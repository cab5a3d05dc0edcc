package dev.gearbox.lite.nnapi;

import dev.gearbox.lite.Delegate;

/** Gearbox has no back end for NNAPI, so an app that asks for it falls back. */
public class NnApiDelegate implements Delegate {
  @Override
  public String toCandidateJson() {
    return "{\"name\": \"nnapi\", \"tflite_settings\": {\"delegate\": \"NNAPI\"}}";
  }

  @Override
  public void close() {}
}
