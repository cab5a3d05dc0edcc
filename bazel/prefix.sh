#!/usr/bin/env bash
# Prints the folder where the library $1 is installed, after building it into the cache if need be.
# The repository rules call this when no variable names a prefix.
set -euo pipefail

# An app's compiler is often named by CC alone, which would be paired with another's C++ driver.
if [ -z "${CC:-}" ] || [ -z "${CXX:-}" ]; then unset CC CXX; fi

# shellcheck source=scripts/setup/all.sh
. "$(dirname "$0")/../scripts/setup/all.sh"

build_variable=${1^^}_BUILD prefix_variable=GEARBOX_${1^^}_PREFIX
provide_library "$1" "${!build_variable}" "one to four minutes"
echo "${!prefix_variable}"
