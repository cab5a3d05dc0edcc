package dev.gearbox.lite.gpu;

import dev.gearbox.lite.Delegate;
import org.json.JSONException;
import org.json.JSONObject;

/** Prefers the GPU. Where there is none, or it fails validation, the model runs on the CPU. */
public class GpuDelegateFactory implements Delegate {
  /** LiteRT's options and their defaults. Each is a field of GPUSettings. */
  public static class Options {
    public static final int INFERENCE_PREFERENCE_FAST_SINGLE_ANSWER = 0;
    public static final int INFERENCE_PREFERENCE_SUSTAINED_SPEED = 1;

    /** Gearbox has no back end for OpenGL, so that choice runs on the CPU. */
    public enum GpuBackend {
      UNSET,
      OPENCL,
      OPENGL
    }

    private boolean isPrecisionLossAllowed = true;
    private boolean areQuantizedModelsAllowed = true;
    private int inferencePreference = INFERENCE_PREFERENCE_FAST_SINGLE_ANSWER;
    private String serializationDir;
    private String modelToken;
    private GpuBackend forceBackend = GpuBackend.UNSET;

    public Options setPrecisionLossAllowed(boolean allowed) {
      isPrecisionLossAllowed = allowed;
      return this;
    }

    public Options setQuantizedModelsAllowed(boolean allowed) {
      areQuantizedModelsAllowed = allowed;
      return this;
    }

    public Options setInferencePreference(int preference) {
      inferencePreference = preference;
      return this;
    }

    public Options setSerializationParams(String folder, String token) {
      serializationDir = folder;
      modelToken = token;
      return this;
    }

    public Options setForceBackend(GpuBackend backend) {
      forceBackend = backend;
      return this;
    }

    String toCandidateJson() {
      try {
        JSONObject gpu =
            new JSONObject()
                .put("is_precision_loss_allowed", isPrecisionLossAllowed)
                .put("enable_quantized_inference", areQuantizedModelsAllowed)
                .put("inference_preference", inferencePreference)
                .put("force_backend", forceBackend.name())
                .putOpt("cache_directory", serializationDir)
                .putOpt("model_token", modelToken);
        JSONObject settings = new JSONObject().put("delegate", "GPU").put("gpu_settings", gpu);
        return new JSONObject().put("name", "gpu").put("tflite_settings", settings).toString();
      } catch (JSONException impossible) {
        throw new AssertionError(impossible);
      }
    }
  }

  private final String candidate;

  public GpuDelegateFactory() {
    this(new Options());
  }

  public GpuDelegateFactory(Options options) {
    candidate = options.toCandidateJson();
  }

  @Override
  public String toCandidateJson() {
    return candidate;
  }

  @Override
  public void close() {}
}
