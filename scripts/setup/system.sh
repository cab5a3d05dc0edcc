# shellcheck shell=bash
# Compilers and libraries that come from the operating system.

BUILD_PACKAGES=(
  ca-certificates clang-19 cmake debian-archive-keyring dpkg-dev g++ git glslang-tools lld-19
  ninja-build patch patchelf pkg-config xz-utils
  libexif-dev libgmock-dev libgtest-dev libjpeg62-turbo-dev libpng-dev libprotobuf-dev
  protobuf-compiler
)
CHECK_PACKAGES=(clang-format-19 clang-tidy-22 python3-venv shellcheck)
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
  local tool library missing=()
  command -v "$CC" >/dev/null || missing+=("the compiler $CC, or another one named by CC and CXX")
  for tool in cmake git ninja pkg-config protoc; do
    command -v "$tool" >/dev/null || missing+=("the program $tool")
  done
  for library in gmock libexif libjpeg libpng protobuf; do
    pkg-config --exists "$library" 2>/dev/null || missing+=("the library $library (for pkg-config)")
  done
  [ ${#missing[@]} -eq 0 ] ||
    die "set-up is automatic only on Debian 12. This system lacks:" "${missing[@]}" \
      "See docs/building.md, \"Other systems\"."
}

set_up_sanitisers() {
  if is_debian_12; then install_packages libclang-rt-19-dev llvm-19; fi
}
