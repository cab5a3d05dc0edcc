# shellcheck shell=bash
# Makes a workspace outside the checkout, in $work/app, and runs Bazel there. Source it.

# Bazel itself would download these. Each is a folder that passes C++ rules through to Bazel's own.
RULE_SETS=(rules_cc rules_python bazel_skylib)
MODULES=(rules_cc rules_python rules_java rules_license rules_proto buildozer platforms protobuf zlib
  apple_support)

# The files as they are now, committed or not, become the one commit of $work/gearbox.
publish_gearbox() {
  mkdir "${work:?}/gearbox"
  (cd "$GEARBOX_ROOT" && list_files | xargs -0 cp -P --parents -t "$work/gearbox")
  git -C "$work/gearbox" init --quiet
  git -C "$work/gearbox" add --all
  git -C "$work/gearbox" -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false \
    commit --quiet --message Snapshot
}

# stand_in NAME [FILE RULE...]
stand_in() {
  local folder=$work/rule_sets/$1 file=${2:-} rule body
  mkdir -p "$folder/$(dirname "${file:-.}")"
  echo "module(name = \"$1\")" >"$folder/MODULE.bazel"
  touch "$folder/BUILD" "$folder/$(dirname "${file:-.}")/BUILD"
  for rule in "${@:3}"; do
    body=pass
    if [[ $rule == cc_* ]]; then body="native.$rule(**kwargs)"; fi
    printf 'def %s(**kwargs):\n    %s\n' "$rule" "$body" >>"$folder/$file"
  done
}

make_stand_ins() {
  local name
  for name in "${MODULES[@]}"; do stand_in "$name"; done
  stand_in rules_cc cc/defs.bzl cc_binary cc_library cc_test cc_toolchain cc_toolchain_suite
  stand_in rules_python python/defs.bzl py_binary py_library py_runtime_pair py_test
  stand_in bazel_skylib bzl_library.bzl bzl_library
  OFFLINE_WORKSPACE=(--noenable_bzlmod)
  for name in "${RULE_SETS[@]}"; do
    OFFLINE_WORKSPACE+=(--override_repository="$name=$work/rule_sets/$name")
  done
  OFFLINE_BZLMOD=(--enable_bzlmod --lockfile_mode=off --registry="file://$work/rule_sets")
  for name in "${MODULES[@]}"; do OFFLINE_BZLMOD+=(--override_module="$name=$work/rule_sets/$name"); done
}

# Bazel carries the real @platforms, though not as a module.
add_platforms_module() {
  local folder=$work/rule_sets/platforms
  cp -R "$(in_app info install_base)"/platforms/{BUILD*,cpu,host,os} "$folder"
  echo 'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")' \
    >>"$folder/MODULE.bazel"
}

make_workspace() {
  publish_gearbox
  make_stand_ins
  mode=("${OFFLINE_WORKSPACE[@]}")
  (cd "$GEARBOX_ROOT/examples/bazel" && mkdir "$work/app" &&
    list_files | xargs -0 cp -L --parents -t "$work/app")
  cp -R "$GEARBOX_ROOT/tests/consumer/probes" "$work/app"
  local commit file
  commit=$(git -C "$work/gearbox" rev-parse HEAD)
  for file in WORKSPACE MODULE.bazel; do
    sed -e "s|/path/to/gearbox|$work/gearbox|" -e "s|COMMIT|$commit|" \
      "$GEARBOX_ROOT/tests/consumer/$file" >"$work/app/$file"
  done
}

# As for a user who has only the URL, Bazel must find the libraries in Gearbox's cache by itself.
forget_cached_prefixes() {
  local variable
  for variable in GEARBOX_{ABSEIL,FLATBUFFERS,HIGHWAY,XNNPACK}_PREFIX; do
    if [[ ${!variable:-} == "$GEARBOX_CACHE"/* ]]; then unset "$variable"; fi
  done
}

# in_app COMMAND ARGUMENT...
in_app() (
  cd "$work/app" || exit
  forget_cached_prefixes
  "${BAZEL[@]}" --output_base="$work/output" --nohome_rc --host_jvm_args=-Xmx1g \
    --host_jvm_args=-XX:TieredStopAtLevel=1 "$1" --repository_disable_download --noshow_progress \
    "${mode[@]}" "${@:2}"
)
