package android.content.res;

import android.os.ParcelFileDescriptor;
import java.io.Closeable;
import java.io.IOException;

public record AssetFileDescriptor(
    ParcelFileDescriptor getParcelFileDescriptor, long getStartOffset, long getLength)
    implements Closeable {
  @Override
  public void close() throws IOException {
    getParcelFileDescriptor.stream().close();
  }
}
