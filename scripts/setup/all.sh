# shellcheck shell=bash
# Everything that ./dev and .ci/run share. Source it; do not run it.

if [ "$(uname -s)" != Linux ]; then
  echo 'error: these scripts need Linux. See docs/building.md, "Other systems".' >&2
  exit 1
fi

setup_folder=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=scripts/setup/common.sh
. "$setup_folder/common.sh"
# shellcheck source=scripts/setup/debian13.sh
. "$setup_folder/debian13.sh"
# shellcheck source=scripts/setup/system.sh
. "$setup_folder/system.sh"
# shellcheck source=scripts/setup/sources.sh
. "$setup_folder/sources.sh"
# shellcheck source=scripts/setup/modules.sh
. "$setup_folder/modules.sh"
# shellcheck source=scripts/setup/precompiled.sh
. "$setup_folder/precompiled.sh"
# shellcheck source=scripts/setup/tools.sh
. "$setup_folder/tools.sh"
# shellcheck source=scripts/setup/plain_bazel.sh
. "$setup_folder/plain_bazel.sh"
# shellcheck source=scripts/setup/interop.sh
. "$setup_folder/interop.sh"
# shellcheck source=scripts/setup/foreign.sh
. "$setup_folder/foreign.sh"
# shellcheck source=scripts/setup/cmake.sh
. "$setup_folder/cmake.sh"
# shellcheck source=scripts/setup/arm64.sh
. "$setup_folder/arm64.sh"
# shellcheck source=scripts/setup/gpu.sh
. "$setup_folder/gpu.sh"
# shellcheck source=scripts/setup/java.sh
. "$setup_folder/java.sh"

export CC=${CC:-clang-19} CXX=${CXX:-clang++-19}

# What both builds need.
set_up_system() {
  if is_debian_12; then install_packages "${BUILD_PACKAGES[@]}"; else require_build_tools; fi
  set_up_sources
  set_up_glslang
}

set_up_build() {
  # Checked before the slow steps, since only the user can put it right.
  has_bazel_source || require_micromamba Bazel
  set_up_system
  set_up_bazel
  set_up_modules
  set_up_precompiled
}

set_up_tests() {
  set_up_python
  set_up_opencl
  set_up_vulkan
}

# Prints one a line.
build_options() {
  printf '%s\n' --disk_cache="$GEARBOX_CACHE/bazel-disk-cache" "${PRECOMPILED[@]}" \
    --test_env={GEARBOX_CACHE="$GEARBOX_CACHE",CC="$CC",CXX="$CXX"}
}

run_bazel() {
  local command=${1:-help} options=()
  shift || true
  case $command in
    aquery | build | cquery | info | run | test)
      mapfile -t options < <(build_options)
      options+=(--noenable_platform_specific_config)
      ;;
  esac
  (cd "$GEARBOX_ROOT" && "${BAZEL[@]}" "$command" "${options[@]}" "$@")
}

# write_cmake_targets [--check]
write_cmake_targets() {
  run_bazel query --noshow_progress --output=streamed_jsonproto --noproto:flatten_selects \
    --noproto:default_values --noimplicit_deps 'kind(rule, //...)' |
    (cd "$GEARBOX_ROOT" && "$PYTHON_PREFIX/bin/python" scripts/bazel_to_cmake.py "$@")
}

# compile_actions TARGET...: prints them as JSON, after generating the headers that they read.
compile_actions() {
  local targets="set($*)"
  run_bazel build --output_groups=compilation_prerequisites_INTERNAL_ "$@" &&
    run_bazel aquery --output=jsonproto --include_artifacts=false \
      "mnemonic(CppCompile, $targets - attr(tags, manual, $targets))"
}

# run_tidy EXECUTION_ROOT [LAUNCHER...]: checks the sources of the actions on standard input.
run_tidy() { (cd "$GEARBOX_ROOT" && "${@:2}" "$PYTHON_PREFIX/bin/python" -m scripts.tidy "$1"); }

# list_files PATTERN...: the project's files that match, each ended by a NUL.
list_files() {
  local file
  git ls-files --cached --others --exclude-standard -z "$@" | while IFS= read -rd '' file; do
    if [ -f "$file" ]; then printf '%s\0' "$file"; fi
  done
}
