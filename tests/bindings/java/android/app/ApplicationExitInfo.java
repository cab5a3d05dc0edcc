package android.app;

public record ApplicationExitInfo(int getPid, int getReason) {}
