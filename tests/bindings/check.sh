#!/usr/bin/env bash
# Checks the Python and Java bindings as they are shipped. docs/testing.md describes the parts.
#
# Usage: tests/bindings/check.sh PART... [PYTEST_OPTION...]
#        tests/bindings/check.sh bench [OPTION...]
set -euo pipefail

# shellcheck source=scripts/setup/all.sh
. "$(dirname "$0")/../../scripts/setup/all.sh"
# shellcheck source=packaging/aar.sh
. "$GEARBOX_ROOT/packaging/aar.sh"
cd "$GEARBOX_ROOT"

# These stay, so that a test can be repeated without building again.
export GEARBOX_BINDINGS=$GEARBOX_ROOT/build/bindings
export PYTHONPATH=$GEARBOX_BINDINGS/site

install_wheel() {
  rm -rf "${GEARBOX_BINDINGS:?}"/{wheel,site}
  "$PYTHON_PREFIX/bin/pip" install --quiet --disable-pip-version-check --no-deps \
    --target "$GEARBOX_BINDINGS/site" "$(./dev wheel "$GEARBOX_BINDINGS/wheel")"
}

# The AAR's own classes, and its three native files as they are built for this machine.
build_for_the_jvm() {
  local libraries=$GEARBOX_BINDINGS/jni/x86_64
  set_up_java_tests
  rm -rf "${GEARBOX_BINDINGS:?}"/{aar,jni}
  ANDROID_NDK_HOME='' ./dev aar "$GEARBOX_BINDINGS/aar" >/dev/null
  build_jni_to "$libraries" strip
  patchelf --set-rpath "\$ORIGIN" "$libraries"/libgearbox_{jni,validation_child}.so
}

usage() { die "usage: $0 PART... [PYTEST_OPTION...], where the parts are: python java apk pip"; }

set_up_build
set_up_python
if [ "${1:-}" = bench ]; then
  install_wheel
  build_for_the_jvm
  exec "$PYTHON_PREFIX/bin/python" -m benchmarks.bindings "${@:2}"
fi

files=()
while [ $# -gt 0 ] && [[ $1 != -* ]]; do
  case $1 in
    python) files+=(tests/bindings/python/{runner,interpreter,wheel}_check.py) ;;
    pip) files+=(tests/bindings/python/pip_check.py) ;;
    java) files+=(tests/bindings/java/jvm_check.py) ;;
    apk) files+=(tests/bindings/java/apk_check.py) ;;
    *) usage ;;
  esac
  shift
done
[ ${#files[@]} -gt 0 ] || usage
if [[ ${files[*]} == *wheel_check* ]]; then
  set_up_linters
  install_wheel
fi
if [[ ${files[*]} == *apk_check* ]]; then set_up_apk_tools; fi
if [[ ${files[*]} == */java/* ]]; then build_for_the_jvm; fi

status=0
report=$GEARBOX_BINDINGS/pytest.xml
rm -f "${report:?}"
"$PYTHON_PREFIX/bin/python" -m pytest --quiet --junitxml="$report" "${files[@]}" "$@" || status=$?
"$PYTHON_PREFIX/bin/python" scripts/count_tests.py --pytest "$report" $status
