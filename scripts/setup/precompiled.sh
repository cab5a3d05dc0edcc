# shellcheck shell=bash
# Precompiles bazel/precompiled.h. Without Clang, or with GEARBOX_PRECOMPILE=no, builds do without.

# precompile FOLDER FLAG...
precompile() {
  mkdir -p "$1"
  cp "$GEARBOX_ROOT/bazel/precompiled.h" "$1"
  "$CC" -x c++-header -std=c++17 -O2 -fPIC -DNDEBUG -fpch-instantiate-templates \
    -isystem "$GEARBOX_ABSEIL_PREFIX/include" -isystem "$GEARBOX_FLATBUFFERS_PREFIX/include" \
    "${@:2}" "$1/precompiled.h" -o "$1/precompiled.pch"
}

# The key stands in for Clang's own check, which would want one copy for each optimisation level.
# Clang 19 warns of what a precompiled libstdc++ itself uses, hence the last flag.
precompiled_flags() {
  echo "-include-pch,$1/precompiled.pch,-Xclang,-fno-validate-pch,-Wno-deprecated-declarations"
}

# Bazel accepts headers from outside the workspace only in the compiler's own folders.
precompiled_search_option() {
  local IFS=:
  echo "--repo_env=CPLUS_INCLUDE_PATH=$*:$GEARBOX_ABSEIL_PREFIX/include:$GEARBOX_FLATBUFFERS_PREFIX/include"
}

# set_up_precompiled [FLAG...]: sets the array PRECOMPILED to Bazel's options, and PRECOMPILED_FOLDER.
set_up_precompiled() {
  PRECOMPILED=() PRECOMPILED_FOLDER=
  [[ ${GEARBOX_PRECOMPILE:-} != no && $CC == *clang* ]] && is_debian_12 || return 0
  local key
  key=$({
    cat "$GEARBOX_ROOT/bazel/precompiled.h"
    echo "$CC $GEARBOX_ABSEIL_PREFIX $GEARBOX_FLATBUFFERS_PREFIX$*"
    dpkg-query -W 'clang-19' 'libstdc++-*-dev' libc6-dev
  } | cksum | cut -d ' ' -f 1)
  PRECOMPILED_FOLDER=$GEARBOX_CACHE/precompiled-$key
  once "$PRECOMPILED_FOLDER" "Precompiling common headers" precompile "$PRECOMPILED_FOLDER" "$@"
  PRECOMPILED=("--per_file_copt=.*\.cc@$(precompiled_flags "$PRECOMPILED_FOLDER")"
    "$(precompiled_search_option "$PRECOMPILED_FOLDER")")
}
