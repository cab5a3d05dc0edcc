# shellcheck shell=bash
# The tests whose downloads are too large for './dev test'.

FLEX_PREFIX=$GEARBOX_CACHE/tensorflow-2.19.1

test_flex() {
  conda_tool "$FLEX_PREFIX" 'libtensorflow_cc=2.19.1=cpu*'
  cd "$GEARBOX_ROOT" || exit
  run_bazel build //tools:gearbox
  export GEARBOX_FLEX_LIBRARY=$FLEX_PREFIX/lib/libtensorflow_cc.so.2
  "$PYTHON_PREFIX/bin/python" -m pytest --quiet tests/interop/real_flex.py
  local delegate shared=${GEARBOX_SHARED:-$GEARBOX_ROOT/../shared}
  if [ -z "${GEARBOX_SHARED:-}" ] && [ ! -d "$shared/corpus" ]; then
    say "Skipping the corpus: there is none in $shared"
    return
  fi
  for delegate in cpu xnnpack; do
    say "The corpus with Flex, on $delegate"
    "$PYTHON_PREFIX/bin/python" "$shared/tools/check_corpus.py" \
      --gearbox bazel-bin/tools/gearbox --delegate "$delegate" "$shared/corpus/flex"
  done
}

test_windows() {
  if is_debian_12; then install_packages g++-mingw-w64-x86-64-posix wine wine64; fi
  local tool
  for tool in x86_64-w64-mingw32-g++-posix wine; do
    command -v "$tool" >/dev/null || die "the Windows tests need the program $tool"
  done
  cd "$GEARBOX_ROOT" || exit
  # Without the overrides, a new prefix offers to download Mono and Gecko.
  WINEPREFIX=$GEARBOX_CACHE/wine WINEDLLOVERRIDES='mscoree,mshtml=' \
    "$PYTHON_PREFIX/bin/python" -m pytest --quiet tests/interop/windows/under_wine.py
}
