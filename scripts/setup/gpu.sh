# shellcheck shell=bash
# Software GPU drivers for the tests and benchmarks. Gearbox itself needs none of them.

LAVAPIPE_PREFIX=$GEARBOX_CACHE/lavapipe-26.2
RUSTICL_PREFIX=$GEARBOX_CACHE/rusticl

set_up_opencl() {
  if is_debian_12; then install_packages libclblast1 oclgrind pocl-opencl-icd; fi
}

# Debian 12's lavapipe lacks cooperative matrices, and cannot run LiteRT's GPU accelerator. Where
# conda-forge's cannot be had, the tests of Vulkan are skipped.
set_up_vulkan() {
  [ "$(uname -m)" = x86_64 ] && command -v micromamba >/dev/null || return 0
  conda_tool "$LAVAPIPE_PREFIX" mesa-lavapipe=26.2 vulkan-validation-layers=1.4.341 libvulkan-loader
  # The manifest relies on the loader's RPATH, which the sanitisers' dlopen does not search.
  local manifest=$LAVAPIPE_PREFIX/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json
  if grep -qs '"libVkLayer' "$manifest"; then sed -i 's|"libVkLayer|"../../../lib/libVkLayer|' "$manifest"; fi
}

fetch_rusticl() {
  local packages
  update_debian13_index
  mapfile -t packages < <(debian13_apt -o Dir::State::status=/dev/null install --simulate \
    --no-install-recommends mesa-opencl-icd | awk '/^Inst/ { print $2 }')
  debian13_binaries "$RUSTICL_PREFIX" "${packages[@]}"
  rm "${RUSTICL_PREFIX:?}"/*.deb
}

# Debian 13's, which has float16 and images, with all that it needs down to the C library.
set_up_rusticl() {
  is_debian_12 && [ "$(uname -m)" = x86_64 ] || return 0
  # Rusticl looks for this one in the system's own folder.
  install_packages libclc-15
  once "$RUSTICL_PREFIX" "Fetching Rusticl" fetch_rusticl
}
