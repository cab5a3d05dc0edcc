# shellcheck shell=bash
# './dev aar'. Source it; do not run it.

declare -A ANDROID_CONFIGS=([arm64-v8a]=android_arm64 [armeabi-v7a]=android_armv7 [x86_64]=android_x86_64)

# build_jni_to FOLDER STRIP [OPTION...]: the three native files, for the platform of Bazel's options.
build_jni_to() {
  local folder=$1 strip=$2 root file
  shift 2
  run_bazel build "$@" //bindings/java:native_files
  root=$(run_bazel info "$@" execution_root)
  mkdir -p "$folder"
  while read -r file; do
    "$strip" -o "$folder/${file##*/}" "$root/$file"
    chmod 755 "$folder/${file##*/}"
  done < <(run_bazel cquery "$@" --output=files //bindings/java:native_files)
}

# aar_to FOLDER: prints the library's path.
aar_to() {
  local folder=$1 work abi ndk strips options=()
  set_up_java
  work=$(mktemp -d)
  if [ -n "${ANDROID_NDK_HOME:-}" ]; then
    ndk=$(sed -n 's/^Pkg.Revision *= *\([0-9]*\).*/\1/p' "$ANDROID_NDK_HOME/source.properties") ||
      die "ANDROID_NDK_HOME must name an Android NDK, which has source.properties"
    strips=("$ANDROID_NDK_HOME"/toolchains/llvm/prebuilt/*/bin/llvm-strip)
    set_up_build
    # The precompiled headers are this machine's.
    PRECOMPILED=()
    for abi in ${GEARBOX_ANDROID_ABIS:-${!ANDROID_CONFIGS[@]}}; do
      [ -n "${ANDROID_CONFIGS[$abi]:-}" ] || die "there is no ABI $abi" "There are: ${!ANDROID_CONFIGS[*]}"
      say "Building Gearbox for $abi"
      build_jni_to "$work/jni/$abi" "${strips[0]}" --config="${ANDROID_CONFIGS[$abi]}"
    done
    options=(--jni "$work/jni" --ndk "$ndk")
    if is_debian_12; then
      gather_licences "$work/licences"
      options+=(--licences "$work/licences")
    fi
  else
    say "The native libraries are left out, since ANDROID_NDK_HOME names no NDK."
    say "An app compiles against this AAR, but cannot run a model with it."
  fi
  python3 "$GEARBOX_ROOT/bindings/java/make_aar.py" "$folder" --android-jar "$ANDROID_JAR" "${options[@]}"
  rm -rf "${work:?}"
}
