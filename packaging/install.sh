# shellcheck shell=bash
# './dev install' and './dev package'. Source it; do not run it.

# What is compiled into the shipped files, or shipped beside them, by the Debian package that holds
# its licence.
DEBIAN12_PARTS=(
  libcli11-dev libexif-dev libfp16-dev libfxdiv-dev libgcc-12-dev libjpeg62-turbo-dev
  libpng-dev libprotobuf-dev libpsimd-dev libstdc++-12-dev libxxhash-dev opencl-c-headers
  rapidjson-dev zlib1g-dev
)
DEBIAN13_PARTS=(libabsl-dev libcpuinfo0 libflatbuffers-dev libhwy-dev libxnnpack-dev)

require_folder() {
  if ! mkdir -p "$1" || [ ! -w "$1" ]; then
    die "cannot write to $1" "Name a folder of your own, such as ~/.local."
  fi
}

# Strips a built file, and replaces its search paths, which lead into Bazel's folders.
finish_binary() {
  chmod +x "$1"
  strip "$1"
  patchelf --set-rpath "$2" "$1"
}

install_to() {
  local prefix=$1 stage library
  command -v patchelf >/dev/null || die "installing needs the program patchelf"
  say "Building Gearbox"
  run_bazel build //packaging:tree
  stage=$(mktemp -d)
  cp -RL --no-preserve=mode "$GEARBOX_ROOT/bazel-bin/packaging/tree/." "$stage"
  finish_binary "$stage/bin/gearbox" "\$ORIGIN/../lib"
  for library in "$stage"/lib/libgearbox*.so; do finish_binary "$library" "\$ORIGIN"; done
  # Old files are unlinked rather than overwritten, since a running program may have them mapped.
  cp -R --remove-destination "$stage"/* "$prefix"
  rm -rf "${stage:?}"
}

fetch_licences() {
  local folder=$1 package
  update_debian13_index
  debian13_binaries "$folder/packages" "${DEBIAN13_PARTS[@]}"
  for package in "${DEBIAN13_PARTS[@]}"; do
    cp "$folder/packages/usr/share/doc/$package/copyright" "$folder/$package.txt"
  done
  rm -rf "${folder:?}/packages"
}

# Debian's copyright files, and the common licences that they refer to.
gather_licences() {
  local folder=$1 fetched name
  fetched=$GEARBOX_CACHE/licences-$(cksum <<<"${DEBIAN13_PARTS[*]}" | cut -d ' ' -f 1)
  once "$fetched" "Fetching the licences of Debian 13's packages" fetch_licences "$fetched"
  mkdir -p "$folder/common-licenses"
  cp "$fetched"/*.txt "$folder"
  for name in "${DEBIAN12_PARTS[@]}"; do
    cp "/usr/share/doc/$name/copyright" "$folder/$name.txt" ||
      die "the licence of $name is missing" "Let dpkg install /usr/share/doc, and reinstall it."
  done
  for name in /usr/share/common-licenses/*; do
    if grep -qrF "$name" "$folder"; then cp "$name" "$folder/common-licenses"; fi
  done
}

# Prints the tarball's path.
package_to() {
  local folder=$1 work name
  is_debian_12 || die "a package takes its licences from Debian 12" "Use './dev install' here."
  work=$(mktemp -d)
  mkdir "$work/tree"
  install_to "$work/tree"
  gather_licences "$work/tree/share/doc/gearbox/third-party"
  name=gearbox-$(sed -n 's/^Version: //p' "$work/tree/lib/pkgconfig/gearbox.pc")-linux-$(uname -m)
  mv "$work/tree" "$work/$name"
  tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mode=go-w,a+rX \
    -czf "$folder/$name.tar.gz" "$name"
  rm -rf "${work:?}"
  echo "$folder/$name.tar.gz"
}
