#!/usr/bin/env bash
# Installs Gearbox, moves the tree, and uses the command and the library from the new place.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
demo=$root/examples/demo
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
  echo "install check: $1" >&2
  exit 1
}

cd "$work"
"$root/dev" install "first place"
"$root/dev" install "first place" # Over an earlier installation.
mv "first place" moved
prefix=$work/moved

result=$("$prefix/bin/gearbox" run "$demo/model.tflite" --settings "$demo/settings.json" \
  --input "$demo/picture.png" --labels "$demo/labels.txt")
grep -q '^Ran on xnnpack' <<<"$result" || fail "the demo did not run on XNNPACK: $result"
[[ $(grep -A 1 '^Top classes' <<<"$result") == *'Ankle boot'* ]] || fail "wrong class: $result"

libraries=$(ldd "$prefix/bin/gearbox")
! grep -E 'libstdc\+\+|libprotobuf' <<<"$libraries" || fail "gearbox needs the libraries above"
plug_in=$prefix/lib/libgearbox_delegate.so
! ldd "$plug_in" | grep 'libstdc++' || fail "the plug-in for LiteRT needs the library above"
result=$("$prefix/bin/gearbox" run "$demo/model.tflite" --external_delegate_path="$plug_in" 2>&1)
grep -q '^Ran on external' <<<"$result" || fail "the plug-in did not run: $result"
libraries+=$(ldd "$prefix/lib/libgearbox.so" "$plug_in")
! grep -E 'not found|bazel' <<<"$libraries" || fail "the libraries above are not in the tree"

symbols=$(nm --dynamic --defined-only --demangle "$prefix/lib/libgearbox.so")
! grep -E '^\S+ \S (xnn_|gearbox::core::|gearbox::kernels::)' <<<"$symbols" ||
  fail "libgearbox.so exports the private symbols above"

read -ra flags <<<"$(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs gearbox)"
(cd "$prefix/include/gearbox" && find . -name '*.h' -not -path './absl/*' \
  -not -path './flatbuffers/*' -printf '#include "%P"\n') >all_headers.cc
# GCC, since an app need not be built with the compiler that built Gearbox.
g++ -std=c++17 -fsyntax-only all_headers.cc "${flags[@]}"
g++ -std=c++17 "$root/tests/install/app.cc" -o app "${flags[@]}" -Wl,-rpath,"$prefix/lib"
./app "$demo/model.tflite"
echo "The moved installation works."
