# shellcheck shell=bash
# Programs from conda-forge and PyPI, each kept in the cache.

BAZEL_VERSION=$(cat "$GEARBOX_ROOT/.bazelversion")
BAZEL_PREFIX=$GEARBOX_CACHE/bazel-$BAZEL_VERSION
BUILDIFIER_PREFIX=$GEARBOX_CACHE/buildifier-8.5.1
GLSLANG_PREFIX=$GEARBOX_CACHE/glslang-16
PYTHON_PREFIX=$GEARBOX_CACHE/python-$(cksum <"$GEARBOX_ROOT/scripts/requirements.txt" | cut -d ' ' -f 1)

require_micromamba() {
  command -v micromamba >/dev/null ||
    die "micromamba is missing; it fetches $1 from conda-forge" \
      "It is one file and needs no root. Follow" \
      "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" \
      "so that 'micromamba' is on your PATH, then run this command again."
}

# conda_tool PREFIX PACKAGE=VERSION...
conda_tool() {
  [ ! -e "$1/.complete" ] || return 0
  require_micromamba "$2"
  once "$1" "Installing $2 from conda-forge" \
    micromamba create --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

# GEARBOX_BUILD=cmake makes the demo and the tests do without Bazel even where it can be had.
uses_bazel() { [ "${GEARBOX_BUILD:-}" != cmake ] && has_bazel_source; }

has_bazel_source() {
  command -v bazelisk >/dev/null || [ -e "$BAZEL_PREFIX/.complete" ] ||
    command -v micromamba >/dev/null
}

# Sets the array BAZEL to the command that starts Bazel.
set_up_bazel() {
  if command -v bazelisk >/dev/null; then
    BAZEL=(bazelisk)
    return
  fi
  conda_tool "$BAZEL_PREFIX" "bazel=$BAZEL_VERSION"
  # conda-forge's build works only with its own Java and its ready-made install base. Its wrapper
  # script is avoided because it splits arguments that hold spaces.
  local install_bases=("$BAZEL_PREFIX"/share/bazel/install/*)
  BAZEL=("$BAZEL_PREFIX/bin/bazel-real" --server_javabase="$BAZEL_PREFIX/lib/jvm"
    --install_base="${install_bases[0]}")
}

# Debian 12's compiler builds all the Vulkan kernels but the one for cooperative matrices.
set_up_glslang() {
  [ -z "${GEARBOX_GLSLANG:-}" ] && command -v micromamba >/dev/null || return 0
  conda_tool "$GLSLANG_PREFIX" glslang=16
  export GEARBOX_GLSLANG=$GLSLANG_PREFIX/bin/glslang
}

# Prints the folder that Bazel unpacks itself into.
bazel_install_base() {
  if [ "${BAZEL[0]}" = bazelisk ]; then
    USE_BAZEL_VERSION=$BAZEL_VERSION bazelisk --batch --install_base="$BAZEL_PREFIX.install" help >/dev/null
    echo "$BAZEL_PREFIX.install"
  else
    echo "$BAZEL_PREFIX"/share/bazel/install/*
  fi
}

create_python_environment() {
  python3 -m venv "$PYTHON_PREFIX"
  "$PYTHON_PREFIX/bin/pip" install --requirement "$GEARBOX_ROOT/scripts/requirements.txt"
}

set_up_python() {
  if is_debian_12; then install_packages python3-venv; fi
  [ -e "$PYTHON_PREFIX/.complete" ] ||
    python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
    die "the tests need python3, version 3.11 or later, with its venv module"
  once "$PYTHON_PREFIX" "Installing Python packages from PyPI" create_python_environment
}

set_up_linters() {
  if is_debian_12; then install_packages "${CHECK_PACKAGES[@]}"; fi
  local tool missing=()
  for tool in clang-format-19 clang-tidy-22 git shellcheck; do
    command -v "$tool" >/dev/null || missing+=("$tool")
  done
  [ ${#missing[@]} -eq 0 ] || die "the checks need these programs:" "${missing[@]}"
  conda_tool "$BUILDIFIER_PREFIX" buildifier=8.5.1
  set_up_python
}
