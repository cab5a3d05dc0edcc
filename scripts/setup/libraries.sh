# shellcheck shell=bash
# Builds Abseil, FlatBuffers, Highway and XNNPACK into the cache, or takes them from where the user says.
# docs/building.md explains why Debian 12's own packages will not do.

# Raise a revision whenever its recipe changes, so that old caches are not reused.
ABSEIL_BUILD=abseil-20240722-r3
FLATBUFFERS_BUILD=flatbuffers-23.5.26-r1
HIGHWAY_BUILD=highway-1.2.0-r1
XNNPACK_BUILD=xnnpack-4ea82e5-r2
XNNPACK_SHA256=90bde2caef0f880f627bab0dc805a86c4b8070cd98e3243db3046ab3f3be1a99

# configure SOURCE PREFIX EXTRA_FLAGS CMAKE_OPTION...: leaves a build tree in $work/build.
configure() {
  local source=$1 prefix=$2 flags="-ffunction-sections -fdata-sections $3"
  shift 3
  cmake -S "$source" -B "$work/build" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_C_COMPILER="$CC" -DCMAKE_CXX_COMPILER="$CXX" -DCMAKE_CXX_STANDARD=17 \
    -DCMAKE_C_FLAGS="$flags" -DCMAKE_CXX_FLAGS="$flags" -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
    -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib "$@"
}

# Prints flags that spare each file of a library the parsing of the standard headers.
precompile_standard_headers() {
  [[ $CXX == *clang* && -z ${CMAKE_TOOLCHAIN_FILE:-} ]] || return 0
  printf '#include <%s>\n' algorithm array atomic chrono cmath cstring fstream functional iomanip \
    map memory mutex set sstream string unordered_map unordered_set vector >"$work/standard.h"
  "$CXX" -x c++-header -std=gnu++17 -O2 -fPIC -DNDEBUG -fpch-instantiate-templates \
    "$work/standard.h" -o "$work/standard.pch"
  echo "-include-pch '$work/standard.pch' -Xclang -fno-validate-pch -Wno-deprecated-declarations"
}

build_abseil() {
  # Debian makes absl::string_view a type of its own; for apps it should be the standard one. That
  # is another ABI, so it gets another namespace. A user's own source tree is left as it is.
  if [ -d "$1.download" ]; then
    sed -i -E -e 's/^(#define ABSL_OPTION_USE_STD_(ANY|OPTIONAL|STRING_VIEW|VARIANT)) 0/\1 1/' \
      -e 's/^(#define ABSL_OPTION_USE_STD_ORDERING) 2/\1 0/' \
      -e 's/^(#define ABSL_OPTION_INLINE_NAMESPACE_NAME) .*/\1 gearbox_20240722/' \
      "$1/absl/base/options.h"
  fi
  # It serves errors and messages, and no inner loop, so it is optimised for size.
  configure "$1" "$2" "" -DABSL_PROPAGATE_CXX_STD=ON \
    -DCMAKE_CXX_FLAGS_RELEASE="-Os -DNDEBUG $(precompile_standard_headers)"
  # It depends on all the other parts that Gearbox uses.
  cmake --build "$work/build" --target statusor
  mkdir -p "$2/include" "$2/lib"
  (cd "$1" && find absl '(' -name '*.h' -o -name '*.inc' ')' -exec cp --parents -t "$2/include" {} +)
  cp "$work"/build/absl/*/libabsl_*.a "$2/lib"
}

build_flatbuffers() {
  # flatc only reads a few schemas, and is not worth optimising.
  echo 'add_compile_options($<$<STREQUAL:$<TARGET_PROPERTY:NAME>,flatc>:-O0>)' >"$work/flatc.cmake"
  configure "$1" "$2" "" -DFLATBUFFERS_BUILD_TESTS=OFF -DFLATBUFFERS_BUILD_FLATHASH=OFF \
    -DCMAKE_PROJECT_INCLUDE="$work/flatc.cmake" \
    -DCMAKE_CXX_FLAGS_RELEASE="-O1 -DNDEBUG $(precompile_standard_headers)"
  cmake --build "$work/build" --target install
}

build_highway() {
  configure "$1" "$2" "" -DBUILD_TESTING=OFF -DHWY_ENABLE_TESTS=OFF -DHWY_ENABLE_EXAMPLES=OFF \
    -DHWY_ENABLE_CONTRIB=OFF -DHWY_FORCE_STATIC_LIBS=ON
  cmake --build "$work/build" --target install
}

# Debian 13's binary pthreadpool and cpuinfo run on Debian 12. Elsewhere the system's are used.
add_xnnpack_companions() {
  local prefix=$1
  is_debian_12 || return 0
  debian13_binaries "$work/companions" libpthreadpool0 libpthreadpool-dev libcpuinfo0 libcpuinfo-dev
  cp "$work"/companions/usr/include/*.h "$prefix/include"
  cp -P "$work"/companions/usr/lib/*/lib*.so* "$prefix/lib"
}

