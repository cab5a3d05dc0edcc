# shellcheck shell=bash
# Cross-builds the dependencies for arm64 Linux, and runs the tests under qemu-user.

ARM64_PACKAGES=(libc6-dev-arm64-cross libstdc++-12-dev-arm64-cross llvm-19 qemu-user)
ARM64_SYSTEM=$GEARBOX_CACHE/arm64/system-r2

# Makes apt and CMake work for arm64 in the calling subshell. FOLDER is for their settings.
target_arm64() {
  local folder=$1
  mkdir -p "$folder"
  echo 'APT::Architecture "arm64"; APT::Architectures { "arm64"; };' >"$folder/apt.conf"
  cat >"$folder/toolchain.cmake" <<'CMAKE'
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
foreach(language ASM C CXX)
  set(CMAKE_${language}_COMPILER_TARGET aarch64-linux-gnu)
endforeach()
set(CMAKE_EXE_LINKER_FLAGS_INIT -fuse-ld=lld)
set(FLATBUFFERS_BUILD_FLATC OFF CACHE BOOL "The host's is used")
CMAKE
  export APT_CONFIG=$folder/apt.conf CMAKE_TOOLCHAIN_FILE=$folder/toolchain.cmake
  DEBIAN13_STATE=$folder/index
}

build_arm64_library() {
  target_arm64 "$2.settings"
  build_library "$1" "" "$2"
  rm -rf "${2:?}.settings"
}

# Debian 12's static libraries for arm64, which only the command and the tests link.
unpack_arm64_system() {
  local work=$ARM64_SYSTEM.work
  rm -rf "${work:?}"
  target_arm64 "$work"
  update_debian13_index
  sed -i -e '/^deb-src/d' -e 's/ trixie / bookworm /' "$DEBIAN13_STATE/sources.list"
  debian13_apt --error-on=any update
  debian13_binaries "$work/packages" libexif-dev libgmock-dev libgtest-dev libjpeg62-turbo-dev \
    libpng-dev libprotobuf-dev zlib1g-dev
  mkdir -p "$ARM64_SYSTEM/lib" "$ARM64_SYSTEM/include"
  cp "$work"/packages/usr/lib/aarch64-linux-gnu/*.a "$ARM64_SYSTEM/lib"
  # The one header that differs from the host's.
  cp "$work/packages/usr/include/aarch64-linux-gnu/jconfig.h" "$ARM64_SYSTEM/include"
  rm -rf "${work:?}"
}

# provide_arm64_library NAME BUILD DURATION: exports GEARBOX_<NAME>_PREFIX_CROSS, which Bazel reads.
provide_arm64_library() {
  local prefix=$GEARBOX_CACHE/arm64/$2
  once "$prefix" "Building $1 for arm64, once (about $3 on two cores)" \
    build_arm64_library "$1" "$prefix"
  export "GEARBOX_${1^^}_PREFIX_CROSS=$prefix"
}

set_up_arm64() {
  if ! is_debian_12 || [ "$(uname -m)" != x86_64 ]; then
    die "cross-building for arm64 is automatic only on Debian 12 on x86-64" \
      "On an arm64 machine, run './dev test'."
  fi
  install_packages "${ARM64_PACKAGES[@]}"
  once "$ARM64_SYSTEM" "Fetching Debian's libraries for arm64" unpack_arm64_system
  provide_arm64_library xnnpack "$XNNPACK_BUILD" "three minutes"
  provide_arm64_library abseil "$ABSEIL_BUILD" "half a minute"
  provide_arm64_library flatbuffers "$FLATBUFFERS_BUILD" "ten seconds"
  provide_arm64_library highway "$HIGHWAY_BUILD" "20 seconds"
  export GEARBOX_ARM64_LIBRARIES=$ARM64_SYSTEM/lib
  set_up_precompiled --target=aarch64-linux-gnu
}
