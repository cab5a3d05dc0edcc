#!/usr/bin/env bash
# Builds Gearbox with toolchains that cannot see the build machine's headers or libraries, and runs
# what can be run here. docs/testing.md lists the parts. With none named, all of them run.
set -euo pipefail

PARTS=(quick bazel cmake apple windows armv7 package native)

# shellcheck source=scripts/setup/all.sh
. "$(dirname "$0")/../../scripts/setup/all.sh"
# shellcheck source=tests/consumer/workspace.sh
. "$GEARBOX_ROOT/tests/consumer/workspace.sh"
# shellcheck source=tests/support/checks.sh
. "$GEARBOX_ROOT/tests/support/checks.sh"
here=$GEARBOX_ROOT/tests/portable
shared=$(realpath -m "${GEARBOX_SHARED:-$GEARBOX_ROOT/../shared}")
model=$GEARBOX_ROOT/examples/demo/model.tflite
export GEARBOX_STATE_DIR=off
cd "$GEARBOX_ROOT"

# The example workspace, with a platform and a toolchain of its own. It says nothing more of Gearbox.
make_foreign_workspace() {
  make_workspace
  set_up_foreign musl-arm64
  mkdir "$work/app/toolchain"
  sed -e "s|@ZIG@|$ZIG_PREFIX|" -e "s|@TOOLCHAIN@|$TOOLCHAIN|g" "$here/toolchain.BUILD" >"$work/app/toolchain/BUILD.bazel"
  copy_example android "$work/app/android"
  rm "$work/app/android/MODULE.bazel"
  printf '%s\n' 'bazel_dep(name = "platforms", version = "0.0.9")' \
    'register_toolchains("//toolchain:all")' >>"$work/app/MODULE.bazel"
  cat "$GEARBOX_ROOT/bazel/next_versions.bazelrc" >>"$work/app/.bazelrc"
  mapfile -t bazel_options < <(quick_build_options)
  bazel_options+=(--compilation_mode=opt --dynamic_mode=off --sandbox_writable_path="$ZIG_PREFIX.cache")
  "$TOOLCHAIN/clang" -O2 -c "$here/spawn_under_qemu.c" -o "$work/spawn.o"
  child_flags="$work/spawn.o -Wl,--wrap=posix_spawn"
}

