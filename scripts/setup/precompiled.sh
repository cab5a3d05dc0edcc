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

# set_up_precompiled [FLAG...]: sets the array PRECOMPILED to Bazel's options.
set_up_precompiled() {
  PRECOMPILED=()
  [[ ${GEARBOX_PRECOMPILE:-} != no && $CC == *clang* ]] && is_debian_12 || return 0
  local key folder
  key=$({
    cat "$GEARBOX_ROOT/bazel/precompiled.h"
    echo "$CC $GEARBOX_ABSEIL_PREFIX $GEARBOX_FLATBUFFERS_PREFIX$*"
    dpkg-query -W 'clang-19' 'libstdc++-*-dev' libc6-dev
  } | cksum | cut -d ' ' -f 1)
  folder=$GEARBOX_CACHE/precompiled-$key
  once "$folder" "Precompiling common headers" precompile "$folder" "$@"
  # The key stands in for Clang's own check, which would want one copy for each optimisation level.
  # Clang 19 warns of what a precompiled libstdc++ itself uses, hence the last flag.
  # Bazel accepts headers from outside the workspace only in the compiler's own folders.
  PRECOMPILED=(
    "--per_file_copt=.*\.cc@-include-pch,$folder/precompiled.pch,-Xclang,-fno-validate-pch,-Wno-deprecated-declarations"
    "--repo_env=CPLUS_INCLUDE_PATH=$folder:$GEARBOX_ABSEIL_PREFIX/include:$GEARBOX_FLATBUFFERS_PREFIX/include"
  )
}
