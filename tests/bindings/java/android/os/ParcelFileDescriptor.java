package android.os;

import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.lang.reflect.Field;

public record ParcelFileDescriptor(FileInputStream stream) {
  public int getFd() throws Exception {
    Field number = FileDescriptor.class.getDeclaredField("fd");
    number.setAccessible(true);
    return number.getInt(stream.getFD());
  }
}
