# shellcheck shell=bash
# Fetches Debian 13 packages with a private apt state, which needs no root and leaves the system's
# own state alone. apt checks each download against the signed archive index.

DEBIAN13_STATE=$GEARBOX_CACHE/debian13-index

# Libraries may be set up side by side, and apt does not wait for its own lock.
debian13_apt() {
  flock "$DEBIAN13_STATE.lock" apt-get -q \
    -o Dir::Etc::SourceList="$DEBIAN13_STATE/sources.list" \
    -o Dir::Etc::SourceParts="$DEBIAN13_STATE/none" \
    -o Dir::State::Lists="$DEBIAN13_STATE/lists" \
    -o Dir::Cache="$DEBIAN13_STATE/cache" \
    -o APT::Sandbox::User="$(id -un)" \
    -o Acquire::Languages=none -o Acquire::Retries=3 "$@"
}

# The mirror that this machine already uses for Debian 12.
debian_mirror() {
  apt-get --print-uris update | sed -n "s|^'\(.*\)/dists/bookworm/InRelease'.*|\1|p" | head -n 1
}

update_debian13_index() {
  local mirror keyring=/usr/share/keyrings/debian-archive-keyring.gpg
  mirror=$(debian_mirror)
  [ -n "$mirror" ] || die "apt's configuration names no mirror for Debian 12 (bookworm)"
  mkdir -p "$DEBIAN13_STATE"/{none,lists/partial,cache/archives/partial}
  printf "%s [signed-by=%s] %s ${DEBIAN_SUITE:-trixie} main\n" \
    deb "$keyring" "$mirror" deb-src "$keyring" "$mirror" >"$DEBIAN13_STATE/sources.$BASHPID"
  mv "$DEBIAN13_STATE/sources.$BASHPID" "$DEBIAN13_STATE/sources.list"
  debian13_apt --error-on=any update
}

# debian13_source PACKAGE FOLDER: unpacks the source package, with Debian's patches, as FOLDER.
debian13_source() {
  local downloads=$2.download
  mkdir -p "$downloads"
  (cd "$downloads" && debian13_apt source --download-only "$1")
  dpkg-source --no-check -x "$downloads"/*.dsc "$2"
}

# debian13_binaries FOLDER PACKAGE...: unpacks binary packages into FOLDER.
debian13_binaries() {
  local folder=$1 package
  shift
  mkdir -p "$folder"
  (cd "$folder" && debian13_apt download "$@")
  for package in "$folder"/*.deb; do dpkg-deb -x "$package" "$folder"; done
}
