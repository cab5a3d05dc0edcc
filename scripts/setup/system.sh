# shellcheck shell=bash
# Compilers and libraries that come from the operating system.

BUILD_PACKAGES=(
  ca-certificates clang-19 cmake debian-archive-keyring dpkg-dev g++ lld-19 ninja-build patch
  patchelf pkg-config xz-utils
  libcli11-dev libexif-dev libfp16-dev libfxdiv-dev libgmock-dev libgtest-dev
  libjpeg62-turbo-dev libpng-dev libprotobuf-dev libpsimd-dev libxxhash-dev opencl-c-headers
  protobuf-compiler rapidjson-dev
)
CHECK_PACKAGES=(clang-format-19 clang-tidy-22 git python3-venv shellcheck)
# Mesa's software renderer, which the tests of device facts ask through EGL.
CHECK_PACKAGES+=(libegl1 libegl-mesa0 libgl1-mesa-dri)

# The only step that needs root.
install_packages() {
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q)
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "Installing with apt: ${missing[*]}"
  if [ "$(id -u)" -ne 0 ]; then
    command -v sudo >/dev/null ||
      die "installing packages needs root, and there is no sudo" \
        "As root, run: apt-get update && apt-get install ${missing[*]}"
    apt=(sudo "${apt[@]}")
  fi
  # An unreachable third-party repository fails the update without harming Debian's own lists.
  "${apt[@]}" update >&2 || say "apt-get update reported errors; trying to install anyway"
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 ||
    die "apt could not install the packages" \
      "After an interrupted installation, run 'sudo dpkg --configure -a' and try again."
}

# On other systems nothing is installed: say all that is missing, at once.
require_build_tools() {
  local tool library header missing=()
  has_bazel_source || missing+=("the program bazelisk, or micromamba to fetch Bazel")
  command -v "$CC" >/dev/null || missing+=("the compiler $CC, or another one named by CC and CXX")
  for tool in cmake ninja pkg-config protoc; do
    command -v "$tool" >/dev/null || missing+=("the program $tool")
  done
  local headers=(fp16.h)
  [ -n "${GEARBOX_XNNPACK_PREFIX:-}" ] || headers+=(cpuinfo.h fxdiv.h pthreadpool.h)
  for header in "${headers[@]}"; do
    "$CC" -E -x c - <<<"#include <$header>" >/dev/null 2>&1 ||
      missing+=("the library ${header%.h} (for $header)")
  done
  for library in CLI11 gmock libexif libjpeg libpng libxxhash OpenCL-Headers protobuf \
    RapidJSON; do
    pkg-config --exists "$library" 2>/dev/null || missing+=("the library $library (for pkg-config)")
  done
  [ -n "${GEARBOX_ABSEIL_PREFIX:-}${GEARBOX_ABSEIL_SOURCE:-}" ] ||
    missing+=("Abseil 20240722: set GEARBOX_ABSEIL_SOURCE or GEARBOX_ABSEIL_PREFIX")
  [ -n "${GEARBOX_FLATBUFFERS_PREFIX:-}${GEARBOX_FLATBUFFERS_SOURCE:-}" ] ||
    missing+=("FlatBuffers 23.5.26: set GEARBOX_FLATBUFFERS_SOURCE or GEARBOX_FLATBUFFERS_PREFIX")
  [ -n "${GEARBOX_HIGHWAY_PREFIX:-}${GEARBOX_HIGHWAY_SOURCE:-}" ] ||
    missing+=("Highway 1.2.0: set GEARBOX_HIGHWAY_SOURCE or GEARBOX_HIGHWAY_PREFIX")
  [ -n "${GEARBOX_XNNPACK_PREFIX:-}${GEARBOX_XNNPACK_SOURCE:-}" ] ||
    missing+=("XNNPACK at commit 4ea82e5: set GEARBOX_XNNPACK_SOURCE or GEARBOX_XNNPACK_PREFIX")
  [ ${#missing[@]} -eq 0 ] ||
    die "set-up is automatic only on Debian 12. This system lacks:" "${missing[@]}" \
      "See docs/building.md, \"Other systems\"."
}

set_up_sanitisers() {
  if is_debian_12; then install_packages libclang-rt-19-dev llvm-19; fi
}

# OpenCL devices for the tests, and the benchmark's rival. Gearbox itself needs none of them.
set_up_opencl() {
  if is_debian_12; then install_packages libclblast1 oclgrind pocl-opencl-icd; fi
}
