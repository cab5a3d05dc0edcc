#!/usr/bin/env bash
# Builds examples/bazel outside the checkout, against Gearbox by a git URL and with the flags for a
# small app, and checks all that docs/bazel.md promises. One build serves every check.
# With --whole it also builds what takes too long for CI: the GPU and stable plugins, protobuf's
# reader, a validation child, and the app again, under Bzlmod and with no flags.
set -euo pipefail

MOST_SERVICE_BYTES=800000
MOST_CPU_BYTES=1500000
MOST_XNNPACK_BYTES=3000000

# shellcheck source=scripts/setup/all.sh
. "$(dirname "$0")/../../scripts/setup/all.sh"
# shellcheck source=tests/consumer/workspace.sh
. "$GEARBOX_ROOT/tests/consumer/workspace.sh"
here=$GEARBOX_ROOT/tests/consumer
whole=${1:-}
[[ $whole == "" || $whole == --whole ]] || die "usage: $0 [--whole]"

passed=0 failed=0

# check FUNCTION: its output is shown only if it fails.
check() {
  local status
  set +e
  (set -e && "$1") >"$work/log" 2>&1
  status=$?
  set -e
  if [ $status -eq 0 ]; then
    passed=$((passed + 1))
    echo "ok: ${1//_/ }"
  else
    failed=$((failed + 1))
    tail -n 40 "$work/log"
    echo "FAILED: ${1//_/ }"
  fi
}

# says TEXT COMMAND...; fails_saying TEXT COMMAND...
says() { "${@:2}" >"$work/said" 2>&1 || { cat "$work/said" && return 1; } && has "$1"; }
fails_saying() { if "${@:2}" >"$work/said" 2>&1; then return 1; else has "$1"; fi; }
has() { cat "$work/said" && grep -qF -- "$1" "$work/said"; }

# To save a third of the time, Gearbox's files get headers that were precompiled with the same
# flags. The app's own files do not, so they see only what Gearbox's targets give them.
speed_up() {
  build_options=(--config=small --disk_cache="$GEARBOX_CACHE/bazel-disk-cache" --show_result=0
    --incompatible_strict_action_env --host_copt=-O0 --host_copt=-U_FORTIFY_SOURCE
    --remote_download_outputs=all) # One check reads object files, even those from the cache.
  set_up_precompiled
  local host=$PRECOMPILED_FOLDER
  [ -n "$host" ] || return 0
  set_up_precompiled -Oz -fno-exceptions -fno-rtti -fvisibility=hidden -D_FORTIFY_SOURCE=1
  build_options+=("--host_per_file_copt=.*\.cc@$(precompiled_flags "$host")"
    "--per_file_copt=external/gearbox/.*\.cc@$(precompiled_flags "$PRECOMPILED_FOLDER")"
    "$(precompiled_search_option "$host" "$PRECOMPILED_FOLDER")")
}

build() { in_app build "${build_options[@]}" "$@"; }

the_app_runs_on_xnnpack() {
  says "Ran on two-threads" "$bin/app/app" "$model"
  has "two-threads was tried in a child process: ok"
}

a_plugin_of_its_own_runs() {
  says "Ran on softmax, which took 1 of" "$bin/plugin/app" "$model"
  has "The answers agree"
}

