package dev.gearbox;

import android.content.Context;
import java.io.File;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * A .task file or other zip archive, a .litertlm file, or a model with files zipped onto it. It is
 * opened as a {@link Model} is. Closing it is optional, and leaves its models valid.
 */
public final class ModelBundle implements AutoCloseable {
  private final Handle handle;
  private final Map<String, Long> sizes = new LinkedHashMap<>();

  private ModelBundle(long address) {
    for (int position = 0; ; ++position) {
      byte[] name = Native.bundleFileName(address, position);
      if (name == null) break;
      sizes.put(Native.decode(name), Native.bundleFileSize(address, position));
    }
    handle = new Handle(this, Native.BUNDLE, address);
  }

  public static ModelBundle fromFile(File file) {
    return new ModelBundle(Native.openFile(Native.BUNDLE, Native.encode(file.getPath())));
  }

  public static ModelBundle fromAsset(Context context, String name) {
    return new ModelBundle(Sources.openAsset(Native.BUNDLE, context, name));
  }

  public static ModelBundle fromBuffer(ByteBuffer contents) {
    return new ModelBundle(Sources.openBuffer(Native.BUNDLE, contents));
  }

  public List<String> getNames() {
    return new ArrayList<>(sizes.keySet());
  }

  /** A copy of one file, such as the labels. */
  public byte[] read(String name) {
    long size = sizes.containsKey(name) ? sizes.get(name) : 0;
    if (size > Integer.MAX_VALUE) {
      throw new GearboxException(GearboxException.Kind.OVER_LIMIT, name + " is over 2 GiB");
    }
    byte[] contents = new byte[(int) size];
    try (Borrowed call = new Borrowed()) {
      Native.bundleRead(call.add(this, handle), Native.encode(name), contents);
    }
    return contents;
  }

  /** A null name means the only model. */
  public Model model(String name) {
    try (Borrowed call = new Borrowed()) {
      return new Model(Native.bundleModel(call.add(this, handle), Native.encode(name)));
    }
  }

  @Override
  public void close() {
    handle.close();
  }
}
