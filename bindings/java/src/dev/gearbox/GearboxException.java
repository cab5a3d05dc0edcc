package dev.gearbox;

/** A failure, whose message names the place and the cause. A runner can be used after one. */
public final class GearboxException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** In the order of the C API's codes. */
  public enum Kind {
    /** An argument, a model or settings are wrong, or a model failed to run. */
    INVALID,
    /** Valid, but beyond Gearbox. */
    UNSUPPORTED,
    /** A file, plugin, library or device is missing or out of reach. */
    UNAVAILABLE,
    /** Too large, or out of memory or storage. */
    OVER_LIMIT,
    OTHER,
    CANCELLED,
    DEADLINE_EXCEEDED;

    static Kind of(int code) {
      return code >= 1 && code <= values().length ? values()[code - 1] : OTHER;
    }
  }

  private final Kind kind;

  GearboxException(Kind kind, String message) {
    super(message);
    this.kind = kind;
  }

  static GearboxException invalid(String message) {
    return new GearboxException(Kind.INVALID, message);
  }

  public Kind getKind() {
    return kind;
  }
}
