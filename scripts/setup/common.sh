# shellcheck shell=bash
# Locations and helpers that every set-up step shares. Source it; do not run it.

GEARBOX_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
GEARBOX_CACHE=${GEARBOX_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/gearbox}
[[ $GEARBOX_CACHE == /* ]] || GEARBOX_CACHE=$PWD/$GEARBOX_CACHE
export GEARBOX_ROOT GEARBOX_CACHE

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$1" >&2
  shift
  [ $# -eq 0 ] || printf '  %s\n' "$@" >&2
  exit 1
}

is_debian_12() {
  # shellcheck source=/dev/null
  [ -r /etc/os-release ] && (. /etc/os-release && [ "$ID ${VERSION_ID:-}" = "debian 12" ])
}

# once FOLDER DESCRIPTION COMMAND...
# Runs COMMAND unless FOLDER is marked complete. The mark is written last and an unmarked folder is
# emptied first, so an interrupted step starts again. Output goes to a log, shown on failure.
once() {
  local folder=$1 description=$2
  shift 2
  [ ! -e "$folder/.complete" ] || return 0
  mkdir -p "$(dirname "$folder")"
  (
    # Another checkout may be building the same folder.
    if command -v flock >/dev/null; then flock 9; fi
    [ ! -e "$folder/.complete" ] || exit 0
    say "$description"
    rm -rf "${folder:?}"
    set +e
    (set -e && "$@") >"$folder.log" 2>&1
    status=$?
    if [ $status -ne 0 ]; then
      tail -n 30 "$folder.log" >&2
      die "that step failed" "Its whole log is $folder.log. Run the same command to try again."
    fi
    touch "$folder/.complete"
  ) 9>"$folder.lock"
}
