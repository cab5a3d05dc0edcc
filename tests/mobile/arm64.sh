#!/usr/bin/env bash
# './dev test-arm64': cross-builds everything, and runs the tests under qemu-user on several
# processors. Each Python test runs on one of them. docs/mobile.md has the options.
set -euo pipefail

# shellcheck source=scripts/setup/all.sh
. "$(dirname "$0")/../../scripts/setup/all.sh"
cd "$GEARBOX_ROOT"

PHONES=(old new)
SUITES=(tests/{acceleration,configuration,conformance,experiments,interop,random_graphs,tools})
SUITES+=(tests/{bindings,delegates,mobile,shared_data,stored_formats})
# qemu aborts if a child of fork() starts a thread where its parent had one, and ignores memory limits.
LEFT_OUT="OverwriteTest.AForkedChild*:OverwriteTest.WithNoMemory*:*.NorAFaultUnderACapOnMemory*"

# The tests that compare the engine's kernels with the plain ones.
KERNEL_SUITES=(tests/delegates/test_{decoders,layers,own_kernels,precision,recurrent,streamed}.py)

only_kernels=
if [ "${1:-}" = --kernels ]; then
  only_kernels=yes PHONES=(old usual new) SUITES=("${KERNEL_SUITES[@]}")
  shift
fi
one_in=1
if [ "${1:-}" = --one-in ]; then
  [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || die "usage: ./dev test-arm64 [--kernels] [--one-in N] [PYTEST_ARG...]"
  one_in=$2
  shift 2
fi
if [ $# -gt 0 ]; then SUITES=("$@"); fi

# A tree like bazel-bin, in which each program for the Python tests is a script that starts qemu.
make_launchers() {
  local file launcher
  while read -r file; do
    launcher=${work:?}/bin/$file
    mkdir -p "${launcher%/*}"
    if [[ $file == *.so || $file == *_test ]]; then
      ln -sfn "$built/$file" "$launcher"
    else
      printf '#!/bin/sh\nexec /usr/bin/qemu-aarch64 %q "$@"\n' "$built/$file" >"$launcher"
      chmod +x "$launcher"
    fi
  done < <(cd "${built:?}" && find . '(' -name '*.runfiles' -o -name _objs -o -name external -o -name emulation -o -name packaging ')' \
    -prune -o -type f -executable -print)
}

# qemu looks for each file under QEMU_LD_PREFIX first.
use_phone() {
  export QEMU_LD_PREFIX=${work:?}/$1 QEMU_SET_ENV=LD_PRELOAD=$built/tests/mobile/libunder_qemu.so
  mkdir -p "$QEMU_LD_PREFIX/proc"
  ln -sfn /usr/aarch64-linux-gnu/lib "$QEMU_LD_PREFIX/lib"
  local part core
  case $1 in
    old) export QEMU_CPU=cortex-a53 TEST_PAGE_SIZE=4096 && part=0xd03 ;;
    usual) export QEMU_CPU=cortex-a76 TEST_PAGE_SIZE=4096 && part=0xd0b ;;
    new) export QEMU_CPU=max,sve128=on TEST_PAGE_SIZE=16384 && part=0xd4d ;; # As a Cortex-A715.
  esac
  # XNNPACK picks kernels by the model of the core too, and qemu would show this machine's.
  for ((core = 0; core < $(nproc --all); ++core)); do
    printf 'processor\t: %d\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: %s\nCPU revision\t: 0\n\n' \
      "$core" "$part"
  done >"$QEMU_LD_PREFIX/proc/cpuinfo"
}

# count COMMAND...: adds the numbers in its last line, "N passed, N failed".
count() {
  local status=0
  "$@" | tee "$work/log" || status=$?
  if [[ $(tail -n 1 "$work/log") =~ ^([0-9]+)\ passed,\ ([0-9]+)\ failed$ ]]; then
    passed=$((passed + BASH_REMATCH[1])) failed=$((failed + BASH_REMATCH[2]))
  fi
  if [ $status -ne 0 ] && [ "$failed" -eq 0 ]; then failed=1; fi
}

run_cc_tests() {
  local status=0
  rm -f "${work:?}/bazel.json"
  run_bazel test --config=arm64 --keep_going --build_event_json_file="$work/bazel.json" \
    --run_under=qemu-aarch64 --test_env={QEMU_CPU,QEMU_LD_PREFIX,TEST_PAGE_SIZE,QEMU_SET_ENV} \
    --test_timeout=300 --test_lang_filters=cc --test_filter="-$LEFT_OUT" \
    -- //... -//tests/delegates:{gpu,life_cycle,vulkan}_test || status=$?
  "$PYTHON_PREFIX/bin/python" scripts/count_tests.py --bazel "$work/bazel.json" "$status"
}

# run_python_tests SHARE
run_python_tests() {
  local status=0
  rm -f "${work:?}/pytest.xml"
  GEARBOX_TEST_BIN=$work/bin GEARBOX_TEST_CC="$CC --target=aarch64-linux-gnu -fuse-ld=lld" \
    "$PYTHON_PREFIX/bin/python" -m pytest --quiet -n auto --dist worksteal -p tests.mobile.emulation \
    --share="$1" --gearbox="$work/bin/tools/gearbox" --junitxml="$work/pytest.xml" "${SUITES[@]}" ||
    status=$?
  "$PYTHON_PREFIX/bin/python" scripts/count_tests.py --pytest "$work/pytest.xml" "$status"
}

# check_corpus DELEGATE FIRST_CASE
check_corpus() {
  local shared=${GEARBOX_SHARED:-$GEARBOX_ROOT/../shared}
  if [ -z "${GEARBOX_SHARED:-}" ] && [ ! -d "$shared/corpus" ]; then
    say "Skipping the corpus: there is none in $shared"
    return
  fi
  local all=() cases=() index
  mapfile -t all < <(find "$shared"/corpus/{models,ops} -name case.json -printf '%h\n' | sort)
  for ((index = $2 % one_in; index < ${#all[@]}; index += one_in)); do cases+=("${all[index]}"); done
  say "The corpus on $1"
  count "$PYTHON_PREFIX/bin/python" "$shared/tools/check_corpus.py" --timeout 900 \
    --gearbox "$work/bin/tools/gearbox" --delegate "$1" "${cases[@]}"
}

set_up_build
set_up_python
set_up_arm64
say "Building for arm64"
targets=(//... //packaging:tree)
if [ -n "$only_kernels" ]; then targets=(//tools:gearbox //tests/mobile:libunder_qemu.so); fi
run_bazel build --config=arm64 "${targets[@]}"

built=$(realpath bazel-arm64-bin)
work=$built/emulation passed=0 failed=0
make_launchers
for index in "${!PHONES[@]}"; do
  use_phone "${PHONES[index]}"
  say "Testing on $QEMU_CPU, with pages of $TEST_PAGE_SIZE bytes"
  count run_python_tests "$index/$((${#PHONES[@]} * one_in))"
  [ -z "$only_kernels" ] || continue
  count run_cc_tests
  [ $# -eq 0 ] || continue
  # The CPU kernels are the same on every arm64 processor.
  if [ "$index" -eq 0 ]; then check_corpus cpu 2; fi
  check_corpus xnnpack "$index"
done
echo "$passed passed, $failed failed"
[ "$failed" -eq 0 ]
