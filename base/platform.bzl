"""What everything that is linked for Android needs."""

visibility("//...")

# Android 15 may have pages of 16 KB, and then loads nothing that is aligned to less.
ANDROID_PAGE_LINKOPTS = ["-Wl,-z,max-page-size=16384", "-Wl,-z,common-page-size=16384"]
