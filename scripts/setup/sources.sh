# shellcheck shell=bash
# Puts the source of each library in third_party/sources.txt into the cache, from Debian 13's source
# packages. Bazel and CMake look there before they download.

# Prints "NAME MODULE DEBIAN_SOURCE DEBIAN_VERSION" for each library.
source_libraries() { awk '!/^#/ { print $1, $2, $3, $4 }' "$GEARBOX_ROOT/third_party/sources.txt"; }

# fetch_source PACKAGE VERSION FOLDER: leaves FOLDER/source.tar, and Debian's FOLDER/copyright.
fetch_source() {
  local package=$1 version=$2 folder=$3 patches=--skip-patches top=.
  # Debian's patches suit Debian's own build, and are left out. But RapidJSON's last release is from
  # 2016, and needs its fixes.
  if [ "$package" = rapidjson ]; then patches=--no-check; fi
  # Debian has Vulkan's headers inside the source of its loader.
  if [ "$package" = vulkan-loader ]; then top=vulkan-headers; fi
  mkdir -p "$folder/download"
  (cd "$folder/download" && debian13_apt source --download-only --only-source "$package")
  dpkg-source --no-check --no-copy $patches -x "$folder/download/${package}_$version"-*.dsc "$folder/tree"
  mv "$folder/tree/debian/copyright" "$folder"
  tar -C "$folder/tree/$top" --exclude={./.pc,./bench,./debian} -cf "$folder/source.tar" .
  rm -rf "${folder:?}"/{download,tree}
}

# Elsewhere than on Debian 12, the builds download what they need.
set_up_sources() {
  is_debian_12 || return 0
  local name package version folder has_index=
  while read -r name _ package version; do
    folder=$GEARBOX_CACHE/sources/$name-$version
    [ ! -e "$folder/.complete" ] || continue
    [ -n "$has_index" ] || update_debian13_index >/dev/null
    has_index=yes
    once "$folder" "Fetching the source of $name" fetch_source "$package" "$version" "$folder"
  done < <(source_libraries)
}

# unpack_source NAME VERSION FOLDER: with the patches and the BUILD file of third_party/NAME.
unpack_source() {
  local file additions=$GEARBOX_ROOT/third_party/$1
  mkdir -p "$3"
  tar -C "$3" -xf "$GEARBOX_CACHE/sources/$1-$2/source.tar"
  for file in "$additions"/*.patch; do
    if [ -e "$file" ]; then patch --directory="$3" --strip=1 --fuzz=0 --forward <"$file"; fi
  done
  if [ -e "$additions/overlay.BUILD" ]; then cp "$additions/overlay.BUILD" "$3/BUILD.bazel"; fi
}
