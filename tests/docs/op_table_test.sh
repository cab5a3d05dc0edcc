#!/usr/bin/env bash
# The table of ops in the manual is what the code generates.
set -euo pipefail
tools/op_table/op_table | diff docs/ops.md - ||
  { echo "Run: ./dev bazel run //tools/op_table > docs/ops.md" && exit 1; }
