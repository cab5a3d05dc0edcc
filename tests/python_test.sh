#!/usr/bin/env bash
# Runs pytest for Bazel: in the checkout, on the programs of this build. The arguments are pytest's.
set -euo pipefail

gearbox=$(realpath tools/gearbox)

# shellcheck source=scripts/setup/all.sh
. "$(dirname "$(realpath "$0")")/../scripts/setup/all.sh"
[ -e "$PYTHON_PREFIX/.complete" ] || die "the tests' Python packages are missing" "Run './dev setup'."

# By default a sanitiser exits with 1, which a test would take for a clean refusal.
export ASAN_OPTIONS=exitcode=99:allocator_may_return_null=1
export UBSAN_OPTIONS=exitcode=99:print_stacktrace=1
export GEARBOX_TEST_BIN=${gearbox%/tools/gearbox}

cd "$GEARBOX_ROOT"
exec "$PYTHON_PREFIX/bin/python" -m pytest --quiet -n auto --dist worksteal \
  --gearbox="$gearbox" --junitxml="$XML_OUTPUT_FILE" "$@"