the_policy_test_passes() { in_app test "${build_options[@]}" --test_output=errors //app:policy_test; }

a_mistaken_policy_test_fails() {
  fails_saying "expected [cpu], got [two-threads, one-thread, cpu]" \
    in_app test "${build_options[@]}" --test_output=errors //probes:mistaken_test
}

the_asset_is_a_policy() { [ "$(head -c 8 "$bin/app/policy.fb" | tail -c 4)" = GBXP ]; }

plugins_stay_registered() {
  says "ExternalDelegatePlugin FaultPlugin " "$bin/probes/registry"
  says "W TfLiteIntArrayCreate" nm --dynamic "$bin/probes/registry"
}

every_plugin_stays_registered() {
  says "CpuPlugin ExternalDelegatePlugin FaultPlugin GpuModulePlugin GpuPlugin StableDelegatePlugin XNNPackPlugin" \
    "$bin/probes/whole_registry"
  says "W TfLiteOpaqueTensorData" nm --dynamic "$bin/probes/whole_registry"
}

the_chosen_kernels_run_models() {
  local file shared=${GEARBOX_SHARED:-$GEARBOX_ROOT/../shared}
  shopt -s nullglob
  for file in "$model" "$shared"/corpus/models/mobilenet_*/model.tflite; do
    says "Ran on xnnpack" "$bin/probes/xnnpack" "$file"
    says "Ran on own" "$bin/probes/cpu" "$file"
  done
}

other_kernels_are_left_out() {
  "$work/output/external/flatbuffers/bin/flatc" --binary --no-warnings -I "$GEARBOX_ROOT" -o "$work" \
    "$GEARBOX_ROOT/schema/model.fbs" "$here/tanh_model.json"
  fails_saying "TANH: no kernel" "$bin/app/app" "$work/tanh_model.tflite"
  has "add the model to its gearbox_kernels target"
}

growth() { echo $(($(wc -c <"$1") - $(wc -c <"$bin/probes/empty"))); }
the_service_is_small() { [ "$(growth "$bin/plugin/app")" -lt $MOST_SERVICE_BYTES ]; }
the_cpu_engine_is_small() { [ "$(growth "$bin/probes/cpu")" -lt $MOST_CPU_BYTES ]; }
xnnpack_is_small() { [ "$(growth "$bin/app/app")" -lt $MOST_XNNPACK_BYTES ]; }

# The programs are stripped, so this reads the symbols of all that the linker is given.
link_symbols() {
  in_app aquery "${build_options[@]}" "mnemonic(CppLink, $1)" | grep -oP '[^\s\[,]+\.(a|o)\b' | sort -u |
    (cd "$work/output/execroot"/*/ && xargs llvm-nm-19 --quiet)
}

the_cpu_engine_links_no_xnnpack() {
  link_symbols //probes:xnnpack >"$work/said"
  has xnn_create_runtime >/dev/null
  link_symbols //probes:cpu >"$work/said"
  has RegisterCpuPlugin >/dev/null
  if grep -E 'xnn_|gearbox7xnnpack|pthreadpool' "$work/said"; then return 1; fi
}

a_missing_plugin_fails_the_build() {
  fails_saying 'add "@gearbox//:gpu_plugin" to the plugins of //probes:unlinked' \
    build //probes:unlinked.fb
}

a_typo_fails_the_build() {
  fails_saying 'did you mean "candidates"' build //probes:misspelt.fb
  has probes/misspelt.json:1:
}

private_headers_are_out_of_reach() {
  fails_saying "'acceleration/execution/delegated_interpreter.h' file not found" build //probes:private_header
}

DEVICE_PATH='//app:app + @gearbox//:gearbox + @gearbox//:settings_json + @gearbox//:gpu_plugin +
  @gearbox//:external_plugin + @gearbox//:stable_plugin'

nothing_needs_protobuf() {
  in_app query "deps($DEVICE_PATH)" >"$work/said"
  has @gearbox//delegates/gpu:plugin.cc >/dev/null
  if grep protobuf "$work/said"; then return 1; fi
}

no_flags_are_needed() {
  in_app aquery --include_artifacts=false \
    'inputs("external/gearbox/.*\.cc", mnemonic(CppCompile, deps(@gearbox//:all)))' |
    awk '/^action/ { if (name) print name; name = $0 } /-std=c\+\+17/ { name = ""; ++good }
      END { if (name) print name; if (good < 100) print "too few actions" }' >"$work/said"
  [ ! -s "$work/said" ] || die "these need the rules of //bazel:cc.bzl" "$(cat "$work/said")"
}

no_stand_in_reaches_the_app() {
  in_app query --output=label_kind '//external:rules_cc + //external:rules_python +
    //external:bazel_skylib' >"$work/said"
  cat "$work/said"
  [ "$(grep -c '^http_archive ' "$work/said")" -eq 3 ]
}

the_public_surface_is_as_pinned() {
  local public='visible(//probes:empty, @gearbox//...:*)'
  {
    in_app query "$public - filter(':BUILD.bazel\$', $public) - kind('package group', $public)"
    in_app query "labels(hdrs, $public) + labels(textual_hdrs, $public)" |
      sed -E 's|^@gearbox//(.*):|\1/|'
    cd "$GEARBOX_ROOT"
    list_files '*.bzl' | xargs -0 grep -LE '^visibility\("(private|//)' || true
  } | LC_ALL=C sort | diff <(grep -v '^#' "$here/public_surface.txt") -
}

OWN=(com_google_absl com_google_protobuf flatbuffers highway XNNPACK)

# The same targets as Gearbox's definition has, each holding only a file that shows whose it is.
make_own_repository() {
  local name=$1 file package target
  cd "$work/output/external/$name"
  while read -r file; do
    package=$work/own/$name/$(dirname "$file")
    mkdir -p "$package"
    grep -oP '\bname = "\K\w+' "$file" | while read -r target; do
      echo "filegroup(name = '$target', srcs = ['own_$name'], visibility = ['//visibility:public'])"
    done >"$package/BUILD" || true
  done < <(find . -name BUILD.bazel)
  echo "module(name = 'own_${name,,}')" >"$work/own/$name/MODULE.bazel"
}

own_repositories_are_used() {
  local name
  in_app query --noimplicit_deps "deps(@gearbox//:settings_protobuf + @gearbox//:xnnpack_plugin)" >"$work/said"
  for name in "${OWN[@]}"; do has ":own_$name" >/dev/null || die "the app's $name was not used"; done
  if grep -E 'libabsl|libXNNPACK|libhwy|libflatbuffers' "$work/said"; then return 1; fi
}

own_dependencies_win() {
  local name
  for name in "${OWN[@]}"; do
    make_own_repository "$name"
    sed -i "1a local_repository(name = '$name', path = '$work/own/$name')" "$work/app/WORKSPACE"
  done
  own_repositories_are_used
}

the_module_resolves() {
  mode=("${OFFLINE_BZLMOD[@]}")
  # A proto_library needs the registry's protobuf.
  in_app build --nobuild -- //app:all //plugin:all @gearbox//:all -@gearbox//:settings_proto
  in_app build @gearbox//schema:policy_generated.h
}

the_app_runs_as_a_module() {
  mode=("${OFFLINE_BZLMOD[@]}")
  says "Ran on two-threads" in_app run --disk_cache="$GEARBOX_CACHE/bazel-disk-cache" //app
}

own_modules_win() {
  local name
  mode=("${OFFLINE_BZLMOD[@]}")
  cat "$here/own_modules.txt" >>"$work/app/MODULE.bazel"
  for name in "${OWN[@]}"; do mode+=(--override_module="own_${name,,}=$work/own/$name"); done
  own_repositories_are_used
}

set_up_build
work=$(mktemp -d)
trap 'in_app shutdown || true; chmod -R u+w "$work"; rm -rf "${work:?}"' EXIT
make_workspace
speed_up
bin=$work/app/bazel-bin model=$work/app/app/model.tflite

say "Building the examples in $work/app"
build //app //app:{policy.fb,policy_test} //plugin:app //probes:{cpu,empty,registry,xnnpack}
echo "Service and runtime with MobileNet's kernels: $(growth "$bin/plugin/app") bytes"
echo "With the CPU engine and validation: $(growth "$bin/probes/cpu") bytes"
echo "With XNNPACK: $(growth "$bin/probes/xnnpack") bytes"
echo "With XNNPACK and validation: $(growth "$bin/app/app") bytes"
check the_app_runs_on_xnnpack
check a_plugin_of_its_own_runs
check the_policy_test_passes
check a_mistaken_policy_test_fails
check the_asset_is_a_policy
check plugins_stay_registered
check the_chosen_kernels_run_models
check other_kernels_are_left_out
check the_service_is_small
check the_cpu_engine_is_small
check the_cpu_engine_links_no_xnnpack
check xnnpack_is_small
check a_missing_plugin_fails_the_build
check a_typo_fails_the_build
check private_headers_are_out_of_reach
if [ -n "$whole" ]; then
  build //plugin:validation_child //probes:{text_policy,whole_registry}
  check every_plugin_stays_registered
fi
check nothing_needs_protobuf
check no_flags_are_needed
check no_stand_in_reaches_the_app
check the_public_surface_is_as_pinned
add_platforms_module
check own_dependencies_win
check the_module_resolves
if [ -n "$whole" ]; then check the_app_runs_as_a_module; fi
check own_modules_win
echo "$passed passed, $failed failed"
[ "$failed" -eq 0 ]
