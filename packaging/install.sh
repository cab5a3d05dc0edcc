# shellcheck shell=bash
# './dev install' and './dev package'. Source it; do not run it.

# What is compiled into the shipped files, beside the libraries of third_party/sources.txt, by the
# Debian package that holds its licence.
DEBIAN12_PARTS=(
  libexif-dev libgcc-12-dev libjpeg62-turbo-dev libpng-dev libprotobuf-dev libstdc++-12-dev zlib1g-dev
)

require_folder() {
  if ! mkdir -p "$1" || [ ! -w "$1" ]; then
    die "cannot write to $1" "Name a folder of your own, such as ~/.local."
  fi
}

# install_to PREFIX [arm64]
install_to() {
  local prefix=$1 config=${2:-} stage file strip=strip
  command -v patchelf >/dev/null || die "installing needs the program patchelf"
  say "Building Gearbox"
  run_bazel build ${config:+"--config=$config"} //packaging:tree
  [ -z "$config" ] || strip=llvm-strip-19
  stage=$(mktemp -d)
  cp -RL --no-preserve=mode "$GEARBOX_ROOT/bazel-${config:+$config-}bin/packaging/tree/." "$stage"
  for file in "$stage"/bin/gearbox "$stage"/lib/*.so; do
    chmod +x "$file"
    $strip "$file"
  done
  # Its search path leads into Bazel's folders.
  patchelf --set-rpath "\$ORIGIN" "$stage/lib/libgearbox_validation_child.so"
  # So that LiteRT's include root is the only one that a program needs.
  for file in "$stage"/include/gearbox/*; do
    [ "${file##*/}" = litert ] || ln -s "../${file##*/}" "$stage/include/gearbox/litert/"
  done
  # Old files are unlinked rather than overwritten, since a running program may have them mapped.
  cp -R --remove-destination "$stage"/* "$prefix"
  rm -rf "${stage:?}"
}

# Debian's copyright files, and the common licences that they refer to.
gather_licences() {
  local folder=$1 name version
  mkdir -p "$folder/common-licenses"
  while read -r name _ _ version; do
    [ "$name" = skylib ] || cp "$GEARBOX_CACHE/sources/$name-$version/copyright" "$folder/$name.txt"
  done < <(source_libraries)
  for name in "${DEBIAN12_PARTS[@]}"; do
    cp "/usr/share/doc/$name/copyright" "$folder/$name.txt" ||
      die "the licence of $name is missing" "Let dpkg install /usr/share/doc, and reinstall it."
  done
  for name in /usr/share/common-licenses/*; do
    if grep -qrF "$name" "$folder"; then cp "$name" "$folder/common-licenses"; fi
  done
}

# gather_benchmark FOLDER [arm64]: what compares a package with LiteRT where it runs.
gather_benchmark() {
  local folder=$1 config=${2:-} program
  run_bazel build ${config:+"--config=$config"} //benchmarks:{worker,peak,bandwidth}
  mkdir -p "$folder/programs"
  for program in worker peak bandwidth; do
    "${config:+llvm-}strip${config:+-19}" -o "$folder/programs/$program" \
      "$GEARBOX_ROOT/bazel-${config:+$config-}bin/benchmarks/$program"
  done
  cp "$GEARBOX_ROOT/packaging/benchmark.sh" "$folder/run"
  grep -E '^(ai-edge-litert|numpy)==' "$GEARBOX_ROOT/scripts/requirements.txt" >"$folder/requirements.txt"
  (cd "$GEARBOX_ROOT" && cp --parents benchmarks/{compare_litert,other_models}.py benchmarks/litert/*.py \
    tests/conformance/{graph,serialize}.py "$folder")
}

# package_to FOLDER [arm64]: prints the tarball's path.
package_to() {
  local folder=$1 work name processor=aarch64
  [ -n "${2:-}" ] || processor=$(uname -m)
  is_debian_12 || die "a package takes its licences from Debian 12" "Use './dev install' here."
  work=$(mktemp -d)
  mkdir "$work/tree"
  install_to "$work/tree" "${2:-}"
  gather_benchmark "$work/tree/share/gearbox/benchmark" "${2:-}"
  gather_licences "$work/tree/share/doc/gearbox/third-party"
  name=gearbox-$(sed -n 's/^Version: //p' "$work/tree/lib/pkgconfig/gearbox.pc")-linux-$processor
  mv "$work/tree" "$work/$name"
  tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mode=go-w,a+rX \
    -czf "$folder/$name.tar.gz" "$name"
  rm -rf "${work:?}"
  echo "$folder/$name.tar.gz"
}
