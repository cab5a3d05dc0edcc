# shellcheck shell=bash
# What the Android library is compiled with, and what its tests need.

ANDROID_JAR_PREFIX=$GEARBOX_CACHE/android-23
DX_PREFIX=$GEARBOX_CACHE/dx
KOTLIN_PREFIX=$GEARBOX_CACHE/kotlin-2.3.20

# No release of Debian has android.jar.
fetch_android_jar() {
  local DEBIAN13_STATE=$ANDROID_JAR_PREFIX/index
  DEBIAN_SUITE=sid update_debian13_index
  debian13_binaries "$ANDROID_JAR_PREFIX/package" libandroid-23-java
  mv "$ANDROID_JAR_PREFIX/package/usr/share/java/com.android.android-23.jar" "$ANDROID_JAR_PREFIX/android.jar"
  rm -rf "${ANDROID_JAR_PREFIX:?}"/{index,package}
}

# Sets ANDROID_JAR to the oldest that the SDK at $ANDROID_HOME has from level 24 on, or to Debian's.
set_up_java() {
  if is_debian_12 && ! command -v javac >/dev/null; then install_packages openjdk-17-jdk-headless; fi
  command -v javac >/dev/null || die "the Android library needs a JDK, with javac on the PATH"
  for ANDROID_JAR in "${ANDROID_HOME:-/nonexistent}"/platforms/android-{2[4-9],[3-9][0-9]}*/android.jar; do
    [ ! -f "$ANDROID_JAR" ] || return 0
  done
  is_debian_12 || die "ANDROID_HOME must name an Android SDK that has a platform of level 24 or later"
  once "$ANDROID_JAR_PREFIX" "Fetching android.jar from Debian" fetch_android_jar
  ANDROID_JAR=$ANDROID_JAR_PREFIX/android.jar
}

set_up_java_tests() {
  set_up_java
  install_packages junit4 libandroid-json-java
  export GEARBOX_ANDROID_JAR=$ANDROID_JAR
}

# Debian has dx only as a part of a source package.
compile_dx() {
  update_debian13_index
  debian13_source android-platform-tools "$DX_PREFIX/source"
  find "$DX_PREFIX/source/dalvik/dx/src" -name '*.java' >"$DX_PREFIX/files"
  javac -nowarn -encoding UTF-8 -d "$DX_PREFIX/classes" @"$DX_PREFIX/files"
  rm -rf "${DX_PREFIX:?}"/{files,source,source.download}
}

set_up_apk_tools() {
  set_up_java_tests
  install_packages aapt android-framework-res apksigner dexdump proguard-cli zipalign
  once "$DX_PREFIX" "Compiling dx" compile_dx
  conda_tool "$KOTLIN_PREFIX" kotlin=2.3.20
  export GEARBOX_DX=$DX_PREFIX/classes GEARBOX_KOTLIN=$KOTLIN_PREFIX
}