# nothing_comes_from_the_build_machine PLATFORM WORD...: each word is in the commands for the target.
nothing_comes_from_the_build_machine() {
  local word libraries=(//app //android:all @gearbox//:{c_api,cpu_plugin,external_plugin,gpu_plugin,stable_plugin})
  in_app aquery "${bazel_options[@]}" --platforms="//toolchain:$1" --notool_deps \
    "mnemonic('Cpp(Compile|Link)', deps(set(${libraries[*]})))" >"$work/said"
  for word in "$TOOLCHAIN/clang" absl/status/status.cc hwy/targets.cc "${@:2}"; do
    has "$word" >/dev/null || die "no command has $word"
  done
  # A library that is no output of this build was built for something else.
  if grep -vE '^action|PATH=' "$work/said" | grep -E '/usr/|[[ ]external/[^ ,]*\.(a|so)\b'; then return 1; fi
}

# All that differs between systems is in base/.
base_compiles_for() {
  local objects
  build_foreign "$1" gearbox_host_tools
  mapfile -t objects < <(ninja -C "build/$1" -t targets all | grep -oP '^\S+\.dir/base/\S+\.(o|obj)(?=:)')
  [ ${#objects[@]} -gt 20 ]
  ninja -C "build/$1" "${objects[@]}"
}

part_quick() {
  local system
  check nothing_comes_from_the_build_machine linux_arm64 arm/linux/aarch64-isa.c arm64_neondot.c
  check nothing_comes_from_the_build_machine android_arm64 platform_android.cc arm/android/properties.c \
    -llog max-page-size=16384 --build-id
  check nothing_comes_from_the_build_machine android_armv7 arm/linux/aarch32-isa.c armv7_neon.c
  check nothing_comes_from_the_build_machine android_x86_64 x86/linux/init.c x86_32_avx2.c
  check nothing_comes_from_the_build_machine ios_arm64 arm/mach/init.c
  check nothing_comes_from_the_build_machine macos_arm64 arm/mach/init.c
  check nothing_comes_from_the_build_machine windows_x86_64 x86/windows/init.c
  for system in musl-armv7 windows macos ios; do check base_compiles_for $system; done
}

# the_examples_run_under_qemu APP PLUGIN_APP
the_examples_run_under_qemu() {
  local processor
  says "ARM aarch64" file "$1"
  has "statically linked"
  for processor in cortex-a53 max; do
    QEMU_CPU=$processor says "Ran on two-threads" qemu-aarch64 "$1" "$model"
    has "two-threads was tried in a child process: ok"
  done
  says "The answers agree" qemu-aarch64 "$2" "$model"
}

an_app_builds_for_arm64_with_bazel() {
  in_app build "${bazel_options[@]}" --platforms=//toolchain:linux_arm64 \
    --linkopt="${child_flags% *}" --linkopt="${child_flags#* }" //app //plugin:app
  the_examples_run_under_qemu "$work"/app/bazel-bin/{app,plugin}/app
}

part_bazel() { check an_app_builds_for_arm64_with_bazel; }

# The tools for the build machine are left to its default compiler.
an_app_builds_for_arm64_with_cmake() {
  copy_example cmake "$work/cmake"
  CXX=$TOOLCHAIN/clang++ set_up_precompiled
  cmake -S "$work/cmake" -B "$work/cmake-build" -G Ninja --toolchain "$TOOLCHAIN/toolchain.cmake" \
    -DGEARBOX_URL="file://$work/gearbox" -DCMAKE_BUILD_TYPE=Release "$(cmake_precompiled_option)" \
    -DCMAKE_EXE_LINKER_FLAGS="$child_flags"
  cmake --build "$work/cmake-build" --parallel "$(nproc)"
  the_examples_run_under_qemu "$work"/cmake-build/{app/app,plugin/plugin_app}
}

a_mistake_in_settings_fails_the_cmake_build() {
  local policy=$work/cmake/app/policy.json
  cp "$GEARBOX_ROOT/tests/consumer/probes/gpu.json" "$policy"
  fails_saying 'add "Gearbox::gpu_plugin" to the plugins of policy' cmake --build "$work/cmake-build" --target policy
  cp "$GEARBOX_ROOT/tests/consumer/probes/misspelt.json" "$policy"
  fails_saying 'did you mean "candidates"' cmake --build "$work/cmake-build" --target policy
}

part_cmake() {
  check an_app_builds_for_arm64_with_cmake
  check a_mistake_in_settings_fails_the_cmake_build
}

the_device_path_links_for_macos() {
  build_foreign macos app validation_child gearbox_tools_gearbox gearbox_tests_bindings_c_api_check
  says "Mach-O 64-bit arm64 executable" file build/macos/bin/tools/gearbox
}

the_device_path_compiles_for_ios() { build_foreign ios gearbox_device_path; }

part_apple() {
  check the_device_path_links_for_macos
  check the_device_path_compiles_for_ios
}

# corpus_passes LAUNCHER DELEGATE: LAUNCHER is a script in $work that starts the foreign command.
corpus_passes() {
  "$PYTHON_PREFIX/bin/python" "$shared/tools/check_corpus.py" --timeout 900 --gearbox "$work/$1" \
    --delegate "$2" "$shared"/corpus/{models,ops}
}

# [DELEGATES=...] check_corpus LAUNCHER COMMAND...: leaves the launcher for other checks.
check_corpus() {
  local command=("${@:2}")
  printf '#!/usr/bin/env bash\nexec %s "$@"\n' "${command[*]@Q}" >"$work/$1"
  chmod +x "$work/$1"
  if [ -z "${GEARBOX_SHARED:-}" ] && [ ! -d "$shared/corpus" ]; then
    say "Skipping the corpus: there is none in $shared"
    return
  fi
  local delegate
  for delegate in ${DELEGATES:-cpu xnnpack}; do check corpus_passes "$1" "$delegate"; done
}

part_windows() {
  check test_windows
  # Wine's background programs must stay up. A case that started them would wait for them to end.
  export WINEPREFIX=$GEARBOX_CACHE/wine
  wineserver --wait
  wineserver --persistent
  wineboot >/dev/null 2>&1
  check_corpus windows env GEARBOX_TEST_BIN="$GEARBOX_ROOT/build/windows/bin" "$here/gearbox_under_wine.sh"
  DELEGATES=cpu check_corpus windows-cpu-plugin "$PYTHON_PREFIX/bin/python" "$here/on_cpu_plugin.py" "$work/windows"
  wineserver --kill
}

# The command has no protobuf, and a static program loads no OpenCL.
sizes_and_stored_formats_hold_in_32_bits() {
  "$PYTHON_PREFIX/bin/python" -m pytest --quiet --gearbox "$work/armv7" "$here/armv7_sizes.py" \
    tests/stored_formats -k 'not (textproto or -pb or drivers_answer or gpu_caches)'
}

part_armv7() {
  check build_foreign musl-armv7 gearbox_tools_gearbox
  check_corpus armv7 qemu-arm "$GEARBOX_ROOT/build/musl-armv7/bin/tools/gearbox"
  check sizes_and_stored_formats_hold_in_32_bits
}

the_arm64_package_runs_under_qemu() {
  local tarball prefix run=(qemu-aarch64 -L /usr/aarch64-linux-gnu)
  tarball=$(./dev package --target linux-arm64 "$work")
  tar -C "$work" -xzf "$tarball"
  prefix=${tarball%.tar.gz}
  if file "$prefix"/bin/* "$prefix"/lib/*.so | grep -v "ARM aarch64"; then return 1; fi
  cd examples/demo
  says "Ankle boot" "${run[@]}" "$prefix/bin/gearbox" run model.tflite --settings settings.json \
    --input picture.png --labels labels.txt
  "$CC" --target=aarch64-linux-gnu -fuse-ld=lld -I"$prefix/include/gearbox" ../c_api/classify.c \
    "$prefix/lib/libgearbox.so" -Wl,-rpath,"$prefix/lib" -o "$work/classify"
  head -c 784 /dev/zero >"$work/input"
  says "class " "${run[@]}" "$work/classify" model.tflite ../c_api/policy.json "$work/input" "$work/state"

  # LiteRT is this machine's, so the figures mean nothing.
  local benchmark=$prefix/share/gearbox/benchmark program
  for program in "$benchmark"/programs/*; do
    mv "$program" "$program.arm64"
    printf '#!/bin/sh\nexec %s %q "$@"\n' "${run[*]}" "$program.arm64" >"$program"
    chmod +x "$program"
  done
  XDG_CACHE_HOME=$work says "Geometric mean" "$benchmark/run" "$model" --rounds 1 --seconds 0
}

part_package() { check the_arm64_package_runs_under_qemu; }

# What './dev test' does on a machine that cannot get Bazel.
the_tests_pass_with_cmake() { GEARBOX_BUILD=cmake ./dev test; }

cmake_installs_what_bazel_does() {
  build_native all
  cmake --install build/native --prefix "$work/by-cmake"
  ./dev install "$work/by-bazel"
  diff <(cd "$work/by-cmake" && find . -type f | sort) <(cd "$work/by-bazel" && find . -type f | sort)
  cmake -S tests/install -B "$work/installed-app" -G Ninja -DCMAKE_PREFIX_PATH="$work/by-cmake"
  cmake --build "$work/installed-app"
  "$work/installed-app/app" "$model"
}

part_native() {
  check the_tests_pass_with_cmake
  check cmake_installs_what_bazel_does
}

if [ $# -eq 0 ]; then set -- "${PARTS[@]}"; fi
for part in "$@"; do
  [[ " ${PARTS[*]} " == *" $part "* ]] || die "usage: $0 [PART...], where the parts are: ${PARTS[*]}"
done
is_debian_12 || die "these checks need Debian 12"
set_up_build
set_up_python
[ "$*" = quick ] || install_packages file qemu-user
work=$(mktemp -d)
trap remove_workspace EXIT
make_foreign_workspace
for part in "$@"; do "part_$part"; done
report_checks