build_xnnpack() {
  local source=$1 prefix=$2 modules=
  # Parsing the intrinsics' headers takes longer than compiling most microkernels. As modules they
  # are parsed once for each instruction set, and the objects are the same.
  if [[ $CC == *clang* && -z ${CMAKE_TOOLCHAIN_FILE:-} ]]; then
    modules="-fmodules -fno-autolink '-fmodules-cache-path=$work/modules'"
  fi
  if [ -d "$source.download" ]; then
    echo "$XNNPACK_SHA256  $(echo "$source".download/*.orig.tar.*)" | sha256sum --check
    # Its tallest tiles have 16 rows, and read a scale for each. See docs/building.md.
    sed -i -E 's/^(#define XNN_EXTRA_QUANTIZATION_PARAMS) 10$/\1 15/' "$source/include/xnnpack.h"
  fi
  mkdir -p "$prefix/include" "$prefix/lib"
  add_xnnpack_companions "$prefix"
  configure "$source" "$prefix" "-I$prefix/include" -DCMAKE_PREFIX_PATH="$prefix" \
    -DCMAKE_C_FLAGS_RELEASE="-O3 -DNDEBUG $modules" \
    -DXNNPACK_LIBRARY_TYPE=static -DXNNPACK_USE_SYSTEM_LIBS=ON -DXNNPACK_BUILD_TESTS=OFF \
    -DXNNPACK_BUILD_BENCHMARKS=OFF -DXNNPACK_BUILD_ALL_MICROKERNELS=OFF \
    -DXNNPACK_ENABLE_KLEIDIAI=OFF -DPTHREADPOOL_SOURCE_DIR="$prefix" -DCPUINFO_SOURCE_DIR="$prefix"
  cmake --build "$work/build" --target XNNPACK microkernels-prod
  cp "$source/include/xnnpack.h" "$prefix/include"
  cp "$work"/build/{libXNNPACK.a,libmicrokernels-prod.a} "$prefix/lib"
}

# build_library NAME SOURCE PREFIX: an empty SOURCE means Debian 13's source package.
build_library() {
  local name=$1 source=$2 prefix=$3 work=$3.work
  rm -rf "${work:?}"
  mkdir -p "$work"
  if is_debian_12; then update_debian13_index; fi
  if [ -z "$source" ]; then
    source=$work/source
    debian13_source "$name" "$source"
  fi
  "build_$name" "$source" "$prefix"
  rm -rf "${work:?}"
}

# provide_library NAME BUILD DURATION: exports GEARBOX_<NAME>_PREFIX, which Bazel reads.
provide_library() {
  local name=$1 prefix=$GEARBOX_CACHE/$2 duration=$3
  local prefix_variable=GEARBOX_${name^^}_PREFIX source_variable=GEARBOX_${name^^}_SOURCE
  local source=${!source_variable:-}
  [ -z "${!prefix_variable:-}" ] || return 0
  if [ -n "$source" ]; then
    [ -f "$source/CMakeLists.txt" ] || die "$source_variable: $source has no CMakeLists.txt"
    source=$(cd "$source" && pwd)
    prefix+=-$(cksum <<<"$source" | cut -d ' ' -f 1)
  fi
  once "$prefix" "Building $name, once (about $duration on two cores)" \
    build_library "$name" "$source" "$prefix"
  export "$prefix_variable=$prefix"
}

set_up_xnnpack() { provide_library xnnpack "$XNNPACK_BUILD" "two minutes"; }

set_up_libraries() {
  provide_library flatbuffers "$FLATBUFFERS_BUILD" "half a minute"
  provide_library abseil "$ABSEIL_BUILD" "half a minute"
  provide_library highway "$HIGHWAY_BUILD" "20 seconds"
  set_up_xnnpack
}
