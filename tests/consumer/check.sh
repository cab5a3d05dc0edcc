#!/usr/bin/env bash
# Builds examples/bazel outside the checkout, against Gearbox by a git URL and with the flags for a
# small app, and checks all that docs/bazel.md promises. One build serves every check.
# With --whole it also builds what takes too long for CI: the GPU and stable plugins, protobuf's
# reader, a validation child, and the app again, from WORKSPACE and with no flags.
set -euo pipefail

MOST_SERVICE_BYTES=800000
MOST_CPU_BYTES=1500000
MOST_XNNPACK_BYTES=3000000

# shellcheck source=scripts/setup/all.sh
. "$(dirname "$0")/../../scripts/setup/all.sh"
# shellcheck source=tests/consumer/workspace.sh
. "$GEARBOX_ROOT/tests/consumer/workspace.sh"
# shellcheck source=tests/support/checks.sh
. "$GEARBOX_ROOT/tests/support/checks.sh"
here=$GEARBOX_ROOT/tests/consumer
whole=${1:-}
[[ $whole == "" || $whole == --whole ]] || die "usage: $0 [--whole]"

# To save a third of the time, Gearbox's files get headers that were precompiled with the same
# flags. The app's own files do not, so they see only what Gearbox's targets give them.
speed_up() {
  local host=$PRECOMPILED_FOLDER
  mapfile -t build_options < <(quick_build_options)
  build_options+=(--config=small --remote_download_outputs=all) # One check reads cached object files.
  [ -n "$host" ] || return 0
  set_up_precompiled -Oz -fno-exceptions -fno-rtti -fvisibility=hidden -D_FORTIFY_SOURCE=1
  use_precompiled "$PRECOMPILED_FOLDER" "$host" 'external/(gearbox|abseil-cpp)[~+]/(?!absl/time).*'
  build_options+=("${PRECOMPILED[0]}" "${PRECOMPILED[2]}")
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

# make_model NAME: $work/NAME.tflite, from its JSON.
make_model() {
  local flatc=("$work"/app/bazel-out/*-exec*/bin/external/flatbuffers*/flatc)
  "${flatc[0]}" --binary --no-warnings -I "$GEARBOX_ROOT" -o "$work" \
    "$GEARBOX_ROOT/schema/model.fbs" "$here/$1.json"
}

other_kernels_are_left_out() {
  make_model tanh_model
  fails_saying "TANH: no kernel" "$bin/app/app" "$work/tanh_model.tflite"
  has "add the model to its gearbox_kernels target"
}

rare_quantisation_is_left_out() {
  make_model quant_spec_model
  fails_saying "quantisation is not linked" "$bin/probes/cpu" "$work/quant_spec_model.tflite"
}

weights_in_other_files_need_their_library() {
  make_model external_weights_model
  fails_saying "depend on @gearbox//:bundles" "$bin/probes/cpu" "$work/external_weights_model.tflite"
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

# Unoptimised, two files that dispatch with Highway share one function that must differ, and crash.
inner_loops_are_optimised_in_a_debug_build() {
  in_app aquery --compilation_mode=dbg 'mnemonic(CppCompile, @gearbox//compute:kernels + @gearbox//compute:portable)' >"$work/said"
  [ "$(grep -c -e '^ *-O2 ' "$work/said")" -eq "$(grep -c '^action' "$work/said")" ]
  has compute/portable.cc >/dev/null
}

no_flags_are_needed() {
  in_app aquery --include_artifacts=false \
    'inputs("external/gearbox./.*\.cc", mnemonic(CppCompile, deps(@gearbox//:all - @gearbox//:settings_proto)))' |
    awk '/^action/ { if (name) print name; name = $0 } /-std=c\+\+17/ { name = ""; ++good }
      END { if (name) print name; if (good < 100) print "too few actions" }' >"$work/said"
  [ ! -s "$work/said" ] || die "these need the rules of //bazel:cc.bzl" "$(cat "$work/said")"
}

# As a WORKSPACE file does on a machine without a network.
use_workspace_file() {
  mode=(--noenable_bzlmod)
  grep -q offline_rule_sets "$work/app/WORKSPACE" ||
    printf '%s\n' 'load("@gearbox//bazel:offline_rules.bzl", "offline_rule_sets")' 'offline_rule_sets()' >>"$work/app/WORKSPACE"
}

no_stand_in_reaches_the_app() {
  mode=(--noenable_bzlmod)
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
    list_files '*.bzl' ':!third_party/offline/' | xargs -0 grep -LE '^visibility\("(private|//)' || true
  } | LC_ALL=C sort | diff <(grep -v '^#' "$here/public_surface.txt") -
}

the_workspace_file_resolves() {
  use_workspace_file
  in_app build --nobuild //app:all //plugin:all @gearbox//:all
}

the_app_runs_from_the_workspace_file() {
  use_workspace_file
  says "Ran on two-threads" in_app run --disk_cache="$GEARBOX_CACHE/bazel-disk-cache" //app
}

the_schemas_build_as_protos() { build @gearbox//:settings_proto; }

# make_own_repository NAME TARGET: its target holds only a file that shows whose it is.
make_own_repository() {
  mkdir -p "$work/own/$1"
  echo "filegroup(name = '$2', srcs = ['own_$1'], visibility = ['//visibility:public'])" >"$work/own/$1/BUILD"
  echo "module(name = 'own_${1,,}')" >"$work/own/$1/MODULE.bazel"
}

# Gearbox's stand-in for pthreadpool goes with its XNNPACK.
own_xnnpack_is_used() {
  in_app query --noimplicit_deps "deps(@gearbox//:xnnpack_plugin)" >"$work/said"
  has :own_XNNPACK >/dev/null
  if grep -E 'pthreadpool|gemm-config' "$work/said"; then return 1; fi
}

own_modules_win() {
  make_own_repository XNNPACK XNNPACK
  cat "$here/own_modules.txt" >>"$work/app/MODULE.bazel"
  mode+=(--override_module="own_xnnpack=$work/own/XNNPACK")
  own_xnnpack_is_used
}

own_repositories_win() {
  use_workspace_file
  make_own_repository highway hwy
  for name in XNNPACK highway; do
    sed -i "1a local_repository(name = '$name', path = '$work/own/$name')" "$work/app/WORKSPACE"
  done
  own_xnnpack_is_used
  has :own_highway >/dev/null
}

set_up_build
work=$(mktemp -d)
trap remove_workspace EXIT
make_workspace
cp -R "$here/probes" "$work/app"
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
check rare_quantisation_is_left_out
check weights_in_other_files_need_their_library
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
check inner_loops_are_optimised_in_a_debug_build
check the_public_surface_is_as_pinned
check the_schemas_build_as_protos
check own_modules_win
check no_stand_in_reaches_the_app
check the_workspace_file_resolves
if [ -n "$whole" ]; then check the_app_runs_from_the_workspace_file; fi
check own_repositories_win
report_checks
