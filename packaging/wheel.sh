# shellcheck shell=bash
# './dev wheel'. Source it; do not run it.

# wheel_to FOLDER: prints the wheel's path. It holds the files of './dev install', so they are not
# compiled a second time.
wheel_to() {
  local folder=$1 python=${GEARBOX_PYTHON:-python3} work
  local has_headers='import os, sysconfig; exit(not os.path.exists(sysconfig.get_path("include") + "/Python.h"))'
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    die "the wheel needs Python 3.11 or later" "GEARBOX_PYTHON can name one."
  if is_debian_12 && ! "$python" -c "$has_headers"; then install_packages python3-dev; fi
  "$python" -c "$has_headers" || die "$python lacks its headers" "Install its package for development."
  work=$(mktemp -d)
  if uses_bazel; then
    set_up_build
    install_to "$work"
  else
    set_up_system
    say "Building Gearbox with CMake"
    cmake_build "$GEARBOX_ROOT/build/wheel" -- all
    cmake --install "$GEARBOX_ROOT/build/wheel" --strip --prefix "$work" >&2
  fi
  if is_debian_12; then gather_licences "$work/share/doc/gearbox/third-party"; fi
  say "Making the wheel"
  "$python" "$GEARBOX_ROOT/bindings/python/make_wheel.py" "$work" "$folder"
  rm -rf "${work:?}"
}
