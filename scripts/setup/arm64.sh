# shellcheck shell=bash
# Prepares cross-builds for arm64 Linux with glibc, and their tests under qemu-user.

ARM64_PACKAGES=(libc6-dev-arm64-cross libstdc++-12-dev-arm64-cross llvm-19 qemu-user)
ARM64_SYSTEM=$GEARBOX_CACHE/arm64/system-r2
ESTIMATOR_PREFIX=$GEARBOX_CACHE/arm64/${PYTHON_PREFIX##*/}

# arm64_binaries FOLDER PACKAGE...: unpacks Debian 12's packages for arm64. Call it in a subshell.
arm64_binaries() {
  local work=$1.index
  rm -rf "${work:?}"
  mkdir -p "$work"
  echo 'APT::Architecture "arm64"; APT::Architectures { "arm64"; };' >"$work/apt.conf"
  export APT_CONFIG=$work/apt.conf
  DEBIAN13_STATE=$work/index
  update_debian13_index
  sed -i -e '/^deb-src/d' -e 's/ trixie / bookworm /' "$DEBIAN13_STATE/sources.list"
  debian13_apt --error-on=any update
  debian13_binaries "$@"
  rm -rf "${work:?}"
}

# Debian 12's static libraries for arm64, which only the command and the tests link.
unpack_arm64_system() {
  local work=$ARM64_SYSTEM.work
  rm -rf "${work:?}"
  arm64_binaries "$work/packages" libexif-dev libgmock-dev libgtest-dev libjpeg62-turbo-dev \
    libpng-dev libprotobuf-dev zlib1g-dev
  mkdir -p "$ARM64_SYSTEM/lib" "$ARM64_SYSTEM/include"
  cp "$work"/packages/usr/lib/aarch64-linux-gnu/*.a "$ARM64_SYSTEM/lib"
  # The one header that differs from the host's.
  cp "$work/packages/usr/include/aarch64-linux-gnu/jconfig.h" "$ARM64_SYSTEM/include"
  rm -rf "${work:?}"
}

set_up_arm64() {
  if ! is_debian_12 || [ "$(uname -m)" != x86_64 ]; then
    die "cross-building for arm64 is automatic only on Debian 12 on x86-64" \
      "On an arm64 machine, run './dev test'."
  fi
  install_packages "${ARM64_PACKAGES[@]}"
  once "$ARM64_SYSTEM" "Fetching Debian's libraries for arm64" unpack_arm64_system
  export GEARBOX_ARM64_LIBRARIES=$ARM64_SYSTEM/lib
  local host=$PRECOMPILED_FOLDER
  set_up_precompiled --target=aarch64-linux-gnu
  [ -z "$host" ] || use_precompiled "$PRECOMPILED_FOLDER" "$host"
}

# Python and LiteRT for arm64, in the versions that the host has.
unpack_arm64_python() {
  local packages=()
  arm64_binaries "$ESTIMATOR_PREFIX/root" libbz2-1.0 libc6 libexpat1 libffi8 libgcc-s1 liblzma5 \
    libpython3.11-{minimal,stdlib} libssl3 libstdc++6 python3.11-minimal zlib1g
  mapfile -t packages < <(grep -E '^(ai-edge-litert|numpy)==' "$GEARBOX_ROOT/scripts/requirements.txt")
  "$PYTHON_PREFIX/bin/pip" install --no-deps --only-binary=:all: --python-version=3.11 \
    --platform=manylinux_2_{17,27,28}_aarch64 --target="$ESTIMATOR_PREFIX/packages" "${packages[@]}"
}

set_up_estimator() {
  install_packages llvm-22 qemu-user
  once "$ESTIMATOR_PREFIX" "Fetching Python and LiteRT for arm64" unpack_arm64_python
}
