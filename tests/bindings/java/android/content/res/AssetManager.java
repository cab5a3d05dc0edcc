package android.content.res;

import android.os.ParcelFileDescriptor;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;

public record AssetManager(File folder) {
  public InputStream open(String name) throws IOException {
    return new FileInputStream(new File(folder, name));
  }

  /** A .tflite file lies among other bytes, as in an APK. Other files count as compressed. */
  public AssetFileDescriptor openFd(String name) throws IOException {
    if (!name.endsWith(".tflite")) throw new FileNotFoundException("it is probably compressed");
    byte[] contents = Files.readAllBytes(new File(folder, name).toPath());
    File apk = File.createTempFile("app", ".apk");
    try (FileOutputStream stream = new FileOutputStream(apk)) {
      for (byte[] part : new byte[][] {new byte[100], contents, new byte[7]}) stream.write(part);
    }
    ParcelFileDescriptor file = new ParcelFileDescriptor(new FileInputStream(apk));
    apk.delete();
    return new AssetFileDescriptor(file, 100, contents.length);
  }
}
